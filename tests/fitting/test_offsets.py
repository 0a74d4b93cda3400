"""Shrunken offsets for columns of many labels."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.linear_model import LinearRegression

import regcli
from tests.fitting.samples import (
    IN_ORDER,
    NOISE,
    A,
    B,
    answers,
)

SHOP = np.arange(100) % 20
SHOPS, SALES = {"a": A, "shop": np.char.add("s", SHOP.astype(str))}, A + B[SHOP] + NOISE


def test_offsets_are_the_best_linear_unbiased_predictors():
    """With equal counts the shrinkage is 1 − 1/F, where F is the statistic of the analysis of variance."""
    line = LinearRegression().fit(A[:, None], SALES).predict(A[:, None])
    by_shop = (SALES - line).reshape(5, 20)
    offsets = by_shop.mean(axis=0) * (1 - 1 / stats.f_oneway(*by_shop.T).statistic)
    run = regcli.fit(SHOPS, SALES, lambda_=0)
    assert run.model.predict(SHOPS) == approx(line + offsets[SHOP])
    assert run.tables["weights"]["term"].tolist() == ["intercept", "a"]
    with pytest.warns(UserWarning, match="training did not see"):
        assert run.model.predict({"a": A, "shop": ["new"] * 100}) == approx(line)


def test_a_row_has_no_say_in_its_own_held_out_offset():
    runs = [
        regcli.fit(SHOPS, SALES + np.r_[change, np.zeros(99)], lambda_=1, **IN_ORDER) for change in (0, 3)
    ]
    before, after = (run.tables["points"]["held_out"] for run in runs)
    assert after[:25] == approx(before[:25])
    assert after[40] > before[40] + 0.1


def test_max_levels_brings_the_indicators_back():
    assert len(regcli.fit(SHOPS, SALES, lambda_=0, max_levels=20).tables["weights"]["term"]) == 21


def test_labels_alone_can_be_fitted():
    run = regcli.fit({"shop": SHOPS["shop"]}, B[SHOP] + NOISE / 100)
    assert run.model.predict({"shop": SHOPS["shop"]}) == approx(B[SHOP], abs=0.03)


def test_the_chances_of_a_level_are_shrunk_towards_the_others():
    rng = np.random.default_rng(0)
    shop, chances = np.arange(2000) % 50, rng.beta(2, 2, 50)
    inputs, y = (
        {"a": rng.normal(size=2000), "shop": np.char.add("s", shop.astype(str))},
        rng.random(2000) < chances[shop],
    )
    shares = np.bincount(shop, y) / 40
    # Under this law the best estimate adds two rows of each class.
    assert regcli.fit(inputs, y, lambda_=1e4).model.probability(inputs)[:50] == approx(
        (40 * shares + 2) / 44, abs=0.02
    )


def test_a_file_may_lack_the_column_of_groups(fit, predict):
    run = fit({"a": A, "ward": SHOP, "y": SALES}, "--group ward --lambda 0")
    assert float(predict(run, "a\n0\n")[0]["prediction"]) == approx(np.polyfit(A, SALES, 1)[1])


@pytest.mark.parametrize(("effect", "pooled"), [(0, False), (2, True)])
def test_numbers_are_labels_only_if_their_values_explain_much(effect, pooled):
    run = regcli.fit({"a": A, "store": SHOP}, A + effect * B[SHOP] + NOISE)
    assert ("an offset for each store" in run.summary) == ("groups" in answers(run)) == pooled
