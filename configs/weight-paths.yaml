# What does λ do to the weights of one fit?
# One data set is fitted at every λ, by ridge and by the lasso.
# These are the built-in defaults of `regcli weight-paths`.
experiment: weight-paths
seed: 0
# trial: 2       # another data set from the same scenario
learner: [ridge, lasso]
degree: 12
lambda: {from: 0.03, to: 300, count: 61, scale: log}
n: 40
qf: 6
sigma2: 0.25
