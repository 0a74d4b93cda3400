# How does λ trade bias against variance? (Bishop, Pattern Recognition and Machine Learning, section 3.2)
# A small λ lets each fit follow its own noise, and a large one flattens them all.
experiment: bias-variance
title: 24 bumps on 25 points
target: sin(2*pi*x)
domain: [0, 1]
n: 25
sigma2: 0.09
basis: gaussian
degree: 24
width: 0.1
lambda: [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50]
