"""What each simulation's figures draw, against the tables that they are drawn from."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection

import regcli

FEW = {"qf": 4, "sigma2": 0.2, "trials": 64, "jobs": 1}


def frame(run, name):
    return pd.DataFrame(run.tables[name])


def lines_through(axes, x, y):
    """Return the lines that have every one of these points that is in view, which must be at least two."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    (left, right), (bottom, top) = sorted(axes.get_xlim()), sorted(axes.get_ylim())
    seen = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
    if seen.sum() < min(2, len(x)):
        return []
    wanted = np.column_stack([x, y])[seen, None]
    return [line for line in axes.lines if np.isclose(wanted, line.get_xydata()).all(2).any(1).all()]


def drawn(figure, x, y):
    return [line for axes in figure.axes for line in lines_through(axes, x, y)]


def colour_at(figure, axes, places):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)
    across, up = axes.transData.transform(places).astype(int).T
    return pixels[up, across]


@pytest.mark.parametrize(
    ("statistic", "column", "level"), [("mean", "overfit", 0), ("win-rate", "win_rate", 0.5)]
)
def test_the_map_is_red_where_the_complex_model_loses_and_blue_where_it_wins(statistic, column, level):
    grids = {"n": "30:90:10", "sigma2": "0:6:0.5", "degree": [1, 4], "statistic": statistic}
    run = regcli.run("heatmap", **FEW | grids)
    table, figure = frame(run, "heatmap"), run.figures["heatmap"]
    excess = (table[column] - level).to_numpy()
    colours = colour_at(figure, figure.axes[0], table[["n", "sigma2"]].to_numpy(float))
    redness = colours[:, 0] - colours[:, 2]
    for side in (1, -1):
        clear = (side * excess > 0.08) & (table.status == "ok")
        assert clear.sum() >= 3
        # The zero contour or a label may cover a cell's centre.
        assert (side * redness[clear] > 15).mean() > 0.8


def test_one_grid_makes_the_overfit_measure_a_curve():
    run = regcli.run("heatmap", **FEW | {"n": "30:90:10", "degree": [1, 4]})
    table = frame(run, "heatmap").query("status == 'ok'")
    assert drawn(run.figures["heatmap"], table.n, table.overfit)


@pytest.mark.parametrize(
    ("experiment", "along", "settings", "columns"),
    [
        ("lambda-sweep", "lambda", {"degree": 5, "lambda_": "log:0.1:30:9"}, ["e_out"]),
        (
            "lambda-sweep",
            "lambda",
            {"degree": 5, "lambda_": "log:0.1:30:9", "show": "bias,variance,d_eff,e_in"},
            ["e_out", "bias", "variance", "d_eff", "e_in"],
        ),
        ("learning-curve", "n", {"degree": 2, "n": [20, 30, 50, 90]}, ["e_out", "e_in"]),
        ("degree-sweep", "degree", {"degree": "0:5", "n": 60}, ["e_out", "e_in"]),
        ("early-stopping", "steps", {"degree": 5, "steps": [1, 10, 100, 1000]}, ["e_out", "e_in"]),
    ],
)
def test_a_sweep_draws_its_columns_and_marks_its_optimum(experiment, along, settings, columns):
    run = regcli.run(experiment, **FEW | settings)
    table, best, figure = frame(run, experiment), frame(run, "optimum"), run.figures[experiment]
    for column in columns:
        assert drawn(figure, table[along], table[column]), column
    if along != "n":
        assert any(len(line.get_xdata()) == 1 for line in drawn(figure, best[along], best.e_out))


def test_the_band_of_a_curve_is_its_95_per_cent_interval():
    run = regcli.run("lambda-sweep", **FEW | {"degree": 5, "lambda_": [0.3, 1, 3, 10]})
    table, axes = frame(run, "lambda-sweep"), run.figures["lambda-sweep"].axes[0]
    bands = [each for each in axes.collections if isinstance(each, PolyCollection)]
    corners = np.concatenate([path.vertices for band in bands for path in band.get_paths()])
    for side in (-1.96, 1.96):
        edge = np.column_stack([table["lambda"], table.e_out + side * table.e_out_se])
        assert np.isclose(edge[:, None], corners).all(2).any(1).all()


