# How many points does it take before more inputs help?
# This is the overfit map for the problem with many inputs.
experiment: heatmap
title: When more inputs start to help
features: [2, "10:40:3"]  # the first is the simple model, and each of the others is set against it
relevant: 10
n: {from: 46, to: 110, step: 4}
sigma2: 1
trials: 256
limit: 0.8
