"""The look that every figure shares."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.colors import to_hex

INK = "#1a1a1a"
GREY = "#666666"
PALE = "#d9d9d9"
# Okabe and Ito's colours, which colour-blind readers can tell apart, without their yellow.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DIVERGING = "RdBu_r"

E_IN = "Eᵢₙ"
E_OUT = "Eₒᵤₜ"

STYLE: dict[Any, Any] = {
    # Text is drawn as typed, dollar signs and all. Log axes take their labels from `scales.py`.
    "text.parse_math": False,
    "font.family": "DejaVu Sans",
    "font.size": 12,
    "text.hinting": "no_hinting",
    "text.color": INK,
    "figure.dpi": 120,
    "axes.labelsize": 13,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
    "lines.linewidth": 2,
    "legend.fontsize": 11,
    "legend.frameon": False,
    "hatch.linewidth": 0.8,
    "pdf.fonttype": 42,
    "svg.hashsalt": "regcli",
}


def look() -> AbstractContextManager[None]:
    """Put matplotlib's own defaults and the style in the place of whatever a matplotlibrc has set."""
    defaults: dict[Any, Any] = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    return matplotlib.rc_context(defaults | STYLE)


def colours(count: int) -> list[str]:
    """Return distinct colours for a few curves, and an ordered ramp for many."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    ramp = matplotlib.colormaps["viridis"]
    return [to_hex(ramp(0.9 * index / (count - 1))) for index in range(count)]
