"""The general figure: any measures against any setting, as curves or as bars."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, zip_longest
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D

from regcli.config.settings import Config
from regcli.experiments.chart import Chart, Plot, Series, chart_of, columns_in, is_error, tuning_note
from regcli.experiments.columns import main_measure
from regcli.learners.registry import strengths_of
from regcli.plots.bars import draw_bars
from regcli.plots.curves import (
    COLOURS,
    Curve,
    draw_band,
    draw_curve,
    draw_medians,
    draw_statuses,
    frame,
    frame_errors,
    frame_log,
    in_view,
)
from regcli.plots.labels import (
    axis_label,
    caption,
    joined,
    measure_name,
    measures_label,
    name_of,
    selection_note,
    title_of,
    typed_title,
)
from regcli.plots.layout import Cell
from regcli.plots.placing import between
from regcli.plots.scales import grid_scale
from regcli.plots.slide import Slide
from regcli.plots.text import in_common
from regcli.plots.theme import DASHED, DOTTED, GREY, PALETTE, pen
from regcli.selection.registry import make_selector
from regcli.tables.table import Tables
from regcli.tables.words import listed, number, setting

# Colours tell the series apart, and these the further measures of one series.
DASHES: Sequence[Any] = (DASHED, (0, (6, 1.5, 1, 1.5)), (0, (8, 3)), (0, (2, 3)))
MOST_NOTES = 4  # sentences about medians under the figure
MOST_REPLACED = 0.5  # the share of a curve of E_out that may be medians before they widen the y axis
Annotate = Callable[[Cell, Plot], None]


class Scales(NamedTuple):
    """An axis for which `log_x` or `log_y` is None gets the scale that suits its values."""

    log_x: bool | None = None
    log_y: bool | None = None
    rise: float = 3  # An axis of E_out reaches to this multiple of its lowest values.


def main_figure(config: Config, tables: Tables, annotate: Annotate | None = None) -> Slide:
    """Draw what the run's drawing settings ask for."""
    log = config.drawing.log
    scales = Scales("x" in log, "y" in log) if log else Scales()
    return paint(chart_of(config, tables, config.drawing), scales, annotate)


def paint(chart: Chart, scales: Scales, annotate: Annotate | None = None) -> Slide:
    """Draw each plot, on one axes for each kind of measure. `annotate` adds to the axes that show E_out."""
    plots = chart.plots
    slide, groups = _slide_for(plots)
    hidden: dict[str, list[str]] = {}
    for plot, cells in zip(plots, groups, strict=True):
        for cell, measures in zip_longest(cells, _by_axis(plot)):
            if not measures:
                cell.axes.set_axis_off()
            elif plot.along:
                draw_measures(cell, plot, measures, plots, scales)
                if annotate and main_measure(plot.panel) in measures:
                    annotate(cell, plot)
                for place, median in _hidden_medians(cell, plot, measures[0]):
                    hidden.setdefault(place, []).append(median)
            else:
                draw_bars(cell, plot, measures[0], named=cell is cells[0], log=bool(scales.log_y))
        first, *others = cells
        for cell in others:
            cell.zoom = None
        title, subtitle = _heading(plot)
        if others and len(plots) == 1 and typed_title(plot.panel):
            slide.title, slide.note = title, subtitle
        elif first.title:  # Bars are headed by their measure.
            first.subtitle = joined(title, subtitle)
        else:
            first.title, first.subtitle = title, subtitle
    notes = [f"{place} is {listed(medians)}." for place, medians in hidden.items()]
    drawn = selection_note(chart.shown, chart.total, "curves" if plots[0].along else "bars")
    slide.note = joined(slide.note, joined(drawn, *notes[:MOST_NOTES], by=" "), by=". ")
    slide.share_subtitles(slide.cells)
    return slide


