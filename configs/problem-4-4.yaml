# Problem 4.4 of Learning From Data: the overfit measure over all three of Q_f, N and σ².
# The figure shows six slices, and heatmap.csv holds all 86,100 cells.
experiment: heatmap
degree: [2, 10]
panels:
  - title: Problem 4.4
    qf: {from: 1, to: 100}
    n: {from: 20, to: 120, step: 5}
    sigma2: {from: 0, to: 2, step: 0.05}
