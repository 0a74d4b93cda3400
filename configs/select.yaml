# How well can λ be chosen from the data alone?
# Every way of choosing is tried on the same data sets.
# These are the built-in defaults of `regcli select`.
experiment: select
seed: 0
# in-sample and oracle are yardsticks: the choice by E_in, and the choice by the true E_out.
selector: [holdout, holdout-no-refit, cv, loo, one-se, evidence, in-sample, oracle]
folds: 10        # for cv and one-se; holdout keeps back a fifth of the points
lambda: {from: 0.01, to: 100, count: 41, scale: log}
degree: 15
n: 30
qf: 15
sigma2: 0.5
