# Which degree suits this much data?
# E_in only falls as the degree grows, while E_out turns up again.
# These are the built-in defaults of `regcli degree-sweep`.
experiment: degree-sweep
seed: 0
degree: {from: 0, to: 10}
n: 70
qf: 5
sigma2: 0.25
lambda: 0
