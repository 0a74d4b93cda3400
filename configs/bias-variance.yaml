# Why do both a too simple and a too complex model miss the target?
# Three degrees are each fitted to many fresh data sets: one has high bias, and one high variance.
# These are the built-in defaults of `regcli bias-variance`.
experiment: bias-variance
seed: 0
degree: [1, 3, 7]  # any one grid makes the columns: try lambda or n
lambda: 0
target: sin
n: 35
sigma2: 0.3
