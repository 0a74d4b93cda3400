"""The overfit map against the book, reference values and its own trials."""

import re

import numpy as np
import pandas as pd
import pytest

import regcli


@pytest.fixture(scope="module")
def book_map(frames):
    return frames(regcli.run("heatmap"))


def test_the_default_map_is_settled_and_precise(book_map):
    table = book_map["heatmap"]
    coloured = table.overfit_se[table.overfit.abs() < 0.2]
    assert (table.status == "ok").all()
    assert coloured.median() <= 0.004
    assert coloured.max() <= 0.02


def test_the_map_crosses_zero_where_the_books_does(book_map):
    crossings = book_map["crossings"].drop_duplicates(["qf", "sigma2"]).set_index(["qf", "sigma2"])
    published = {(20, 0): 89, (20, 0.5): 100, (20, 1): 110, (20, 1.5): 120}
    published |= {(qf, 0.1): n for qf, n in {3: 77, 5: 68, 10: 64, 11: 78, 20: 92, 50: 98, 100: 103}.items()}
    found = crossings.complex_wins_from_n
    assert {scenario: found[scenario] for scenario in published} == pytest.approx(published, abs=3)
    assert np.isnan(found[20, 2])


def test_the_map_meets_the_reference(shared, frames, assert_within_errors):
    reference = pd.read_csv(shared / "reference/overfit.csv").query("n >= 60")
    keys = ["qf", "sigma2", "n"]
    table = frames(regcli.run("heatmap", **{key: reference[key].unique() for key in keys}))["heatmap"]
    assert_within_errors(table, reference, keys, "overfit", len(reference))


def test_weight_decay_cures_the_map(shipped, frames):
    table = frames(shipped("weight-decay-cure", n=[60, 130]))["heatmap"]
    assert (table.query("qf > 2").overfit < 0).all()


def test_the_plain_method_gives_the_sample_averages_beside_the_statuses():
    settings = {"qf": 20, "sigma2": [0, 1], "n": [15, 30, 200], "method": "plain", "trials": 200}
    run = regcli.run("heatmap", save_trials=True, **settings)
    table, trials = (pd.DataFrame(run.tables[name]) for name in ("heatmap", "trials"))
    means = trials.pivot_table(index=["n", "sigma2"], columns="degree", values="e_out")
    np.testing.assert_allclose(table.overfit_average, means[10] - means[2], rtol=1e-6)
    assert (table.status != "ok").any()
    assert "by the sample averages" in run.summary
    axes, *_, colour_bar = run.figures["heatmap"].axes
    np.testing.assert_array_equal(axes.images[0].get_array().T.ravel() > 0, table.overfit_average > 0)
    assert colour_bar.get_ylabel().startswith("Sample average")


def test_rivals_are_named_by_what_differs_and_a_sample_of_settings_says_so():
    grids = {"qf": [1, 3, 5, 7, 9], "sigma2": [0, 1, 2], "n": [20, 60]}
    run = regcli.run("heatmap", degree=[2, 6], lambda_=0.1, trials=64, **grids)
    assert run.summary.count("λ = 0.1") == 1
    assert "(9 of the 15 settings)" in run.summary
    assert re.findall(r"Q_f = (\d), σ² = (\S+)", run.summary) == [(qf, s) for qf in "159" for s in "012"]


def test_the_finding_says_that_both_kinds_of_noise_need_more_points():
    panels = [{"qf": 20, "sigma2": [0, 0.5, 1]}, {"qf": [2, 10, 20, 50], "sigma2": 0.1}]
    summary = regcli.run("heatmap", n="60:130:5", panels=panels).summary
    assert "More noise means that H10 needs more points to win." in summary
    assert "From Q_f = 10 on, a more complex target means that H10 needs more points to win." in summary


def test_the_median_stands_beside_an_infinite_mean():
    # A low degree cannot follow this target, so H4 is better on most data sets, but it has no mean.
    run = regcli.run("heatmap", degree=[0, 4], target="sin", n=8, sigma2=0.001, trials=400)
    table = run.tables["heatmap"]
    assert table["overfit"].item() == np.inf
    assert table["overfit_median"].item() < 0
    assert "the median favours H4" in run.summary
