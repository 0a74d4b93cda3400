# What happens when a polynomial has more terms than there are points?
# From degree N − 1 on, the fit passes through every point and is the one of least norm.
# Its error peaks there and then falls again. A little weight decay removes the peak.
experiment: degree-sweep
degree: {from: 0, to: 40}
n: 20
qf: 5
sigma2: 0.1
statistic: median  # most of these means are infinite
panels:
  - {title: Least squares, lambda: 0}
  - {title: With weight decay, lambda: 0.01}
