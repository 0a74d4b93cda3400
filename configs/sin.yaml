# With only two points of sin(πx), is a line better than a constant?
# The constant beats the line, and a little weight decay makes the line beat both.
experiment: bias-variance
target: sin
n: 2
sigma2: 0
trials: 100000
trial: 59  # so that the top row shows all three models on the same two points
panels:
  - {title: Constant, degree: 0}
  - {title: Line, degree: 1}
  - {title: Line with weight decay, degree: 1, lambda: 0.1}
