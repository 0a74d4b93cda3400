# How much weight decay is best, and how does the answer change with the noise?
# These are the built-in defaults of `regcli lambda-sweep`.
experiment: lambda-sweep
seed: 0
learner: ridge   # a list compares learners on the same data
degree: 15
n: 30
# The book's grid, and then on until every curve underfits.
lambda: [{from: 0, to: 2, step: 0.01}, {from: 2.2, to: 1000, count: 28, scale: log}]
# show: [bias, variance, d_eff]  # further columns to draw
# Every combination of the other grids is one curve.
panels:
  - {title: Stochastic noise, qf: 15, sigma2: [0, 0.25, 0.5]}
  - {title: Deterministic noise, qf: [15, 30, 100], sigma2: 0}