def _slide_for(plots: list[Plot]) -> tuple[Slide, list[list[Cell]]]:
    """Return a slide and each plot's cells, which are a column if that makes the slide wide, or a row."""
    depth = max(len(_by_axis(plot)) for plot in plots)
    bars = max(0 if plot.along else len(plot.series) for plot in plots)
    count, in_columns = depth * len(plots), len(plots) >= depth and not bars
    if bars:
        slide = Slide(count, depth if depth > 1 else 0, (5.2 if depth > 2 else 7, max(4.6, 2.2 + 0.5 * bars)))
    elif depth == 1 or len(plots) == 1:
        slide = Slide(count)
    else:
        slide = Slide(count, max(len(plots), depth))
    cells = np.array(slide.cells)
    return slide, (cells.reshape(depth, -1).T if in_columns else cells.reshape(-1, depth)).tolist()


def _by_axis(plot: Plot) -> list[list[str]]:
    """Group the measures that can share an axis: errors, and the VC bounds with the gap that they bound."""
    groups: dict[str, list[str]] = {}
    for measure in plot.y:
        unit = next(iter(columns_in(measure)), "")
        if not plot.along:
            unit = measure
        elif "vc_bound" in plot.y and measure in ("vc_bound_effective", "e_out-e_in"):
            unit = "vc_bound"
        elif is_error(measure):
            unit = "error"
        groups.setdefault(unit, []).append(measure)
    return list(groups.values())


def _heading(plot: Plot) -> tuple[str, str]:
    """Return a plot's title, and a subtitle of the settings that all its series share."""
    title = "" if "panel" in plot.by else title_of(plot.panel)
    own = caption(plot.panel, plot.place, plot.place, options=False)
    shared = in_common([_fixed(plot, each) for each in plot.series])
    if own and not typed_title(plot.panel):  # An automatic title only lists more fixed settings.
        return own, joined(title, *shared, tuning_note(plot))
    return joined(title, own, by=": "), joined(*shared, tuning_note(plot))


def _fixed(plot: Plot, series: Series) -> str:
    """List the settings of a series that neither its name nor its plot's title gives."""
    panel, settings = series.panel, series.settings
    sizes = panel.values(panel.model_key)
    if len(sizes) == 1 and panel.model_key not in settings:  # as in the table of `select`
        settings = {panel.model_key: sizes[0]} | settings
    return caption(panel, settings, (key for key in settings if key not in (*plot.by, *plot.place)))


def _hidden_medians(cell: Cell, plot: Plot, measure: str) -> Iterator[tuple[str, str]]:
    """Give in words the place and value of the first median, of each curve whose medians are out of view."""
    for series in plot.series:
        curve = Curve.of(series.rows, plot.x, measure)
        medians, x = curve.filled.value[curve.replaced], curve.x[curve.replaced]
        if len(medians) and np.isfinite(x[0]) and not in_view(cell, medians).any():
            name = name_of(plot, series) or _heading(plot)[0]
            place = f"At {setting(plot.x, x[0])}, the median {measure_name(measure)}"
            yield place, joined(number(medians[0]), name, by=" for ")


def _curve(plot: Plot, series: Series, measure: str) -> Curve:
    """Under `method: plain`, E_out is drawn as its sample average, with a band only where it is ok."""
    curve = Curve.of(series.rows, plot.x, measure)
    if _is_averaged(series, measure):
        return Curve.of(series.rows, plot.x, "e_out_average")._replace(se=curve.se)
    return curve


def _is_averaged(series: Series, measure: str) -> bool:
    return measure == "e_out" and bool(np.isfinite(series.rows.get("e_out_average", np.nan)).any())


def _scale_x(cell: Cell, plot: Plot, log: bool | None) -> None:
    x = np.concatenate([each.rows[plot.x] for each in plot.series])
    is_grid = plot.x == plot.along
    grid_scale(cell.axes, x, log if is_grid else bool(log))
    cell.xlabel = axis_label(plot.panel, plot.x) if is_grid else measures_label(plot.panel, [plot.x])


