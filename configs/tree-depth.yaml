# How deep should a decision tree be?
# A deep tree fits the noise, and irrelevant inputs make it worse.
experiment: lambda-sweep
learner: sklearn.tree.DecisionTreeRegressor
params: {max_depth: "1:12"}
relevant: 1
target: equal
n: 100
sigma2: 0.5
panels:
  - {title: One relevant input, features: 1}
  - {title: With 19 irrelevant inputs, features: 20}
trials: 200
