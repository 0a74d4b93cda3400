# How much should logistic regression be regularised?
# The U-curve is drawn for the error rate and for the log loss.
experiment: lambda-sweep
task: classification
loss: logistic
degree: 10
n: 40
qf: 5
sigma2: [0.1, 0.5]
lambda: {from: 0.001, to: 100, count: 26, scale: log}
show: log_loss
