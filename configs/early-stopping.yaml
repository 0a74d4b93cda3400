# Is stopping gradient descent early as good as weight decay?
# Descent starts from w = 0, and its best stop is compared with ridge at its best λ.
# These are the built-in defaults of `regcli early-stopping`.
experiment: early-stopping
seed: 0
learner: descent
steps: {from: 1, to: 100000, count: 51, scale: log}
lambda: 0        # no weight decay, so the stop is the only regularisation
# rate: 0.05     # the default is stable for every data set
degree: 15
n: 30
qf: 15
sigma2: [0.25, 0.5]
