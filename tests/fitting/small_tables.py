"""Three tables of 30 rows, for the tests of columns, refusals and predictions."""

import numpy as np

rng = np.random.default_rng(1)
A, B = rng.normal(size=(2, 30)).round(3)
KIND = np.array(["oak", "Ash", "elm"] * 10)
PLAIN = {"a": A, "b": B, "y": 1 + 2 * A - B}
MIXED = {"a": A, "kind": KIND, "y": 1 + 2 * A + 3 * (KIND == "oak")}
CLASSES = {"a": A, "b": B, "sold": np.where(A + rng.normal(size=30) > 0, "yes", "No")}
