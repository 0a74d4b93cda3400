# Is my model overfitting, and how much should I regularise?
#
# bakery.csv is synthetic: 80 made-up days of a bakery. Loaves sold peak at 17 °C, fall with rain and
# price and rise at weekends, with noise of standard deviation 12. Adverts have no effect.
experiment: fit
file: bakery.csv   # relative to this file
y: loaves          # the last column if unset
degree: "1:3"      # all monomials up to each of these degrees
learner: ridge
selector: cv       # picks the degree, and λ from a grid made from the data
folds: 10
