"""Learning curves."""

import numpy as np
import pandas as pd

import regcli


def test_the_vc_bound_is_the_books_and_lies_above_the_gap():
    settings = {"task": "classification", "degree": 2, "n": [30, 1000], "lambda_": 1, "trials": 64}
    table = pd.DataFrame(regcli.run("learning-curve", **settings).tables["learning-curve"])
    for column, dimension in (("vc_bound", 3), ("vc_bound_effective", table.d_eff)):
        growth = (2.0 * table.n) ** dimension + 1
        np.testing.assert_allclose(table[column], np.sqrt(8 / table.n * np.log(4 * growth / 0.05)))
    assert (table.vc_bound > table.vc_bound_effective).all()
    assert (table.vc_bound_effective > table.e_out - table.e_in).all()
