# Why should inputs be standardised before they are penalised?
# When half of them are in units 100 times smaller, no λ suits them all until they are scaled.
experiment: lambda-sweep
features: 20
relevant: 20
units: 100
n: 30
sigma2: 1
lambda: {from: 0.1, to: 1e7, count: 33, scale: log}
panels:
  - {title: Inputs as they come, scale: none}
  - {title: Inputs standardised, scale: terms}
