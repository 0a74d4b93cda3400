# How many of 40 points should be held out for validation?
# Too few judge badly, and too many leave too little to learn from.
experiment: select
selector: [holdout, loo, oracle]
validation_size: [1, 2, 4, 6, 8, 12, 16, 20, 24, 28, 32, 36]
lambda: {from: 0.01, to: 100, count: 21, scale: log}
degree: 15
n: 40
qf: 15
sigma2: 0.5
y_axis: [e_out, optimism]
