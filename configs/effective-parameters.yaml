# How do the errors change with the effective number of parameters?
# A weaker penalty gives ridge more effective parameters, d_eff. E_in keeps falling, while E_out turns up.
# The Elements of Statistical Learning, chapter 7, measures the complexity of a model in this way.
experiment: lambda-sweep
title: Errors against the complexity of the model
features: 40
relevant: 40
n: 60
sigma2: 1
lambda: {from: 0.1, to: 10000, count: 31, scale: log}
x_axis: d_eff
y_axis: [e_in, e_out]
