"""A still of the web page as it opens: one fit, beside the expected errors."""

from functools import partial

import numpy as np

from regcli.config.settings import Config
from regcli.experiments.explore import MEASURES, opening
from regcli.experiments.simulation import by_panel
from regcli.experiments.wording import HEADINGS
from regcli.plots.curves import COLOURS, Curve, draw_curve, draw_data, draw_fit, draw_statuses, frame_errors
from regcli.plots.labels import axis_label, caption, error_label
from regcli.plots.scales import grid_scale
from regcli.plots.slide import Painters, Slide
from regcli.plots.text import maths
from regcli.plots.theme import DASHED, GREY, PALETTE, pen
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
    curves = {name: Curve.of(take(rows, rows[along].argsort()), along, name) for name in MEASURES}
    grid_scale(expected.axes, curves["e_out"].x)
    frame_errors(expected, [curves["e_out"]], list(curves.values()))
    for name, each in curves.items():
        line = draw_curve(expected, each, COLOURS[name], "-" if name in ("e_in", "e_out") else DASHED)
        expected.name(line, maths(HEADINGS[name]))
    draw_statuses(expected, [curves["e_out"]], [COLOURS["e_out"]])
    expected.axes.axvline(start[along], **pen(GREY, 0.4))
    expected.xlabel, expected.ylabel = axis_label(panel, along), error_label(panel)
    slide.note = caption(panel, start, start)
    return slide
