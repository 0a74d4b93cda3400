# Where does a complex classifier do worse than a simple one?
# This is part (f) of Problem 4.4 in Learning From Data. Labels are the sign of f(x) + σε.
# Both models are fitted by least squares and classify by sign, and the errors are error rates.
experiment: heatmap
task: classification
loss: squared
degree: [2, 10]
n: {from: 20, to: 120, step: 10}
trials: 1000
limit: 0.1       # of the colours: error rates differ by far less than squared errors do
panels:
  - {title: Stochastic noise, qf: 3, sigma2: {from: 0, to: 2, step: 0.25}}
  - {title: Deterministic noise, qf: [1, 2, 3, 5, 7, 10, 15, 20, 30, 50], sigma2: 0.1}
