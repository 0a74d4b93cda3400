"""No text overlaps or leaves the canvas, in any style or size, and the drawing options do what they say."""

import pickle
import warnings
from functools import partial
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

import regcli
from regcli.plots import text as fonts
from regcli.plots.slide import render

FEW = {"qf": 4, "sigma2": 0.2, "trials": 64, "jobs": 1}
LONG = "A title that costs $5 or $6, with H2_x^2 and far more words in it than one line could ever hold"
RIVALS = [{"degree": 1, "title": LONG}, {"degree": 4, "learner": "lasso", "lambda": 0.5}]
SWEEP = FEW | {"degree": 5, "lambda_": "0,log:0.1:30:9"}
RUNS = {
    "twolearners": FEW | {"contenders": RIVALS, "title": LONG},
    "heatmap": FEW | {"degree": [1, 4], "n": "8:80:8", "sigma2": "0:3:0.5", "qf": [2, 4]},
    "lambda-sweep": SWEEP | {"sigma2": [0.1, 0.5], "show": "bias,variance,d_eff"},
    "learning-curve": FEW | {"degree": [1, 4], "n": "log:3:200:12"},
    "bias-variance": {"trials": 64, "jobs": 1},
    "weight-paths": {"lambda_": "log:0.03:300:9"},
    "fit": {"file": Path(__file__).parents[2] / "configs/bakery.csv", "degree": "1:2"},
    "select": SWEEP | {"lambda_": [0.1, 1, 10]},
}


