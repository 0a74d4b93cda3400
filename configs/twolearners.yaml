# Can the model that contains the target lose to one that does not?
# A quadratic and a tenth-order polynomial are fitted to the same 15 points.
# These are the built-in defaults of `regcli twolearners`.
experiment: twolearners
seed: 0
degree: [2, 10]  # the rivals: any two or more
n: 15
lambda: 0        # weight decay, for every rival
# trial: 7       # show this data set, not the one with the median gap
panels:
  # H10 could represent this target exactly, and still loses.
  - {title: Noisy target, qf: 10, sigma2: 0.1}
  # No noise at all, but most of the target is beyond both models.
  - {title: Noiseless complex target, qf: 50, sigma2: 0}
