# Which of five models learns sin(πx) best from two points? The ones with x² have no finite mean error.
experiment: bias-variance
target: sin
n: 2
sigma2: 0
trials: 100000
trial: 59  # so that the top row shows all five models on the same two points
panels:
  - {title: h = b, basis: [1], intercept: none}
  - {title: h = ax, basis: [x], intercept: none}
  - {title: h = ax + b, basis: [x]}
  - {title: h = ax², basis: [x^2], intercept: none}
  - {title: h = ax² + b, basis: [x^2]}
