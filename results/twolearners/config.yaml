experiment: twolearners
name: twolearners
seed: 0
n: 15
target: legendre
task: regression
method: auto
learner: ridge
degree: [2, 10]
lambda: 0
penalty: uniform
basis: legendre
intercept: penalised
loss: squared
panels:
  - title: Noisy target
    qf: 10
    sigma2: 0.1
    noise: gaussian
  - title: Noiseless complex target
    qf: 50
    sigma2: 0
format: png