def test_each_curve_of_a_panel_has_its_own_colour():
    run = regcli.run("lambda-sweep", **FEW | {"degree": 5, "lambda_": [0.3, 1, 3], "sigma2": [0.1, 0.3]})
    curves = frame(run, "lambda-sweep").groupby("sigma2")
    lines = [drawn(run.figures["lambda-sweep"], rows["lambda"], rows.e_out)[0] for _, rows in curves]
    assert len({line.get_color() for line in lines}) == 2


def test_the_deterministic_noise_lies_between_the_target_and_its_best_approximation():
    run = regcli.run("learning-curve", **FEW | {"degree": 2, "n": [20, 40]})
    table, figure = frame(run, "target"), run.figures["deterministic-noise"]
    assert drawn(figure, table.x, table.target)
    assert drawn(figure, table.x, table.best)


def test_twolearners_draws_its_trial_and_its_running_statistics():
    run = regcli.run("twolearners", **FEW | {"degree": [1, 3]})
    points, figure = frame(run, "points"), run.figures["twolearners"]
    assert drawn(figure, points.x, points.y)
    for _, rows in frame(run, "fits").groupby("contender"):
        assert drawn(figure, rows.x, rows.target)
        assert drawn(figure, rows.x, rows.fit)
    for _, rows in frame(run, "running").groupby("contender"):
        assert drawn(run.figures["running"], rows.trials, rows.running_mean)
        assert drawn(run.figures["running"], rows.trials, rows.running_median)
    for place, median in enumerate(frame(run, "twolearners").e_out_median):
        assert drawn(run.figures["distribution"], [median], [-place])
    texts = [text.get_text() for text in figure.axes[0].texts]
    for place, trial in frame(run, "trial").iterrows():
        errors = texts[texts.index(("$H_\\mathrm{1}$", "$H_\\mathrm{3}$")[place]) + 1 :][:2]
        assert list(map(float, errors)) == pytest.approx([trial.e_in, trial.e_out], rel=0.005)


def test_the_running_errors_of_exact_fits_are_in_view():
    run = regcli.run("twolearners", **FEW | {"degree": [2, 3], "qf": 2, "sigma2": 0})
    axes = run.figures["running"].axes[0]
    (bottom, top), (line, _) = axes.get_ylim(), axes.lines
    assert bottom < line.get_ydata().min() <= line.get_ydata().max() < top


def test_weight_paths_draws_its_weights_fits_errors_and_constraints():
    run = regcli.run("weight-paths", degree=3, qf=3, lambda_="log:0.1:30:6")
    for _, rows in frame(run, "weights").groupby(["learner", "order"]):
        assert drawn(run.figures["weight-paths"], rows["lambda"], rows.weight)
    for _, rows in frame(run, "fits").groupby(["learner", "lambda"]):
        assert drawn(run.figures["fits"], rows.x, rows.fit)
    for _, rows in frame(run, "weight-paths").groupby("learner"):
        for column in ("e_in", "e_out", "d_eff"):
            assert drawn(run.figures["complexity"], rows["lambda"], rows[column])
    pieces = frame(run, "two-weights").groupby(["learner", "part"])
    for learner in ("ridge", "lasso"):
        for part in ("least-squares", "constrained", "contour-1"):
            rows = pieces.get_group((learner, part))
            assert drawn(run.figures["two-weights"], rows.weight_a, rows.weight_b)


def test_each_selector_has_the_bar_of_its_own_row():
    run = regcli.run(
        "select", **FEW | {"degree": 5, "lambda_": [0.1, 1, 10], "selector": "holdout,evidence,oracle"}
    )
    table, axes = frame(run, "select"), run.figures["select"].axes[0]
    names = {tick.get_position()[1]: tick.get_text() for tick in axes.get_yticklabels()}
    bars = {names[round(bar.get_center()[1])]: bar.get_width() for bar in axes.patches}
    assert bars == pytest.approx(dict(zip(table.selector, table.e_out, strict=True)))


