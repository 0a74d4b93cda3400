"""How x_axis, y_axis and by arrange a run's table, against the same arrangement made with pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regcli
from regcli.config.drawing import Drawing
from regcli.experiments.chart import chart_of, drawn_table

SMALL = {"degree": 4, "qf": 4, "trials": 64, "jobs": 1}
LAMBDAS = [0.03, 0.3, 3, 30]


@pytest.fixture(scope="module")
def sweep():
    grids = {"learner": "ridge,lasso", "lambda_": LAMBDAS, "sigma2": [0.05, 0.5, 3], "n": [25, 50]}
    return regcli.run("lambda-sweep", **SMALL | grids | {"trials": 256})


def plots(run, **drawing):
    return chart_of(run.config, run.tables, Drawing(**drawing)).plots


def table_of(run):
    return pd.DataFrame(run.tables[run.config.experiment])


def test_one_setting_has_the_colours_and_the_others_make_plots(sweep):
    found = plots(sweep)
    assert {plot.by for plot in found} == {("learner",)}
    assert [tuple(plot.place.values()) for plot in found] == [
        (s, n) for s in (0.05, 0.5, 3) for n in (25, 50)
    ]
    assert [len(plot.series) for plot in plots(sweep, by=("sigma2",))] == [3] * 4


def test_along_another_setting_each_point_is_at_its_best_strength(sweep):
    table = table_of(sweep).query("status == 'ok'")
    best = table.loc[table.groupby(["learner", "n", "sigma2"]).e_out.idxmin()]
    assert best["lambda"].nunique() > 1
    found = plots(sweep, x_axis="sigma2", by=("learner",))
    assert [(plot.tuned, len(plot.series)) for plot in found] == [(("lambda",), 2)] * 2
    for series in found[0].series + found[1].series:
        wanted = best[(best.learner == series.settings["learner"]) & (best.n == series.settings["n"])]
        for column in "sigma2", "lambda", "e_out":
            assert series.rows[column].tolist() == wanted[column].tolist()


def test_a_strength_that_tells_the_curves_apart_is_not_tuned(sweep):
    plot = plots(sweep, x_axis="sigma2", by=("lambda",))[0]
    assert not plot.tuned
    assert [series.settings["lambda"] for series in plot.series] == LAMBDAS


def test_a_measure_on_the_x_axis_keeps_every_point_of_the_sweep(sweep):
    plot = plots(sweep, x_axis="d_eff")[0]
    assert plot.series[0].rows["lambda"].tolist() == LAMBDAS


def test_a_formula_of_one_estimate_has_its_error_and_one_of_two_has_none(sweep):
    rows = plots(sweep, y_axis=("e_out/sigma2", "sqrt(e_out)", "e_out-e_in"))[0].series[0].rows
    e_out, se = rows["e_out"], rows["e_out_se"]
    np.testing.assert_allclose(rows["e_out/sigma2"], e_out / 0.05)
    np.testing.assert_allclose(rows["e_out/sigma2_se"], se / 0.05)
    # The delta method, whose next term is se/(4·e_out) of this one.
    np.testing.assert_allclose(rows["sqrt(e_out)_se"], se / (2 * e_out**0.5), rtol=max(se / e_out) / 3)
    np.testing.assert_allclose(rows["e_out-e_in"], e_out - rows["e_in"])
    assert np.isnan(rows["e_out-e_in_se"]).all()


def test_a_formula_keeps_the_statuses_and_the_median_but_not_a_bound_that_it_reverses():
    run = regcli.run("degree-sweep", **SMALL | {"degree": "0:9", "n": 12, "sigma2": 0.5})
    rows = plots(run, y_axis=("2*e_out", "1/e_out"))[0].series[0].rows
    assert set(rows["status"]) == {"ok", "at-least", "infinite"}
    assert rows["2*e_out_status"].tolist() == rows["status"].tolist()
    np.testing.assert_allclose(rows["2*e_out_median"], 2 * rows["e_out_median"])
    assert set(rows["1/e_out_status"][rows["status"] == "at-least"]) == {"unresolved"}


@pytest.mark.parametrize(("count", "sizes"), [(7, [7]), (12, [6, 6]), (40, [7])])
def test_no_axes_has_more_curves_than_colours(count, sizes):
    run = regcli.run("lambda-sweep", **SMALL, lambda_=[1, 3], sigma2=f"1:{count}")
    chart = chart_of(run.config, run.tables, Drawing())
    assert [len(plot.series) for plot in chart.plots] == sizes
    assert (chart.shown, chart.total) == (sum(sizes), count)


def test_panels_can_be_the_curves():
    panels = {"panels": [{"title": "Few", "n": 20}, {"title": "Many", "n": 80}]}
    run = regcli.run("lambda-sweep", panels, **SMALL, lambda_=LAMBDAS, sigma2=0.5, by="panel")
    (plot,) = plots(run, by=("panel",))
    assert [series.settings["n"] for series in plot.series] == [20, 80]


def test_a_selector_that_lacks_a_setting_is_in_each_of_its_plots():
    grids = {"selector": "holdout,oracle", "validation_size": [3, 6], "n": [20, 30], "lambda_": LAMBDAS}
    found = plots(regcli.run("select", **SMALL | grids), x_axis="n")
    assert [plot.place for plot in found] == [{"validation_size": 3}, {"validation_size": 6}]
    for plot in found:
        assert [series.settings["selector"] for series in plot.series] == ["holdout", "oracle"]


def test_the_printed_table_has_what_is_drawn(sweep):
    assert drawn_table(sweep.config, sweep.tables) == ""
    config = replace(sweep.config, drawing=Drawing(x_axis="sigma2", y_axis=("e_out/sigma2",)))
    _, head, *lines = drawn_table(config, sweep.tables).splitlines()
    assert head.split() == ["σ²", "best", "λ", "E_out/σ²"]
    least = (
        table_of(sweep).query("status == 'ok'").groupby(["n", "learner", "sigma2"], sort=False).e_out.min()
    )
    wanted = least / least.index.get_level_values("sigma2")
    printed = [float(line.partition("±")[0].split()[-1]) for line in lines]
    assert sorted(printed) == pytest.approx(sorted(wanted), rel=0.05)  # Some have only two digits.


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x_axis": "n"}, '"n" is not a setting that varies'),
        ({"by": "sigma"}, 'did you mean "sigma2"'),
        ({"x_axis": "sigma2", "by": "sigma2"}, "already the x axis"),
        ({"y_axis": "e_otu/sigma2"}, 'did you mean "e_out"'),
        ({"y_axis": "e_val"}, 'no column "e_val"'),
        ({"y_axis": "learner"}, 'no column "learner"'),
        ({"y_axis": "e_out.real()"}, "unknown function"),
        ({"x_axis": "n,sigma2"}, "one value"),
        ({"log": "x,none"}, "none"),
        ({"show": "log_loss"}, 'no column "log_loss"'),
    ],
)
def test_what_the_run_lacks_is_refused(settings, message):
    with pytest.raises(regcli.InputError, match=message):
        regcli.run("lambda-sweep", **SMALL | settings, sigma2=[0.1, 1], lambda_=LAMBDAS)
