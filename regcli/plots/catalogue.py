"""The figures of a run, with its drawing options applied."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from matplotlib.figure import Figure

from regcli.config.experiments import EXPERIMENTS
from regcli.config.settings import Config
from regcli.plots.slide import Painter, Slide
from regcli.plots.theme import settings_of, styled
from regcli.tables.table import Tables


def figures(config: Config, tables: Tables) -> dict[str, Callable[[], Figure]]:
    """Return a way to draw each figure, by file stem; the first is the command's own."""
    module = import_module(f"regcli.plots.{EXPERIMENTS[config.experiment].module}")
    drawing, style = config.drawing, settings_of(config.drawing.style)

    def draw(paint: Painter, main: bool, only_cell: int | None = None) -> Slide:
        with styled(style):
            slide = paint()
            if only_cell is not None:
                slide.keep(only_cell)
            slide.finish(style, drawing.size, drawing.ylim if main or slide.zooms else None)
        return slide

    with styled(style):
        painters = module.figures(config, tables)
    found: dict[str, Callable[[], Figure]] = {}
    for place, (stem, paint) in enumerate(painters.items()):
        found[stem] = whole = partial(draw, paint, place == 0)
        if drawing.each_panel and len(cells := whole().cells) > 1:
            shown = (index for index, cell in enumerate(cells) if cell.axes.axison)
            found |= {f"{stem}-{number}": partial(whole, index) for number, index in enumerate(shown, 1)}
    return found
