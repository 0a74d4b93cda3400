"""What the general figure draws for x_axis, y_axis, by and log, and in place of a mean that is not ok."""

import numpy as np
import pandas as pd
import pytest

import regcli
from regcli.plots.curves import Curve

SWEEP = {"degree": 4, "qf": 4, "sigma2": 0.3, "lambda_": [0.03, 0.3, 3, 30], "trials": 64, "jobs": 1}


def has_line(axes, x, y):
    wanted = np.column_stack([x, y])
    lines = (line.get_xydata() for line in axes.lines)
    return any(each.shape == wanted.shape and np.allclose(each, wanted, equal_nan=True) for each in lines)


def test_a_measure_against_a_measure():
    run = regcli.run("lambda-sweep", **SWEEP, x_axis="d_eff", y_axis="e_in,e_out")
    table, (axes,) = run.tables["lambda-sweep"], run.figures["lambda-sweep"].axes
    assert has_line(axes, table["d_eff"], table["e_in"])
    assert has_line(axes, table["d_eff"], table["e_out"])


def test_tuned_curves_say_so():
    run = regcli.run(
        "lambda-sweep", **SWEEP | {"sigma2": [0.1, 1, 3]}, x_axis="sigma2", y_axis="e_out/sigma2"
    )
    least = pd.DataFrame(run.tables["lambda-sweep"]).groupby("sigma2").e_out.min()
    (axes,) = run.figures["lambda-sweep"].axes
    assert has_line(axes, least.index, least / least.index)
    assert any("each at its best λ" in text.get_text() for text in axes.texts)


@pytest.mark.parametrize(
    ("log", "scales"),
    [("none", "linear linear"), ("x", "log linear"), ("y", "linear log"), ("x,y", "log log")],
)
def test_log_sets_both_axes(log, scales):
    (axes,) = regcli.run("lambda-sweep", **SWEEP, log=log).figures["lambda-sweep"].axes
    assert [axes.get_xscale(), axes.get_yscale()] == scales.split()


def test_names_along_the_axis_make_bars():
    run = regcli.run("lambda-sweep", **SWEEP, learner="ridge,lasso", x_axis="learner")
    least = pd.DataFrame(run.tables["lambda-sweep"]).groupby("learner", sort=False).e_out.min()
    (axes,) = run.figures["lambda-sweep"].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["ridge", "lasso"]
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(least.tolist())


def test_the_median_stands_in_for_an_infinite_mean():
    run = regcli.run("degree-sweep", degree="0:9", n=12, trials=256, jobs=1)
    table, figure = run.tables["degree-sweep"], run.figures["degree-sweep"]
    figure.draw_without_rendering()
    assert "infinite" in table["status"]
    (line,) = (line for line in figure.axes[0].lines if line.get_marker() == "s")
    marked = line.get_markevery()
    assert marked == np.flatnonzero(table["status"] != "ok").tolist()
    np.testing.assert_allclose(line.get_ydata()[marked], table["e_out_median"][marked])
    assert any(text.get_text().startswith("median") for text in figure.legends[0].texts)


def test_a_selector_without_a_mean_has_a_hatched_bar_of_its_median():
    run = regcli.run("select", degree="0:10", lambda_=0, n=14, selector="holdout,oracle", trials=256, jobs=1)
    table, (holdout, _) = run.tables["select"], run.figures["select"].axes[0].patches
    assert table["status"][0] != "ok"
    assert holdout.get_hatch() and holdout.get_width() == pytest.approx(table["e_out_median"][0])


def test_a_map_is_coloured_by_the_median_where_the_mean_is_infinite():
    run = regcli.run(
        "heatmap", degree=[1, 4], n="6:30:4", sigma2=[0.1, 1], qf=4, trials=256, limit=50, jobs=1
    )
    table, axes = run.tables["heatmap"], run.figures["heatmap"].axes[0]
    infinite = table["status"] == "infinite"
    assert infinite.any()
    shown = 50 * axes.images[0].get_array().T.ravel()
    np.testing.assert_allclose(shown[infinite], np.clip(table["overfit_median"][infinite], -50, 50))


def test_a_basis_of_bumps_is_not_said_to_have_a_degree():
    figure = regcli.run("lambda-sweep", **SWEEP, basis="gaussian").figures["lambda-sweep"]
    words = " ".join(text.get_text() for text in figure.axes[0].texts)
    assert "4 bumps" in words and "H_" not in words and "degree" not in words


def test_a_variance_and_its_band_are_never_below_zero():
    table = {
        "n": np.array([1, 2]),
        "variance": np.array([-0.01, 0.01]),
        "variance_se": np.array([0.02, 0.02]),
    }
    curve = Curve.of(table, "n", "variance")
    assert curve.value.tolist() == [0, 0.01]
    assert curve.band[0].tolist() == [0, 0]


def test_plot_redraws_a_saved_run_and_prints_what_it_drew(regcli, tmp_path):
    from regcli import load, run

    run("lambda-sweep", **SWEEP | {"sigma2": [0.1, 1]}).save(tmp_path / "run")
    done = regcli("plot", "run", "--x-axis", "sigma2", "--y-axis", "max(e_out-sigma2, 0),e_in", "--log", "y")
    assert done.returncode == 0 and "max(E_out − σ², 0)" in done.stdout
    axes = load(tmp_path / "run").figures["lambda-sweep"].axes[0]
    assert (axes.get_xlabel(), axes.get_yscale()) == ("Noise level, σ²", "log")


def test_the_word_default_undoes_a_drawing_setting():
    run = regcli.run("lambda-sweep", **SWEEP, x_axis="d_eff", y_axis="e_in", ylim=[5, 6])
    (axes,) = run.plot(x_axis="default", y_axis="default", ylim="default").axes
    table = run.tables["lambda-sweep"]
    assert has_line(axes, table["lambda"], table["e_out"])
    assert axes.get_ylim()[1] < 5


def test_a_further_curve_that_has_a_plot_of_its_own_is_not_repeated():
    panels = [{"selector": "holdout-no-refit"}, {"selector": ["holdout-no-refit", "holdout"]}]
    run = regcli.run("select", **SWEEP, validation_size=[2, 4, 6, 8], y_axis="e_out,e_val", panels=panels)
    sizes, e_out, e_val = (run.tables["select"][name][:4] for name in ("validation_size", "e_out", "e_val"))
    left, right = run.figures["select"].axes
    assert has_line(left, sizes, e_val) and not has_line(right, sizes, e_val)
    assert has_line(right, sizes, e_out)


def test_a_best_point_whose_label_has_no_room_is_in_the_key():
    run = regcli.run("lambda-sweep", **SWEEP | {"sigma2": [0.3, 0.32, 0.34, 0.36, 0.38, 0.4, 0.42]})
    figure = run.plot(ylim=[0, 20])
    figure.draw_without_rendering()
    on_axes = [text for text in figure.axes[0].texts if text.get_visible() and "λ*" in text.get_text()]
    in_key = [text for text in figure.legends[0].texts if "λ*" in text.get_text()]
    assert in_key and len(on_axes) + len(in_key) == 7
