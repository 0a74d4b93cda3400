"""Tests and intervals, against SciPy."""

import pytest
from scipy import stats

from regcli.fitting.products import bound
from regcli.fitting.scores import ClusteredMean, wilson


@pytest.mark.parametrize("factors", [2, 10, 1000])
def test_a_product_is_added_by_chance_about_once_in_ten(factors):
    assert 0.05 < factors * (factors + 3) / 2 * stats.chi2(1).sf(bound(factors)) < 0.12


@pytest.mark.parametrize("count", [4, 10, 100])
def test_normal_scores_and_intervals_against_scipy(count):
    assert ClusteredMean(2.5, 1, count).z == pytest.approx(
        stats.norm.isf(stats.t(count - 1).sf(2.5)), abs=1e-9
    )
    assert wilson(1 / count, count) == pytest.approx(
        stats.binomtest(1, count).proportion_ci(method="wilson"), 1e-4
    )
