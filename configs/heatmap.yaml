# Where does a complex model do worse than a simple one?
# The colour is the overfit measure, E_out(H10) − E_out(H2).
# These are the built-in defaults of `regcli heatmap`.
experiment: heatmap
seed: 0
degree: [2, 10]  # the simple and the complex model
lambda: 0        # weight decay, for both
statistic: mean  # or median, or win-rate
# Grids among n, qf and sigma2: one gives a curve, two a map, three a row of maps.
n: {from: 60, to: 130}
panels:
  - {title: Stochastic noise, qf: 20, sigma2: {from: 0, to: 2.5, step: 0.05}}
  - {title: Deterministic noise, qf: {from: 1, to: 100}, sigma2: 0.1}
