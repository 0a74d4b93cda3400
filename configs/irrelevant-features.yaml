# What do irrelevant inputs cost?
# Each one raises the error of ridge, while the lasso leaves most of them out.
experiment: degree-sweep
title: Three relevant inputs among many
features: {from: 3, to: 300, count: 15, scale: log}
relevant: 3
target: equal
n: 50
sigma2: 0.25
learner: [ridge, lasso]
lambda: 10
y_axis: e_out  # naming it also prints both curves in full
ylim: [0, 1.25]
