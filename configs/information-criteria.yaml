# Should AIC, BIC or cross-validation choose the degree?
# Only BIC stops choosing needless terms as N grows.
experiment: select
title: Choosing the degree of a cubic
selector: [aic, bic, cv]
x_axis: n
y_axis: [e_out-sigma2]
log: [x, y]
n: [50, 100, 200, 500]
degree: "0:7"
lambda: 0.01
folds: 5
trials: 1500
target: 4*x^3-2*x
sigma2: 0.25
