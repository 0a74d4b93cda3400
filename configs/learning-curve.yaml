# How much does more data help a simple and a complex model?
# E_out is also split into σ², bias² and variance.
# These are the built-in defaults of `regcli learning-curve`.
experiment: learning-curve
seed: 0
n: {from: 5, to: 1000, count: 40, scale: log}
qf: 20
sigma2: 0.1
lambda: 0
panels:
  - {title: Simple model, degree: 2}
  - {title: Complex model, degree: 10}
