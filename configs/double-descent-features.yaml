# What happens when there are as many inputs as points?
# The error of least squares peaks there and then falls again. The right λ removes the peak.
experiment: degree-sweep
title: Double descent on 40 points
features: [1, "5:30:5", 33, "35:43", 45, 48, 52, "60:100:10", "120:200:20"]
relevant: 100
n: 40
sigma2: 0.1
lambda: [0, 20]
trials: 512
