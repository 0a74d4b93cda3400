experiment: weight-paths
name: weight-paths
seed: 0
qf: 5
sigma2: 0.1
n: 20
target: legendre
noise: gaussian
task: regression
learner: [ridge, lasso]
degree: 10
lambda: "log:0.001:1000:61"
penalty: uniform
basis: legendre
intercept: penalised
loss: squared
format: png
