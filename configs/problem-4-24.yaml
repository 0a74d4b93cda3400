# How good is the leave-one-out estimate? (Learning From Data, Problem 4.24)
# Its mean is almost E_out, but in any one data set it is off by much more than that gap.
experiment: select
title: The mean and the spread of the estimate
selector: loo
x_axis: n
y_axis: [e_out, e_val, e_val_sd]
n: "18:118:10"
features: 3
relevant: 3
lambda: 0.001
sigma2: 0.25
