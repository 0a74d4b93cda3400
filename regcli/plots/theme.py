"""The styles: type, line widths and colours, as matplotlib settings."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.rcsetup import cycler

from regcli.config.errors import InputError
from regcli.plots.text import maths

Look = dict[str, Any]  # matplotlib's keywords for a line
# Colours are places in the style's cycle, so that every figure follows whichever style is in force.
PALETTE = ("C0", "C1", "C2", "C3", "C4", "C5", "C6")
INK, GREY, PALE, BACKGROUND = "C7", "C8", "C9", "C10"
DIVERGING = "RdBu_r"
DASHED, DOTTED = (0, (3.5, 1.8)), (0, (1, 1.3))

E_IN, E_OUT = maths("E_in"), maths("E_out")

# Lengths in the drawing code are for type of this size, in points, and follow the style's own.
TYPE = 17

# The palette of Okabe and Ito (2008), "Color Universal Design", with violet for their yellow.
ON_WHITE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a"]
ON_BLACK = ["#56b4e9", "#ff8f40", "#2fd0a0", "#f09cca", "#f0e442", "#8f9dff", "#c9a7f0"]
SLIDE: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=ON_WHITE),
    "font.family": ["DejaVu Sans"],
    "font.size": TYPE,
    "text.hinting": "no_hinting",
    "text.color": "#1a1a1a",
    "figure.dpi": 110,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "lines.linewidth": 2.8,
    "lines.markersize": 8,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "hatch.linewidth": 0.8,
    "pdf.fonttype": 42,
    "svg.hashsalt": "regcli",
}
STYLES: dict[str, dict[str, Any]] = {
    "slide": {},
    "paper": {
        "font.family": ["STIXGeneral", "DejaVu Serif"],
        "mathtext.fontset": "stix",
        "font.size": 9.5,
        "figure.dpi": 300,
        "lines.linewidth": 1.3,
        "lines.markersize": 4.2,
        "hatch.linewidth": 0.4,
        **dict.fromkeys(["axes.linewidth", "xtick.major.width", "ytick.major.width"], 0.5),
        **dict.fromkeys(["xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"], 2.5),
    },
    "dark": {
        "axes.prop_cycle": cycler(color=ON_BLACK),
        "axes.edgecolor": "#a0a0a0",
        **dict.fromkeys(["figure.facecolor", "axes.facecolor"], "#16181d"),
        **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], "#f0f0f0"),
    },
}
# A style file sets only these groups of settings. The others choose a backend, name programs to run or
# modules to import, or belong to windows and formats that regcli does not use.
LOOKS = (
    *("axes", "contour", "figure", "font", "grid", "hatch", "image", "legend", "lines", "markers"),
    *("mathtext", "patch", "path", "pdf", "savefig", "scatter", "svg", "text"),
    *("xaxis", "xtick", "yaxis", "ytick"),
)
# What no style may change, even within those groups.
FIXED = {
    "text.parse_math": False,  # Users' text is drawn as typed.
    "text.usetex": False,  # It would run LaTeX, on a preamble of the style's own.
    "figure.hooks": [],  # They name modules to import.
    "svg.image_inline": True,  # Images would be written as further files.
    "path.effects": [],  # They are Python objects, which a file cannot give.
    "axes.titley": 1.0,  # `layout.py` places the titles.
    "axes.titlelocation": "center",
}
MOST_BYTES = 100_000  # of a style file; matplotlib's template of every setting has 45,000


def settings_of(style: str) -> dict[Any, Any]:
    """Return all of matplotlib's settings for a style's name or file; no matplotlibrc has a say."""
    own = STYLES[style] if style in STYLES else _read(style)
    settings: dict[Any, Any] = dict(matplotlib.rcParamsDefault) | SLIDE | own | FIXED
    del settings["backend"]
    if settings["savefig.dpi"] != "figure":
        # The limit on pixels is applied to the figure's own resolution.
        settings["figure.dpi"], settings["savefig.dpi"] = settings["savefig.dpi"], "figure"
    # Tick labels are made late, and their raised digits are missing from many fonts.
    settings["font.family"] = list(dict.fromkeys([*settings["font.family"], "DejaVu Sans"]))
    palette = settings["axes.prop_cycle"].by_key().get("color") or [settings["text.color"]]
    ink, paper = (np.array(to_rgb(settings[key])) for key in ("text.color", "axes.facecolor"))
    if settings["axes.facecolor"] == "none":
        paper = 1 - ink
    greys = [to_hex(tuple(paper + share * (ink - paper))) for share in (1, 0.68, 0.17, 0)]
    settings["axes.prop_cycle"] = cycler(color=[*(palette * len(PALETTE))[: len(PALETTE)], *greys])
    return settings


class _AsWarnings(logging.Handler):
    """matplotlib logs a missing font for every text that uses it. A warning is shown only once."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().strip().partition("\n")[0].removeprefix("findfont: ")
        warnings.warn(f"style: {message}", stacklevel=1)


@contextmanager
def styled(settings: dict[Any, Any]) -> Iterator[None]:
    """Put settings in force, and report what matplotlib finds wrong with them as warnings."""
    # matplotlib checks each setting that it is given, which is slow, so it gets only the changes.
    changes = {key: value for key, value in settings.items() if matplotlib.rcParams[key] != value}
    logger = logging.getLogger("matplotlib")
    logger.addHandler(handler := _AsWarnings(logging.WARNING))
    try:
        with matplotlib.rc_context(changes):
            yield
    finally:
        logger.removeHandler(handler)


def _read(name: str) -> dict[Any, Any]:
    """Read a style file. Since version 3.11, matplotlib parses `axes.prop_cycle` without evaluating it."""
    path = Path(name)
    try:
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is not a file of at most {MOST_BYTES:,} bytes")
        # A short line could otherwise ask for a billion colours.
        if re.search(r"(?m)^\s*axes\.prop_cycle.*\*", path.read_text(encoding="utf-8")):
            raise ValueError("axes.prop_cycle has a *; list the colours instead")
        with styled({}):
            found = matplotlib.rc_params_from_file(path, fail_on_error=True, use_default_template=False)
    except (OSError, ValueError) as error:
        raise InputError(f"style: {name} cannot be read as a matplotlib style: {error}") from None
    return {key: found[key] for key in found if key.partition(".")[0] in LOOKS}


def thick(share: float) -> float:
    """Return a line width in points, as a share of the style's own."""
    return float(share * matplotlib.rcParams["lines.linewidth"])


def dot(share: float) -> float:
    """Return a marker size in points, as a share of the style's own."""
    return float(share * matplotlib.rcParams["lines.markersize"])


def pen(colour: str, width: float = 1, dashes: Any = "-", **look: Any) -> Look:
    """Return the look of a line."""
    return {"color": colour, "linewidth": thick(width), "linestyle": dashes} | look


def marks(colour: str, marker: str = "o", size: float = 1, **look: Any) -> Look:
    """Return the look of markers that no line joins."""
    return {"color": colour, "marker": marker, "markersize": dot(size), "linestyle": ""} | look


def colours(count: int) -> list[str]:
    """Return distinct colours for a few curves, and an ordered ramp for many."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    # The ramp stops short of the end that would vanish against the background.
    first, last = (0, 0.85) if sum(to_rgb(BACKGROUND)) > 1.5 else (0.3, 1)
    return [to_hex(colour) for colour in matplotlib.colormaps["viridis"](np.linspace(first, last, count))]
