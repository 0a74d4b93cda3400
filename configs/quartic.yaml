# Can a penalty turn a quartic into a quadratic?
# Only the weights of x³ and x⁴ are penalised.
experiment: weight-paths
learner: ridge
degree: 4
basis: monomial
penalty: [0, 0, 0, 1, 1]  # γ for w₀ … w₄
lambda: [0, {from: 0.0001, to: 10, count: 51, scale: log}]
target: [0.3, 1, -0.6]    # a quadratic, by its Legendre coefficients
n: 7
sigma2: 0.1
trial: 9                  # a data set on which the free quartic wiggles
