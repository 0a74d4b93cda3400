# What does a validation set cost, and what does it buy? (Learning From Data, section 4.3)
# Choosing between two models makes the validation error too low, most of all when few points are held out.
# Holding out many spoils the fit, unless it is then refitted to all the points.
experiment: select
x_axis: validation_size
y_axis: [e_out, e_val]
validation_size: "2:20:2"
degree: [2, 7]
lambda: 0.05
qf: 3
n: 35
sigma2: 0.4
panels:
  - {title: The validation error is optimistic, selector: holdout-no-refit}
  - {title: Refitting recovers the loss, selector: [holdout-no-refit, holdout, in-sample, oracle]}
