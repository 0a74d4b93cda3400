experiment: select
name: select
seed: 0
qf: 15
sigma2: 0.5
n: 30
target: legendre
domain: [-1, 1]
spacing: random
noise: gaussian
task: regression
statistic: mean
selector: [holdout, holdout-no-refit, cv, loo, one-se, evidence, in-sample, oracle]
folds: 10
learner: ridge
degree: 15
lambda: "log:0.01:100:41"
penalty: uniform
basis: legendre
intercept: penalised
loss: squared
scale: none
format: png
style: slide
each_panel: false