def test_a_grid_makes_each_selector_a_curve():
    settings = {"degree": 5, "lambda_": [0.1, 1, 10], "selector": "loo,oracle", "n": [20, 30, 40, 60]}
    run = regcli.run("select", **FEW | settings)
    for _, rows in frame(run, "select").groupby("selector"):
        assert drawn(run.figures["select"], rows.n, rows.e_out)


def test_bias_variance_draws_each_models_fits_and_their_average_under_its_numbers():
    run = regcli.run("bias-variance", degree=[1, 3, 5], trials=256, jobs=1)
    figure, fits, table = run.figures["bias-variance"], frame(run, "fits"), frame(run, "bias-variance")
    for place, (degree, average) in enumerate(frame(run, "average-fit").groupby("degree")):
        one, many = figure.axes[place::3]
        assert one.get_title().endswith(("too simple", "about right", "too complex")[place])
        printed = float(many.get_title().partition("variance")[2].split()[0])
        assert printed == pytest.approx(table.variance[place], rel=0.1)
        assert lines_through(many, average.x, average.fit_average)
        assert lines_through(many, average.x, average.target)
        thin = many.collections[0].get_segments()
        for line, (trial, rows) in zip(thin, fits[fits.degree == degree].groupby("trial"), strict=True):
            np.testing.assert_allclose(line, rows[["x", "fit"]])
            assert bool(lines_through(one, rows.x, rows.fit)) == (trial == average.trial.iloc[0])


def test_a_run_of_infinite_means_is_one_shaded_stretch():
    run = regcli.run("learning-curve", **FEW | {"degree": 4, "n": "3:60"})
    table, axes = frame(run, "learning-curve"), run.figures["learning-curve"].axes[0]
    infinite, shade = (
        table.n[table.status == "infinite"],
        max(axes.patches, key=lambda each: each.get_alpha()),
    )
    assert (shade.get_x(), shade.get_x() + shade.get_width()) == (infinite.min(), infinite.max() + 0.5)


@pytest.mark.parametrize(("experiment", "column"), [("learning-curve", "d_eff"), ("degree-sweep", "nonzero")])
def test_every_sweep_draws_the_size_of_its_fits(experiment, column):
    along, grid = ("n", [20, 40, 60]) if experiment == "learning-curve" else ("degree", [5, 7, 9])
    run = regcli.run(
        experiment, **FEW | {"degree": 4, along: grid, "learner": "lasso", "lambda_": 0.5, "show": column}
    )
    table = frame(run, experiment)
    assert drawn(run.figures[experiment], table[along], table[column])


def test_a_path_of_steps_has_no_penalty_and_its_e_in_is_in_view():
    run = regcli.run("weight-paths", learner="descent", steps=[1, 10, 100], degree=1, qf=4, n=50, seed=322)
    path, (bottom, top) = frame(run, "weight-paths"), run.figures["complexity"].axes[0].get_ylim()
    assert path["lambda"].tolist() == [0, 0, 0]
    assert path.e_in.between(bottom, top).all()


def test_one_data_sets_errors_are_not_called_expected():
    run = regcli.run("weight-paths", degree=2, qf=2, lambda_=[0.1, 1, 10], title="A typed title")
    axes = run.figures["complexity"].axes[0]
    assert (axes.get_title(), axes.get_ylabel()) == ("Errors on this data set", "Error")


def test_learning_curves_mark_where_the_complex_model_overtakes():
    panels = [{"degree": 1}, {"degree": 4}]
    run = regcli.run("learning-curve", **FEW | {"sigma2": 1, "n": "log:12:300:12"}, panels=panels)
    table, axes = frame(run, "learning-curve"), run.figures["learning-curve"].axes[1]
    simple, complex_ = (rows for _, rows in table.groupby("degree"))
    (bar,) = (line for line in axes.lines if line.get_marker() == "|")
    first_win = complex_.n[complex_.e_out.to_numpy() < simple.e_out.to_numpy()].min()
    assert lines_through(axes, simple.n, simple.e_out)
    assert bar.get_xdata()[0] < first_win <= bar.get_xdata()[1]
