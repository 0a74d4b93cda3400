# Which degree suits ten points on sin 2πx?
# Degree 3 fits well, and degree 9 fits the noise. The set-up is that of Bishop's
# Pattern Recognition and Machine Learning, chapter 1.
experiment: degree-sweep
title: Ten points on sin 2πx
target: sin(2*pi*x)
domain: [0, 1]
spacing: even
n: 10
sigma2: 0.09
degree: {from: 0, to: 9}
