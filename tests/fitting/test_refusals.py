"""Settings and data that `regcli fit` refuses, each with its cause."""

import numpy as np
import pytest

from regcli import InputError
from tests.fitting.small_tables import CLASSES, MIXED, PLAIN, A


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        (PLAIN, "--y c", 'no column "c"'),
        (PLAIN, "--y a --x a", "cannot be predicted"),
        (PLAIN, "--exclude a,b", "no column is left"),
        (PLAIN, "--task classification", "30 different values"),
        (PLAIN, "--score error-rate", "too many for classes"),
        (PLAIN, "--folds 31", "at most 30"),
        (PLAIN, "--validation-size 30", "none to train on"),
        (PLAIN, "--selector loo --validation data.csv", "no use for --validation"),
        (PLAIN, "--selector evidence --learner lasso", "evidence is for ridge"),
        (PLAIN, "--degree 0 --intercept none", "no term is left"),
        (PLAIN, "--degree 51", "limit of 50"),
        (PLAIN, "--folds-by groups", "--group COLUMN"),
        (PLAIN, "--products 3 --degree 2", "added to a line"),
        (MIXED, "--time kind", "holds text"),
        (MIXED, "--group kind --folds 5", "at most 3"),
        (CLASSES, "--positive maybe", "not one of two classes"),
        (PLAIN, "--split a", "COLUMN=VALUE"),
        (PLAIN | {"y": np.ones(30)}, "", "nothing to predict"),
        (PLAIN | {"a": A * 1e200}, "--scale none --degree 2", "too large for float64"),
        (MIXED, "--y kind --task regression", "holds text"),
        (MIXED, "--split kind=fir", 'no row has "fir"'),
        (CLASSES, "--learner subset", "squared"),
        (CLASSES, "--selector evidence", "evidence is for ridge"),
        ({f"x{at}": A + at for at in range(31)}, "--degree 10", "847,660,528 terms"),
    ],
)
def test_refusals_leave_nothing_behind(fit, tmp_path, columns, flags, message):
    with pytest.raises(InputError, match=message):
        fit(columns, flags)
    assert not list(tmp_path.glob("results/*/fit.csv"))


def test_too_many_refits_are_refused(fit):
    columns = dict(zip("abc", np.random.default_rng(1).normal(size=(3, 20_000)), strict=True))
    with pytest.raises(InputError, match="20,000 refits"):
        fit(columns | {"y": columns["c"] > 0}, "--selector loo")