def texts_of(figure):
    """Draw a figure, and return each text that was drawn with its box."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found[text] = Text.get_window_extent(text, renderer).padded(-1)
            faces = [get_font(findfont(FontProperties(family=[family]))) for family in text.get_fontfamily()]
            assert all(any(face.get_char_index(ord(c)) for face in faces) for c in text.get_text() if c > "~")

    with patch.object(Text, "draw", record), warnings.catch_warnings(action="error"):
        render(figure, "png")
    return [(text.get_text(), box) for text, box in found.items()]


def faults(figure):
    texts, canvas = texts_of(figure), figure.bbox
    cropped = [text for text, box in texts if not all(canvas.contains(*corner) for corner in box.corners())]
    return cropped + [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]


@pytest.mark.parametrize("experiment", RUNS)
def test_no_text_overlaps_or_leaves_the_canvas_at_full_or_half_size(experiment):
    figures = regcli.run(experiment, **RUNS[experiment]).figures
    for name, figure in figures.items():
        assert not faults(figure), name
    own = figures[experiment]
    own.set_size_inches(own.get_size_inches() / 2)
    assert not faults(own)


def test_the_check_finds_both_kinds_of_fault():
    figure = regcli.run("lambda-sweep", **SWEEP).figures["lambda-sweep"]
    figure.text(0.99, 0.5, "cropped")
    figure.text(0.99, 0.5, "twice")
    assert faults(figure) == ["cropped", "twice", ("cropped", "twice")]


@pytest.mark.parametrize(
    ("style", "size", "paper"), [("paper", "3.4x5", "#ffffff"), ("dark", "13x4", "#16181d")]
)
def test_a_style_and_a_size(style, size, paper):
    figure = regcli.run(
        "lambda-sweep", **RUNS["lambda-sweep"] | {"lambda_": "log:1e-5:10:9"}, style=style, size=size
    ).figures["lambda-sweep"]
    assert not faults(figure)
    assert "x".join(f"{side:g}" for side in figure.get_size_inches()) == size
    assert to_hex(figure.get_facecolor()) == paper


def test_the_colours_of_many_curves_stand_out_from_the_ground():
    for style, ground in ("slide", 1), ("dark", 0.1):
        figure = regcli.run("twolearners", **FEW, degree="0:8", style=style).figures["twolearners"]
        ramp = [to_rgb(line.get_color()) for line in figure.axes[0].lines[2:]]
        assert len(ramp) == 9 and np.abs(np.dot(ramp, [0.2, 0.7, 0.1]) - ground).min() > 0.2  # luminance


def test_a_figure_that_a_user_edits_is_laid_out_again():
    figure = regcli.run("learning-curve", **RUNS["learning-curve"]).figures["learning-curve"]
    render(figure, "png")
    figure.axes[0].set_title(LONG.replace("$", ""), size=26)
    figure.axes[0].set_ylabel("$\\alpha^2$ and a great many further words on the y axis", size=24)
    figure.suptitle("Lecture 11")
    figure.axes[0].tick_params(axis="x", rotation=60)
    figure.axes[0].twinx().set_ylabel("another axis")
    assert not faults(figure)
    assert "Lecture 11" in dict(texts_of(figure))


def test_symbols_are_mathematics_and_users_text_stays_as_typed():
    run = regcli.run("lambda-sweep", **SWEEP, title="E_out in $ and $")
    texts = dict(texts_of(run.figures["lambda-sweep"]))
    assert {r"E_out in \$ and \$", r"Expected $E_\mathrm{out}$"} <= set(texts)
    assert any(r"$H_\mathrm{5}$, $Q_{f}$ = 4" in text for text in texts)


def test_a_user_can_add_axes_and_a_colour_bar():
    figure = regcli.run("lambda-sweep", **SWEEP).figures["lambda-sweep"]
    (own,) = figure.axes
    own.grid(color="red")
    beside = own.get_subplotspec().subgridspec(1, 2)
    own.set_subplotspec(beside[0])
    added = figure.add_subplot(beside[1], title="Added")
    bar = figure.colorbar(added.imshow(np.eye(3)), label="A scale")
    assert not faults(figure)
    assert own.bbox.x1 < added.bbox.x0 < added.bbox.x1 < bar.ax.bbox.x0


@pytest.mark.parametrize("experiment", ["heatmap", "lambda-sweep", "select"])
def test_a_pickled_figure_is_drawn_alike(experiment):
    figure = regcli.run(experiment, **RUNS[experiment]).figures[experiment]
    assert render(pickle.loads(pickle.dumps(figure)), "png") == render(figure, "png")


def test_type_follows_a_size_far_from_the_design():
    run = partial(regcli.run, "lambda-sweep", **SWEEP)
    figures = [run(size=size).figures["lambda-sweep"] for size in ("4x2.5", "9x6", "28.8x18")]
    for figure in figures:
        figure.draw_without_rendering()
    assert [figure.axes[0].title.get_fontsize() for figure in figures] == pytest.approx([8.5, 17, 34])


def test_curves_are_labelled_where_they_run_and_no_label_covers_one():
    figure = regcli.run("lambda-sweep", **SWEEP | {"sigma2": [0.1, 0.4, 0.8]}).figures["lambda-sweep"]
    boxes = {text: box for text, box in texts_of(figure) if text.startswith(("σ² =", "λ*"))}
    assert len(boxes) >= 5 and not figure.legends
    for line in figure.axes[0].lines:
        path = line.get_transform().transform_path(line.get_path())
        assert not any(path.intersects_bbox(box, filled=False) for box in boxes.values())


def test_a_letter_that_the_font_lacks_comes_from_another_or_gives_one_warning(monkeypatch):
    # DejaVu Sans lacks this bracket, which another of matplotlib's fonts has.
    monkeypatch.setattr(fonts, "_installed", lambda: [findfont("DejaVu Sans"), findfont("STIXGeneral")])
    figure = regcli.run("lambda-sweep", **SWEEP, title="\u2997").figures["lambda-sweep"]
    assert not faults(figure)
    assert figure.axes[0].title.get_fontfamily() == ["DejaVu Sans", "STIXGeneral"]
    monkeypatch.setattr(fonts, "_family_with", lambda letter: None)
    with warnings.catch_warnings(record=True, action="always") as caught:
        render(regcli.run("lambda-sweep", **SWEEP, title="価格").figures["lambda-sweep"], "png")
    assert {str(each.message)[:17] for each in caught} == {"no installed font"}


def test_ylim_and_each_panel_through_the_command_line(regcli, tmp_path):
    flags = ["--degree", "1,3", "--n", "20:60:10", "--sigma2", "0,1", "--qf", "2,3", "--trials", 64]
    assert regcli("heatmap", *flags, "--each-panel", "--size", "8x4", "--out", "run").returncode == 0
    assert {path.stem for path in tmp_path.glob("run/*.png")} == {"heatmap", "heatmap-1", "heatmap-2"}
    refused = regcli("plot", "run", "--ylim", "2,1")
    assert refused.returncode == 2
    assert "ylim" in refused.stderr


def test_ylim_applies_to_the_errors_and_a_panel_alone_has_one_axes():
    figures = regcli.run("lambda-sweep", **SWEEP, show="d_eff", ylim=[0.1, 0.9], each_panel=True).figures
    errors, parameters = figures["lambda-sweep"].axes
    assert errors.get_ylim() == (0.1, 0.9)
    assert parameters.get_ylim()[1] > 5
    (alone,) = figures["lambda-sweep-2"].axes
    np.testing.assert_array_equal(alone.lines[0].get_xydata(), parameters.lines[0].get_xydata())
    assert not faults(figures["lambda-sweep-2"])
