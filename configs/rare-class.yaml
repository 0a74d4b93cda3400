# Can a low error rate hide that a rare class is missed?
# With 5 % positives it does. The balanced error shows it, and class weights find the rare class.
experiment: lambda-sweep
task: classification
features: 10
relevant: 10
positives: 0.05
n: 300
sigma2: 1
lambda: {from: 0.1, to: 1000, count: 17, scale: log}
show: balanced_error
ylim: [0, 0.55]
panels:
  - {title: Every row counts the same}
  - {title: Each class counts the same, class_weight: balanced}
