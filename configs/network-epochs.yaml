# Does a small neural network overfit if it is trained for too long?
# E_out falls at first, and rises again once the network fits the noise.
experiment: lambda-sweep
title: A small network on 30 points
learner: sklearn.neural_network.MLPRegressor
params:
  max_iter: log:1:1000:10        # epochs
  hidden_layer_sizes: [32]
  learning_rate_init: 0.01
  alpha: 0.0
  n_iter_no_change: 1000         # so that it never stops of its own accord
features: 5
relevant: 2
target: equal
n: 30
sigma2: 0.5
trials: 64
