experiment: lambda-sweep
name: lambda-sweep
seed: 0
n: 30
target: legendre
task: regression
method: auto
statistic: mean
learner: ridge
degree: 15
lambda: "0:2:0.01"
penalty: uniform
basis: legendre
intercept: penalised
loss: squared
panels:
  - title: Stochastic noise
    qf: 15
    sigma2: [0, 0.25, 0.5]
    noise: gaussian
  - title: Deterministic noise
    qf: [15, 30, 100]
    sigma2: 0
format: png
