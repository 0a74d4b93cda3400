# How many folds should cross-validation have?
# Few folds train on too little, so their estimate is too high and they regularise too much.
experiment: select
title: Choosing λ by cross-validation
selector: [cv, one-se]
folds: [2, 3, 5, 10, 20]
x_axis: folds
y_axis: [e_out, optimism]
log: x
lambda: {from: 0.1, to: 100, count: 16, scale: log}
degree: 8
qf: 8
n: 20
sigma2: 0.25
trials: 4000
