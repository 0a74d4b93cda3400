# When is the lasso better than ridge?
# The lasso suits targets with few terms, and ridge those with many.
experiment: lambda-sweep
learner: [ridge, lasso, elastic-net]
degree: 15
n: 30
qf: 15
sigma2: 0.1
lambda: {from: 0.01, to: 10, count: 46, scale: log}
panels:
  - {title: Sparse target (2 terms of 16), sparsity: 2}
  - {title: Dense target (all 16 terms)}
