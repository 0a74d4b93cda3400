# Can weight decay rescue degree 9 on ten points?
# A little cures it, and too much underfits. The data is that of bishop-degree.yaml.
experiment: lambda-sweep
title: Degree 9 on ten points
target: sin(2*pi*x)
domain: [0, 1]
spacing: even
n: 10
sigma2: 0.09
degree: 9
basis: monomial
lambda: {from: 1e-15, to: 10, count: 65, scale: log}
show: e_in
