"""For each value of a grid: one data set with its fit and, below it, many fits with their average."""

from functools import partial

import numpy as np
from matplotlib.collections import LineCollection

from regcli.config.drawing import Drawing
from regcli.config.settings import Config
from regcli.experiments.chart import LEAST_POINTS, Chart, chart_of
from regcli.experiments.columns import all_keys, scenario_keys
from regcli.experiments.estimates import lowest, status_of
from regcli.experiments.simulation import PanelTables, by_panel
from regcli.experiments.wording import stated
from regcli.montecarlo.query import Z95
from regcli.plots.chart import Scales, paint
from regcli.plots.curves import Curve, draw_band, draw_data, draw_fit
from regcli.plots.labels import caption, joined, selection_note, title_of, typed_title, words
from regcli.plots.layout import Cell
from regcli.plots.scales import tamed
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import E_OUT, PALETTE, marks, pen
from regcli.tables.table import Row, Table, Tables, evenly, length, matching, only, row, starts, varying
from regcli.tables.words import number

MOST_COLUMNS = 6
WIDTHS = {1: 6.2, 2: 6.2, 3: 4.7}  # of a column in inches, by their number; more are narrower
NEAR_BEST = 1.03  # A model whose E_out is within this factor of the best is about right too.
TINY = 0.0001  # An imprecise estimate below this is given as a bound, which is shorter.
OTHERS = "fits to other data sets"
ONE_TARGET = "The pictures show one target, and the numbers average over targets."


def figures(config: Config, tables: Tables) -> Painters:
    found: Painters = {"bias-variance": partial(_figure, config, tables)}
    chart = chart_of(config, tables, Drawing(y_axis=("e_out", "bias", "variance")))
    plots = [plot for plot in chart.plots if length(plot.series[0].rows) >= LEAST_POINTS]
    if plots:
        found["trade-off"] = partial(paint, Chart(plots, chart.total), Scales(rise=5))
    return found


def _figure(config: Config, tables: Tables) -> Slide:
    found = []
    for part in by_panel(config, tables):
        keys = only(part.tables["average-fit"], all_keys(part.panel))
        found += [(part, row(keys, first), varying(keys)) for first in starts(keys)]
    shown = [found[index] for index in evenly(len(found), MOST_COLUMNS)]
    slide = Slide(2 * len(shown), len(shown), (WIDTHS.get(len(shown), 3.5), 4.3))
    slide.note = selection_note(len(shown), length(tables["bias-variance"]), "fits")
    if any(panel.target in ("legendre", "random") for panel in config.panels):
        slide.note = joined(slide.note, ONE_TARGET, by=" ")
    for index, (part, keys, apart) in enumerate(shown):
        one, many = slide.cells[index :: len(shown)]
        title = title_of(part.panel)
        fixed = caption(part.panel, keys, (key for key in keys if key not in apart))
        own, judged = words(part.panel, keys, apart), _judgement(part, keys, apart)
        if len(config.panels) > 1 or not apart:
            one.title, one.subtitle = joined(title, own, judged, by=": "), fixed
        else:
            slide.title = typed_title(part.panel)
            one.title, one.subtitle = (
                joined(own, judged, by=": "),
                joined(fixed, "" if slide.title else title),
            )
        _draw_column(one, many, part, keys)
        if index:
            one.ylabel = many.ylabel = ""
        many.alone = partial(setattr, many, "title", f"{one.title}\n{many.title}")
    slide.share_subtitles(slide.cells[: len(shown)], letters=0)
    # Fits are compared by eye, so those of one target share their axes.
    if len({matching(part.tables["average-fit"], keys)["target"].tobytes() for part, keys, _ in shown}) == 1:
        slide.share_y()
    return slide


def _judgement(part: PanelTables, keys: Row, apart: list[str]) -> str:
    """Judge a model against the one that is clearly best, if only the model's size or strength varies."""
    table = part.tables["bias-variance"]
    best, own = lowest(table, "e_out"), matching(table, keys)
    if len(best) > 1 or len(apart) != 1 or apart[0] in ("learner", *scenario_keys(part.panel)):
        return ""
    if own["status"][0] == "ok" and own["e_out"][0] <= NEAR_BEST * table["e_out"][best[0]]:
        return "about right" if 0 < best[0] < length(table) - 1 else ""
    return "too simple" if own["e_in"][0] > table["e_in"][best[0]] else "too complex"


def _draw_column(one: Cell, many: Cell, part: PanelTables, keys: Row) -> None:
    average, errors = (matching(part.tables[stem], keys) for stem in ("average-fit", "bias-variance"))
    points = matching(part.tables["points"], keys) if "points" in part.tables else None
    x, mean, sd, by_input = average["x"], average["fit_average"], average["fit_sd"], points is None
    fits = matching(part.tables["fits"], keys)["fit"].reshape(-1, len(x))
    shown = matching(part.tables["fits"], keys | {"trial": average["trial"][0]})["fit"]
    for cell in one, many:
        draw_data(cell, average | {"fit": shown}, points, dots=cell is one)
    one.key["one fit"], one.xlabel = draw_fit(one, x, shown, PALETTE[0], by_input), ""
    room = np.nan_to_num(min(np.median(sd), np.ptp(many.axes.get_ylim()) / 4))
    many.axes.set_ylim(*np.add(many.axes.get_ylim(), (-room, room)))
    lines = np.stack(np.broadcast_arrays(x, tamed(many.axes, fits)), axis=-1)
    if by_input:
        many.plot(
            lines[..., 0].ravel(), lines[..., 1].ravel(), marks(PALETTE[0], size=0.4, alpha=0.45), OTHERS
        )
    else:
        thin = LineCollection([*lines], **pen(PALETTE[0], 0.3, alpha=0.45))
        many.key[OTHERS] = many.axes.add_collection(thin, autolim=False)
    # The fits of a model without a known variance have no spread to draw, and perhaps no average.
    has_spread = status_of(errors, "variance")[0] in ("ok", "")
    if has_spread or _is_precise(errors, "bias"):
        many.key["average fit"] = draw_fit(many, x, mean, PALETTE[1], by_input)
    if by_input:  # Each input has a level band of its own.
        x, mean, sd = np.add.outer(x, [-0.5, 0.5]).ravel(), mean.repeat(2), sd.repeat(2)
    if has_spread:
        many.key["± 1 standard deviation"] = draw_band(many, x, mean - sd, mean + sd, PALETTE[1], 0.22)

    bias, e_out = f"bias² {_rounded(errors, 'bias')}", f"{E_OUT} {_rounded(errors, 'e_out')}"
    if Curve.of(errors, "n", "e_out").replaced[0]:
        many.title = f"mean {e_out}\nmedian {_rounded(errors, 'e_out_median')}"
        many.subtitle = bias if _is_precise(errors, "bias") else ""
    else:
        many.title, many.subtitle = f"{bias}\nvariance {_rounded(errors, 'variance')}", e_out


def _is_precise(table: Table, measure: str) -> bool:
    """Say whether an estimate's standard error is at most a few per cent of it."""
    return bool(table[f"{measure}_se"][0] < 0.05 * table[measure][0])


def _rounded(table: Table, measure: str) -> str:
    """Round a precise estimate, and give any other with its error, unless it is tiny."""
    value, se = table[measure][0], table[f"{measure}_se"][0]
    if _is_precise(table, measure):
        return number(value, 2 if value < 1 else 3)
    return f"< {TINY}" if 0 < value + Z95 * se < TINY else stated(table, measure)
