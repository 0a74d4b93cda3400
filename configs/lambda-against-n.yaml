# Does more data call for less regularisation?
# The penalty's weight against E_in is λ/N, so the best λ itself need not fall.
experiment: lambda-sweep
degree: 15
n: [15, 30, 60, 120]
lambda: {from: 0.02, to: 3, step: 0.02}
ylim: [0.1, 0.7]
panels:
  # With degree = Q_f, ridge at one λ is the posterior mean, whatever N is.
  - {title: Stochastic noise, qf: 15, sigma2: 0.25}
  - {title: Deterministic noise, qf: 30, sigma2: 0}