def _scale_y(cell: Cell, plot: Plot, measures: list[str], every: list[Plot], scales: Scales) -> None:
    """Choose the scale and range of the y axis, which similar plots among `every` one share."""
    panel, main, log = plot.panel, main_measure(plot.panel), scales.log_y
    cell.ylabel = measures_label(panel, measures)
    if any(_is_averaged(plot.series[0], measure) for measure in measures):
        cell.ylabel = "Sample average of " + (measure_name(main) if len(measures) == 1 else "the error")

    curves = [curve for measure in measures for curve in _framed(plot, measure)]
    strength = strengths_of(panel).get(measures[0].removesuffix("_median"))
    spans_decades = measures[0] in ("vc_bound", "omega", "condition") or (strength and strength.log)
    if log or (spans_decades and log is None):
        # Three decades above the middle of the highest curve, and six below, hold all that can be read.
        peers = [curve for other in every for measure in measures for curve in _framed(other, measure)]
        known = [curve.ok for curve in peers if curve.lowest < np.inf]
        middle = max(map(np.nanmedian, known), default=1)
        frame_log(cell, peers, 1e3 * middle, 1e-6 * middle)
    elif main in measures and plot.along not in ("sigma2", panel.target_key):
        # E_out has a lowest point that must be legible, while its ends may rise without limit.
        peers = [
            curve
            for other in every
            if _comparable(plot, other)
            for curve in _framed(other, main, MOST_REPLACED)
        ]
        if "balanced_error" in measures:
            peers += _framed(plot, "balanced_error")
        others = [curve for measure in measures for curve in _framed(plot, measure, MOST_REPLACED)]
        frame_errors(cell, peers, others, scales.rise, may_be_log=log is None)
    else:
        frame(cell, curves, may_be_log=log is None)


def _framed(plot: Plot, measure: str, share: float = 0) -> list[Curve]:
    """Return what the y axis should hold of a measure. Choosing by E_in may be too far off to fit in.

    Medians count where they stand in for more than this share of a curve.
    """
    if measure not in plot.y:
        return []
    series = [each for each in plot.series if not _is_naive(each)] or plot.series
    quartiles = _quartiles(series[0], measure)
    curves = [_curve(plot, each, name) for each in series for name in quartiles or [measure]]
    return [curve.filled if curve.replaced.mean() > share else curve for curve in curves]


def _is_naive(series: Series) -> bool:
    """Say whether a series is the choice by E_in, which is there only to show how badly that does."""
    name = series.settings.get("selector")
    return bool(name and make_selector(name).yardstick and not make_selector(name).sees_target)


def _quartiles(series: Series, measure: str) -> list[str]:
    """Name the columns of quartiles that go with the median of a selector's choices."""
    names = [measure.replace("_median", end) for end in ("_q25", "_q75")]
    return names if measure.endswith("_median") and names[0] in series.rows else []


def _comparable(plot: Plot, other: Plot) -> bool:
    """Say whether two plots' errors are near enough in size to share the range of their axes."""
    main = main_measure(plot.panel)
    floors = [max((curve.lowest for curve in _framed(each, main)), default=np.inf) for each in (plot, other)]
    return other is plot or (plot.panel.task == other.panel.task and max(floors) < 3 * min(floors))


def series_colours(plot: Plot) -> Sequence[str]:
    return PALETTE[: len(plot.series)] if len(plot.series) > 1 else [COLOURS["e_out"]]


def _measure_colours(measures: list[str]) -> list[str]:
    """Give each measure the colour that it has in all figures, or else one that is free."""
    chosen: list[str] = []
    for measure in measures:
        usual = COLOURS.get(next(iter(columns_in(measure)), ""))
        taken = {*chosen, *map(COLOURS.get, measures)}
        free = next((colour for colour in PALETTE if colour not in taken), GREY)
        chosen.append(usual if usual and usual not in chosen else free)
    return chosen


