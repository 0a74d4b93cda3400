"""Figures as bytes."""

from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from regcli.plots.theme import look

# No dates, so that the bytes repeat; light compression, which costs a third of the default's time.
SAVING: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 1}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


class Slide(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def render(figure: Figure, format: str) -> bytes:
    """Return the figure as a png, svg or pdf file."""
    file = BytesIO()
    with look():
        figure.savefig(file, format=format, **SAVING[format])
    return file.getvalue()
