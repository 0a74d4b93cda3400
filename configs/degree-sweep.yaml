# From underfitting to overfitting, and on past N, where the fit is the one of least norm.
# These are the built-in defaults of `regcli degree-sweep`.
experiment: degree-sweep
seed: 0
degree: {from: 0, to: 40}
n: 20
qf: 5
sigma2: 0.1
lambda: 0        # try 0.01, which removes the peak
statistic: mean  # the median is given too, since most of these means are infinite
