"""One file a learner: batched arrays in, weights out."""
