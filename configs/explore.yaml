# What happens to a fit when the class moves the degree, λ, N or the noise?
# This makes one web page with sliders: open index.html in the run's folder.
# These are the built-in defaults of `regcli explore`. Each grid is a slider.
experiment: explore
seed: 0
degree: {from: 0, to: 10}
lambda: "0, log:1e-3:100:21"
qf: [3, 10, 20]  # for a target of your own, such as target: sin(2*pi*x), remove each qf and map_qf
n: [12, 15, 20, 30, 60, 100]
sigma2: [0, 0.25, 0.5, 1]
# Each panel is a choice on the page. They share the grids above, and so they are fitted to the same data.
panels:
  - {title: Ridge, learner: ridge}
  - {title: Lasso, learner: lasso}
# The map compares two degrees by least squares, on grids of its own.
map_degree: [2, 10]
map_n: {from: 20, to: 180, step: 4}
map_qf: {from: 2, to: 40, step: 2}
map_sigma2: {from: 0, to: 2, step: 0.1}
