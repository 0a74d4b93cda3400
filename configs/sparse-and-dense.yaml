# Does the lasso or ridge suit a problem with many inputs?
# The lasso wins when 2 of 45 inputs matter, and ridge when all of them do.
experiment: lambda-sweep
features: 45
n: 50
sigma2: 0.25
learner: [ridge, lasso]
lambda: {from: 0.1, to: 1000, count: 33, scale: log}
panels:
  - {title: 2 relevant inputs of 45, relevant: 2}
  - {title: All 45 relevant, relevant: 45}