def draw_measures(cell: Cell, plot: Plot, measures: list[str], every: list[Plot], scales: Scales) -> None:
    """Fill one axes with some measures of a plot, which is among `every` one of the figure.

    Each series gets a colour and each measure a dash or, with one series, each measure gets a colour.
    """
    _scale_x(cell, plot, scales.log_x)
    _scale_y(cell, plot, measures, every, scales)
    at = 0.65 if plot.along == "n" else 0.88  # Learning curves end close together.
    if len(plot.series) > 1:
        _draw_by_series(cell, plot, measures, at, [other for other in every if len(other.series) == 1])
    else:
        _draw_by_measure(cell, plot, measures, at)
    bottom, top = cell.axes.get_ylim()
    if not cell.axes.lines and not cell.notes:
        cell.note("does not apply", between(cell.axes, *cell.axes.get_xlim(), 0.5))
    elif bottom < 0 < top and any((each.rows[measures[0]] < 0).any() for each in plot.series):
        cell.axes.axhline(0, **pen(GREY, 0.3))


def _draw_by_series(cell: Cell, plot: Plot, measures: list[str], at: float, singles: list[Plot]) -> None:
    """Draw a further measure's curve only once, and not at all if a plot of a single series has it.

    Series may have such a curve in common, as holdouts with and without a refit have E_val.
    """
    first, *further = measures
    for series, colour in zip(plot.series, PALETTE, strict=False):
        if line := _draw_measure(cell, plot, series, first, colour):
            cell.name(line, name_of(plot, series), at)
    draw_statuses(cell, [Curve.of(each.rows, plot.x, first) for each in plot.series], series_colours(plot))
    if further:
        cell.explain(measure_name(first), pen(GREY))
    for measure, dash in zip(further, cycle(DASHES)):
        drawn = {other.series[0].rows[measure].tobytes() for other in singles if measure in other.y}
        for series, colour in zip(plot.series, PALETTE, strict=False):
            if (values := series.rows[measure].tobytes()) not in drawn:
                drawn.add(values)
                _draw_measure(cell, plot, series, measure, colour, dash, 0.65)
        cell.explain(measure_name(measure), pen(GREY, 0.65, dash))


def _draw_by_measure(cell: Cell, plot: Plot, measures: list[str], at: float) -> None:
    (series,) = plot.series
    main = main_measure(plot.panel)
    first = Curve.of(series.rows, plot.x, main if main in measures else measures[0])
    draw_statuses(cell, [first], [GREY])
    for measure, colour in zip(measures, _measure_colours(measures), strict=True):
        dash: Any = "-"
        width, place = 1.0, at
        if measure in series.settings:  # a level, such as σ²
            dash, width, place = DOTTED, 0.55, 0.35
        elif measure == "e_val":  # It often runs on top of E_out.
            dash = DASHED
        line = _draw_measure(cell, plot, series, measure, colour, dash, width)
        if line and len(measures) > 1:
            cell.name(line, measure_name(measure), place)
        if measure != "e_in":
            # A further measure is marked only where the main one's marks do not already explain its gap.
            curve = Curve.of(series.rows, plot.x, measure)
            own = np.where(first.status == "ok", curve.status, "")
            draw_statuses(cell, [curve._replace(status=own)], [colour], measure_name(measure))


def _draw_measure(
    cell: Cell, plot: Plot, series: Series, measure: str, colour: str, dash: Any = "-", width: float = 1
) -> Line2D | None:
    """Draw one curve with its band and its medians, unless the measure does not apply to the series."""
    curve = _curve(plot, series, measure)
    if (curve.status == "").all():
        return None
    line = draw_curve(cell, curve, colour, dash, width)
    draw_medians(cell, curve, colour, measure_name(measure))
    if quartiles := _quartiles(series, measure):
        low, high = (series.rows[name] for name in quartiles)
        draw_band(cell, curve.x, low, high, colour, 0.15)
    return line
