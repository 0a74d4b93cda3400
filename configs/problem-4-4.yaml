# How do the noise, the target and the number of points together decide overfitting?
# This is Problem 4.4 in Learning From Data. The figure shows six slices, and heatmap.csv holds all
# 86,100 cells.
experiment: heatmap
degree: [2, 10]
panels:
  - title: Problem 4.4
    qf: {from: 1, to: 100}
    n: {from: 20, to: 120, step: 5}
    sigma2: {from: 0, to: 2, step: 0.05}
