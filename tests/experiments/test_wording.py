"""Estimates and fits in words."""

import re

import numpy as np
import pytest

import regcli
from regcli.experiments.resolve import resolve
from regcli.experiments.wording import best_phrase, stated, with_median
from regcli.tables.words import setting


def test_learners_and_their_parameters_keep_their_names():
    assert setting("learner", "python:Kern(h=0.15)") == "Kern(h=0.15)"
    assert setting("learner", "sklearn.svm.SVR") == "SVR"
    assert setting("ridge__alpha", 2) == "ridge__alpha = 2"


def one_row(measure, value, se, status="ok"):
    columns = {measure: value, f"{measure}_se": se, f"{measure}_status": status}
    return {name: np.array([cell]) for name, cell in columns.items()}


@pytest.mark.parametrize("measure", ["bias", "variance", "e_in"])
def test_a_part_that_cannot_be_told_from_zero_is_an_upper_bound(measure):
    assert stated(one_row(measure, 0.00008, 0.002), measure) == "< 0.004"
    assert stated(one_row(measure, 0.0, 0.002), measure) == "< 0.0039"
    assert stated(one_row(measure, 0.0, 0.0), measure) == "0"
    assert stated(one_row(measure, 0.05, 0.003), measure) == "0.050 ± 0.003"


def test_the_median_is_given_only_beside_a_mean_that_is_not_ok():
    median = one_row("e_out_median", 0.37, 0.03)
    assert (
        with_median(one_row("e_out", np.inf, np.nan, "infinite") | median, "e_out")
        == "∞ (median 0.37 ± 0.03)"
    )
    assert with_median(one_row("e_out", 0.5, 0.03) | median, "e_out") == "0.50 ± 0.03"


@pytest.mark.parametrize("experiment", ["twolearners", "heatmap", "degree-sweep", "bias-variance"])
@pytest.mark.parametrize(("basis", "unit"), [("spline", "knots"), ("gaussian", "bumps")])
def test_other_bases_count_their_terms_and_have_no_degree(experiment, basis, unit):
    run = regcli.run(experiment, basis=basis, degree=[2, 5], target="sin", n=40, sigma2=0.1, trials=64)
    finding = run.summary.partition("![")[0].replace(experiment, "")
    assert unit in finding
    assert not re.search(r"degree|\bH\d", finding)


def test_the_range_of_a_spline_is_in_knots_like_its_best_size():
    panel = resolve("degree-sweep", None, {"basis": "spline"}).panels[0]
    best = {"degree": 6, "degree_low": 4, "degree_high": 6}
    assert best_phrase(panel, best, "degree") == "7 knots (5 knots to 7 knots)"
