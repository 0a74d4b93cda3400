# At what level of noise does the lasso overtake best subset selection?
# Each learner is at its best strength for every σ². Best subset wins when the signal is clear,
# and the lasso, which also shrinks its weights, wins when the noise is strong.
experiment: lambda-sweep
title: Best subset against the lasso
learner: [subset, lasso]
features: 10
relevant: 3
target: equal
correlation: 0.35
n: 50
sigma2: [0.1, 0.2, 0.35, 0.6, 1, 2, 3.5, 6, 10]
lambda: {from: 0.5, to: 200, count: 20, scale: log}
x_axis: sigma2
y_axis: e_out/sigma2
by: learner
log: x
