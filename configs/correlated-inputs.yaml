# Which penalty suits a group of correlated inputs among many others?
# The elastic net beats both ridge and the lasso.
experiment: lambda-sweep
title: 15 correlated inputs among 60
features: 60
relevant: 15
target: equal
n: 30
sigma2: 0.25
learner: [ridge, lasso, elastic-net]
lambda: {from: 0.3, to: 300, count: 25, scale: log}
correlation: 0.7
l1_share: 0.25
