# What goes wrong if inputs are screened before cross-validation?
# On pure noise it reports an error that is far too low. Screening inside each fold gives the truth.
experiment: select
features: 1000
relevant: 0
n: 50
sigma2: 1
screen: 20
lambda: [1, 30]
selector: cv
folds: 5
trials: 500
y_axis: [e_out, optimism]
panels:
  - {title: Screening before cross-validation, leak: true}
  - {title: Screening inside each fold, leak: false}
