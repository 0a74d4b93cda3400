experiment: fit
name: fit
seed: 0
file: ../../configs/bakery.csv
y: loaves
selector: cv
folds: 10
shuffle: true
score: loss
drop_missing: false
scale: both
learner: ridge
degree: [1, 2, 3]
penalty: uniform
intercept: free
format: png
