"""A still of the web page as it opens: one fit, beside the expected errors."""

from functools import partial

import numpy as np

from regcli.config.settings import Config
from regcli.experiments.chart import Plot, Series
from regcli.experiments.explore import MEASURES, opening
from regcli.experiments.simulation import by_panel
from regcli.plots.chart import Scales, draw_measures
from regcli.plots.curves import draw_data, draw_fit
from regcli.plots.labels import caption
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import GREY, PALETTE, pen
from regcli.tables.table import Tables, matching, take


def figures(config: Config, tables: Tables) -> Painters:
    return {"explore": partial(_figure, config, tables)}


def _figure(config: Config, tables: Tables) -> Slide:
    parts = list(by_panel(config, tables))
    panel, tables = parts[0]
    start = {"learner": tables["explore"]["learner"][0]} | opening([part.tables for part in parts])
    slide = Slide(2)
    one, expected = slide.cells
    first = start | {"trial": 1}
    target, points, fit = (matching(tables[stem], first) for stem in ("target", "points", "fits"))
    terms = tables["terms"]
    curve = np.sum([fit[f"coefficient_{k}"] * terms[f"term_{k}"] for k in range(start["degree"] + 1)], axis=0)
    draw_data(one, target, points)
    one.key["fit"] = draw_fit(one, terms["x"], curve, PALETTE[3])  # a colour that no error has
    one.title, one.zoom, expected.title = "One data set", None, "On average"

    along = "lambda" if len(panel.lambda_) > 1 else "degree"
    rows = matching(tables["explore"], {key: value for key, value in start.items() if key != along})
    series = Series(panel, start, take(rows, rows[along].argsort()))
    plot = Plot(along, along, tuple(MEASURES), by=(), place={}, tuned=(), series=(series,))
    draw_measures(expected, plot, list(MEASURES), [plot], Scales())
    expected.axes.axvline(start[along], **pen(GREY, 0.4))
    slide.note = caption(panel, start, start)
    return slide
