# Does weight decay cure overfitting?
# This is the default map again, but with weight decay on H10.
experiment: heatmap
contenders:
  - {degree: 2}                # in the place of the simple model
  - {degree: 10, lambda: 2}
n: {from: 60, to: 130}
panels:
  - {title: Stochastic noise, qf: 20, sigma2: {from: 0, to: 2.5, step: 0.05}}
  - {title: Deterministic noise, qf: {from: 1, to: 100}, sigma2: 0.1}
