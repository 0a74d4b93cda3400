"""What a style file can and cannot do, and the messages about styles and sizes."""

import sys
import warnings
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

import regcli
from regcli.plots import slide
from regcli.plots.slide import render

MAP = {"degree": [1, 3], "qf": 3, "n": [30, 40], "sigma2": [0.1, 1], "trials": 64, "jobs": 1}


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Return a function that makes a heat map in a style file of the given lines."""
    monkeypatch.chdir(tmp_path)

    def drawn(*lines, **settings):
        Path("mine.mplstyle").write_text("\n".join(lines))
        return regcli.run("heatmap", **MAP | settings, style="mine.mplstyle").figures["heatmap"]

    return drawn


def test_a_style_file_sets_the_type_and_the_colours(draw):
    figure = draw("font.family: serif", "axes.prop_cycle: cycler(color=['00ff00'])", sigma2=0.1)
    assert figure.axes[0].title.get_fontfamily() == ["serif", "DejaVu Sans"]
    assert b"#00ff00" in render(figure, "svg")


@pytest.mark.parametrize(
    "line",
    [
        "font.size: enormous",
        "axes.prop_cycle: cycler(color=[c for c in 'rgb'])",
        "axes.prop_cycle: cycler(color='r,g'.split(','))",
        "axes.prop_cycle: open('marker', 'w')",
        "axes.prop_cycle: cycler(color='rgb') * 1000",
        "# " + "long " * 30_000,
    ],
    ids=lambda line: line[:40],
)
def test_a_bad_value_or_a_python_expression_is_refused(draw, line):
    with pytest.raises(regcli.InputError, match=r"mine\.mplstyle cannot be read"):
        draw(line)
    assert not Path("marker").exists()


def test_a_style_imports_runs_and_writes_nothing(draw, tmp_path, monkeypatch):
    Path("planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    plain = draw()
    figure = draw(
        *("backend: module://planted", "figure.hooks: planted:hook", "path.effects: planted"),
        *("text.usetex: True", r"text.latex.preamble: \input{planted}", "svg.image_inline: False"),
    )
    for format in "png", "svg", "pdf":
        assert render(figure, format) == render(plain, format)
    assert "planted" not in sys.modules
    assert {path.name for path in tmp_path.iterdir()} == {"planted.py", "mine.mplstyle"}


def test_the_savefig_settings_of_a_style_hold(draw):
    lines = "savefig.dpi: 50", "savefig.transparent: True"
    image = Image.open(BytesIO(render(draw(*lines, size="8x6"), "png")))
    assert (image.size, image.getpixel((0, 0))[3]) == ((400, 300), 0)
    padded = draw(*lines, "savefig.bbox: tight", "savefig.pad_inches: 1", size="8x6")
    assert Image.open(BytesIO(render(padded, "png"))).size == pytest.approx((500, 400), abs=25)


@pytest.mark.parametrize(
    "lines",
    [
        ["figure.dpi: 3000"],
        ["savefig.dpi: 3000"],
        ["font.size: 170"],
        ["savefig.bbox: tight", "savefig.pad_inches: 9"],
    ],
)
def test_the_resolution_is_lowered_to_the_limit_on_pixels(draw, monkeypatch, lines):
    monkeypatch.setattr(slide, "MOST_PIXELS", 1e6)
    with pytest.warns(UserWarning, match="1 million pixels"):
        width, height = Image.open(BytesIO(render(draw(*lines), "png"))).size
    assert 0.95e6 < width * height < 1.01e6


def test_a_missing_font_or_an_unknown_key_is_one_line(draw):
    with warnings.catch_warnings(record=True, action="always") as caught:
        render(draw("font.family: No Such Font", "no.such.key: 1"), "png")
    key, font = sorted({str(each.message) for each in caught})
    assert font == "style: Font family 'No Such Font' not found."
    assert "no.such.key" in key and "\n" not in key


def test_a_size_in_pixels_is_told_the_unit():
    with pytest.raises(regcli.InputError, match='"1920x1080" is not a size in inches'):
        regcli.run("heatmap", size="1920x1080")


def test_the_name_of_a_matplotlib_style_is_told_a_file_that_works():
    with pytest.raises(regcli.InputError, match="give its file") as refusal:
        regcli.run("heatmap", style="ggplot")
    file = str(refusal.value).rpartition("file, ")[2]
    assert b"#555555" in render(regcli.run("heatmap", **MAP, style=file).figures["heatmap"], "svg")
