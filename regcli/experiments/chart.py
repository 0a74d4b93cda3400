"""What the main figure of a sweep or of `select` shows: any measure against any setting.

The drawing settings `x_axis`, `y_axis` and `by` arrange the rows of the run's main table into plots, and
each plot into series. `regcli.plots` draws the result, and `drawn_table` prints it.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.bases.formulas import value_of
from regcli.config.drawing import Drawing
from regcli.config.errors import InputError, listing, quote, suggest
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.formula import CONSTANTS, names_in, parse
from regcli.config.settings import Config, Panel
from regcli.experiments.columns import (
    all_keys,
    grid_of,
    main_measure,
    scenario_keys,
    strength_keys,
)
from regcli.experiments.curves import Curves
from regcli.experiments.estimates import status_of
from regcli.experiments.simulation import by_panel
from regcli.experiments.sweep import Sweep
from regcli.experiments.wording import described, noun, with_median
from regcli.selection.registry import make_selector
from regcli.tables.table import Ints, Row, Table, Tables, evenly, length, only, row, starts, take, varying
from regcli.tables.words import aligned, number, symbol

NAMED = ("panel", "selector", "learner")  # settings whose values are names, which make bars along an axis
OF_SELECTOR = ("validation_size", "folds")
SELECT_MEASURES = ("e_out", "e_val", "e_val_sd", "regret", "optimism", "balanced_error", "log_loss")
# The endings of the columns that go with a measure.
SUFFIXES = re.compile(r"(_median|_q\d\d|_at_edge|_effective)?(_se)?$")
# How people write the columns whose names are not plain words.
NAMES = {
    "e_in": "E_in",
    "e_out": "E_out",
    "e_val": "E_val",
    "e_aug": "E_aug",
    "e_out_sd": "SD of E_out",
    "e_val_sd": "SD of E_val",
    "bias": "bias²",
    "d_eff": "d_eff",
    "nonzero": "non-zero weights",
    "omega": "Ω(w)",
    "condition": "condition number",
    "vc_bound": "VC bound",
    "vc_bound_effective": "with d_eff (a heuristic)",
    "sqrt": "√",
}
MOST_COLOURS = 7  # curves on one axes: the number of colours that are easily told apart
MOST_BARS = 16
MOST_PLOTS = 6  # of one panel
LEAST_POINTS = 4  # of a grid, for `select` to draw curves along it by default
MOST_PRINTED = 60  # rows of the printed table, or three for each curve if that is more


@dataclass(frozen=True)
class Series:
    """The rows of one curve, in order, or the one row of a bar."""

    panel: Panel
    settings: Row  # those that are the same in all its rows
    rows: Table


@dataclass(frozen=True)
class Plot:
    """Series that are drawn together."""

    x: str  # a setting, a measure or a formula
    along: str  # the setting that changes along a curve, which is x unless x is a measure; empty for bars
    y: tuple[str, ...]
    by: tuple[str, ...]  # the settings that tell the series apart
    place: Row  # the settings that tell it from the other plots of its panel
    tuned: tuple[str, ...]  # the strengths that are at their best at each point
    series: tuple[Series, ...]

    @property
    def panel(self) -> Panel:
        return self.series[0].panel


@dataclass(frozen=True)
class Chart:
    plots: list[Plot]
    total: int  # the number of series in the table, not all of which need be drawn

    @property
    def shown(self) -> int:
        """The number of series that are drawn. One that is repeated in several plots counts once."""
        return len({str((each.panel.title, each.settings)) for plot in self.plots for each in plot.series})


def chart_of(config: Config, tables: Tables, drawing: Drawing) -> Chart:
    """Arrange a run's main table as these drawing settings say."""
    plots: list[Plot] = []
    total = 0
    for part in by_panel(config, tables):
        table = part.tables[config.experiment]
        x = drawing.x_axis or _default_x(config, part.panel, table)
        y = drawing.y_axis or _default_y(config, part.panel, table)
        y = tuple(dict.fromkeys(y + _further_y(part.panel, drawing.show)))
        along = x if x in (*NAMED, *_settings_of(part.panel)) else _default_x(config, part.panel, table)
        own = _arrange(part.panel, _with_formulas(table, (x, *y)), x, along, y, drawing)
        plots, total = plots + own.plots, total + own.total
    return Chart([piece for plot in _merged(plots) for piece in _uncrowded(plot)], total)


def _selects(config: Config) -> bool:
    return EXPERIMENTS[config.experiment].has(Trait.SELECTS)


def _settings_of(panel: Panel) -> tuple[str, ...]:
    """Name the columns that may hold settings. Under a budget, λ is a result."""
    keys = ("selector", *OF_SELECTOR, *all_keys(panel))
    return tuple(key for key in keys if key != "lambda" or panel.lambda_)


def _default_x(config: Config, panel: Panel, table: Table) -> str:
    if not _selects(config):
        return Sweep(config.experiment, panel).along
    sizes = {key: len(_distinct(table[key])) for key in only(table, (*OF_SELECTOR, *scenario_keys(panel)))}
    grids = [key for key, size in sizes.items() if size >= LEAST_POINTS]
    if grids:
        return grids[0] if grids[0] in OF_SELECTOR else max(grids, key=sizes.__getitem__)
    return "panel" if length(table) == 1 < len(config.panels) else "selector"


def _default_y(config: Config, panel: Panel, table: Table) -> tuple[str, ...]:
    measure = main_measure(panel)
    if _selects(config):
        optimism = "optimism" if "optimism" in table else "optimism_median"
        medians = (f"{key}_median" for key in (*strength_keys(panel), panel.model_key))
        chosen = [name for name in medians if np.isfinite(table.get(name, np.nan)).any()]
        return measure, optimism, *chosen[:1]
    if Sweep(config.experiment, panel).along in ("lambda", "budget"):
        return (measure,)
    return measure, *_further_y(panel, ["e_in"])


def _further_y(panel: Panel, shown: Iterable[str]) -> tuple[str, ...]:
    """Return the measures that `show` means by its names."""
    meanings: dict[str, tuple[str, ...]] = {"vc_bound": ("vc_bound", "vc_bound_effective", "e_out-e_in")}
    if panel.statistic == "median":
        meanings["e_in"] = ("e_in_median",)
    return tuple(measure for name in shown for measure in meanings.get(name, (name,)))


def _setting_columns(panel: Panel, table: Table, along: str) -> Table:
    """Return the settings that tell series apart. Each bar is a series, while a curve runs along one."""
    runs_along = "" if along in NAMED else along
    columns = Curves(panel, runs_along).keys(table) | only(table, ["selector", *OF_SELECTOR])
    return {
        key: column for key, column in columns.items() if key in _settings_of(panel) and key != runs_along
    }


def _arrange(panel: Panel, table: Table, x: str, along: str, y: tuple[str, ...], drawing: Drawing) -> Chart:
    """Make one panel's series, give the colours to `by`, and make a plot for each value of other settings."""
    bars, keys = along in NAMED, _setting_columns(panel, table, along)
    by = [key for key in drawing.by if key != along]

    # A command's own figure has a curve for each strength. Any other is at the best one, unless it asks.
    tuned: list[str] = []
    if (drawing.x_axis or drawing.by) and along not in strength_keys(panel):
        tuned = [key for key in varying(only(keys, strength_keys(panel))) if key not in by]
    keys = {key: column for key, column in keys.items() if key not in tuned}

    # Sort the rows into series. Rows that fall on one point of the x axis give way to the best of them.
    points = keys | only(table, [along])
    order = _best_rows(panel, table, points) if x == along or tuned else _sorted(points)
    table, keys = take(table, order), take(keys, order)
    firsts = starts(keys)
    ends, settings = np.append(firsts[1:], length(table)), take(keys, firsts)

    grids = {key: values for key, column in settings.items() if len(values := _distinct(column)) > 1}
    if bars:
        by = [along, *(by or only(grids, OF_SELECTOR))]
    elif not drawing.by and sum(map(is_error, y)) < 3:  # Otherwise the measures need the colours.
        by = _default_by(grids)
    plots = []
    for place in some_combinations({key: values.tolist() for key, values in grids.items() if key not in by}):
        # A series to which a setting does not apply, as folds to the oracle, is in each of its plots.
        # Its cell is NaN, which differs from itself.
        tests = [(settings[key] == value) | (settings[key] != settings[key]) for key, value in place.items()]
        found = np.flatnonzero(np.logical_and.reduce([np.ones(len(firsts), bool), *tests]))
        if len(found) > 2 * MOST_COLOURS:
            found = found[evenly(len(found), MOST_BARS if bars else MOST_COLOURS)]
        series = [Series(panel, row(settings, at), take(table, slice(firsts[at], ends[at]))) for at in found]
        if series:
            plots.append(Plot(x, "" if bars else along, y, tuple(by), place, tuple(tuned), tuple(series)))
    return Chart(plots, len(firsts))


def _default_by(grids: Table) -> list[str]:
    """Give the colours to the selectors or learners, or else to the setting that leaves the fewest plots."""
    few = [key for key, values in grids.items() if len(values) <= MOST_COLOURS]
    ranked = [*only(grids, NAMED), *sorted(few, key=lambda key: -len(grids[key])), *grids]
    return ranked[:1]


def some_combinations(grids: Mapping[str, Any]) -> list[Row]:
    """Return a few evenly chosen combinations of the values of some settings, each of which gets a plot."""
    every = list(product(*grids.values()))
    return [dict(zip(grids, every[index], strict=True)) for index in evenly(len(every), MOST_PLOTS)]


def _merged(plots: list[Plot]) -> list[Plot]:
    """Join the plots of different panels, if it is the panels that are to be compared."""
    merged: dict[str, Plot] = {}
    for index, plot in enumerate(plots):
        key = str((plot.x, plot.y, plot.place) if "panel" in plot.by else index)
        if earlier := merged.get(key):
            tuned = tuple(dict.fromkeys(earlier.tuned + plot.tuned))
            plot = replace(plot, series=earlier.series + plot.series, tuned=tuned)
        merged[key] = plot
    return list(merged.values())


def _uncrowded(plot: Plot) -> list[Plot]:
    """Share more curves than there are colours among several plots."""
    count = math.ceil(len(plot.series) / MOST_COLOURS) if plot.along else 1
    pieces = np.array_split(np.arange(len(plot.series)), count)
    return [replace(plot, series=plot.series[piece[0] : piece[-1] + 1]) for piece in pieces]


def _distinct(column: NDArray[Any]) -> NDArray[Any]:
    """Return the values in a column: names in the order in which they appear, and numbers from the least."""
    if column.dtype.kind in "OU":
        return np.array(list(dict.fromkeys(column.tolist())), object)
    return np.unique(column[~np.isnan(column)])


def _sorted(keys: Table, *tie_breaks: NDArray[Any]) -> Ints:
    """Return the order that sorts rows by these columns. Names keep the order in which they appear."""
    codes = []
    for column in keys.values():
        if column.dtype.kind in "OU":
            places = {name: place for place, name in enumerate(_distinct(column))}
            column = np.array([places[name] for name in column.tolist()])
        codes.append(column)
    return np.lexsort([*codes, *tie_breaks][::-1])


def _best_rows(panel: Panel, table: Table, keys: Table) -> Ints:
    """Return, in sorted order, the row of lowest E_out among those with equal keys.

    Where none of them has a mean, it is the row of lowest median.
    """
    errors = np.where(table["status"] == "ok", table[main_measure(panel)], np.inf)
    order = _sorted(keys, errors, table.get("e_out_median", errors))
    return order[starts(take(keys, order))]


def columns_in(formula: str) -> list[str]:
    return [name for name in names_in(parse(formula, columns=True)) if name not in CONSTANTS]


def is_error(formula: str) -> bool:
    """Say whether a measure, or the first one in a formula, is an error and so shares an axis with E_out."""
    first = next(iter(columns_in(formula)), "")
    return first.startswith(("e_", "bias", "variance", "balanced_error", "sigma2", "deterministic_noise"))


def _with_formulas(table: Table, formulas: Iterable[str]) -> Table:
    """Add the columns of each formula: its value, its standard error, its status, and the same of its median.

    A measure that the table lacks is empty.
    """
    for text in formulas:
        if text in table:
            continue
        names = columns_in(text)
        table = table | {name: np.full(length(table), np.nan) for name in names if name not in table}
        table |= _evaluated(text, text, table, {name: name for name in names})
        estimates = [name for name in names if f"{name}_se" in table]
        # Only the median of a function of one estimate is that function of its median.
        if len(estimates) == 1 and (median := f"{estimates[0]}_median") in table:
            sources = {name: name for name in names} | {estimates[0]: median}
            table |= _evaluated(text, f"{text}_median", table, sources)
    return table


def _evaluated(text: str, name: str, table: Table, sources: dict[str, str]) -> Table:
    """Compute a formula whose variables are in these columns. One estimate passes on its error and status."""
    formula = parse(text, columns=True)
    variables = {variable: table[column].astype(float) for variable, column in sources.items()}
    value = np.broadcast_to(value_of(formula, variables), length(table))
    status = np.where(np.isfinite(value), "ok", "").astype(object)
    se = np.full(len(value), np.nan)
    estimates = {variable: column for variable, column in sources.items() if f"{column}_se" in table}
    if len(estimates) == 1:
        ((variable, column),) = estimates.items()
        # The error is the change that one standard error makes (the delta method). A bound has no error,
        # so a small step shows which way the formula goes.
        own, step = status_of(table, column), table[f"{column}_se"]
        step = np.where(own == "at-least", 0.01 * np.abs(variables[variable]), step)
        with np.errstate(invalid="ignore"):
            change = value_of(formula, variables | {variable: variables[variable] + step}) - value
        status = np.where(own == "ok", status, own)
        status[(own == "at-least") & ~(change > 0)] = "unresolved"  # Only a rising formula keeps a bound.
        se = np.where(status == "ok", np.abs(change), np.nan)
        value = np.where(np.isin(status, ("", "unresolved")), np.nan, value)
    else:
        for column in estimates.values():
            status[status_of(table, column) != "ok"] = ""
        value = np.where(status == "ok", value, np.nan)
    return {name: value, f"{name}_se": se, f"{name}_status": status}


def check(config: Config, tables: Tables | None = None) -> None:
    """Refuse drawing settings that name what the run lacks. Without tables, go by what it will compute."""
    drawing = config.drawing
    if not drawing.chooses_curves:
        return
    grids = list(dict.fromkeys(key for panel in config.panels for key in _varied(config, panel)))
    settings = {*NAMED, *(key for panel in config.panels for key in _settings_of(panel))}
    for key, names in ("x_axis", [drawing.x_axis] if drawing.x_axis in settings else []), ("by", drawing.by):
        for name in names:
            if name not in grids:
                remedy = suggest(name, grids) if grids else "give a setting several values"
                raise InputError(f"{key}: {quote(name)} is not a setting that varies in this run; {remedy}")
    if drawing.x_axis in drawing.by:
        raise InputError(f"by: {drawing.x_axis} is already the x axis; give another setting")

    if tables:
        known = [name for name, column in tables[config.experiment].items() if column.dtype.kind in "iuf"]
    else:
        known = list(dict.fromkeys(name for panel in config.panels for name in _computed(config, panel)))
    formulas = {"x_axis": {drawing.x_axis} - {"", *settings}, "y_axis": drawing.y_axis, "show": drawing.show}
    if "e_in_median" in known:
        formulas["show"] = set(drawing.show) - {"e_in"}
    for key, texts in formulas.items():
        for name in (name for text in texts for name in columns_in(text)):
            if name not in known and (tables or SUFFIXES.sub("", name) not in known):
                offered = [each for each in known if not each.endswith("_se")]
                raise InputError(f"{key}: this run has no column {quote(name)}; {suggest(name, offered)}")


def _varied(config: Config, panel: Panel) -> list[str]:
    """Name the settings that have several values in a panel's rows."""
    keys = ("selector", *OF_SELECTOR, *scenario_keys(panel)) if _selects(config) else all_keys(panel)
    grids = [key for key in keys if np.size(grid_of(panel, key)) > 1]
    return [*grids, "panel"] if len(config.panels) > 1 else grids


def _computed(config: Config, panel: Panel) -> list[str]:
    """Name the numeric columns that a panel's rows will have."""
    keys = all_keys(panel)[1:]
    if _selects(config):
        shares = [f"{learner.replace('-', '_')}_share" for learner in panel.learner]
        return [*SELECT_MEASURES, *keys, *OF_SELECTOR, *shares]
    sweep = Sweep(config.experiment, panel)
    names = [sweep.measure, sweep.e_in, *sweep.further, *keys]
    if panel.task == "classification":
        return [*names, "vc_bound"]
    return [*names, "deterministic_noise"] if sweep.along == "n" else names


def series_name(plot: Plot, series: Series) -> list[str]:
    """Return the words that tell a series from the others of its plot. A panel's title comes first."""
    words = [series.panel.title if "panel" in plot.by else ""]
    keys = [key for key in plot.by if key != "panel"]
    if "selector" in keys:
        own = {key: value for key, value in series.settings.items() if key not in plot.place}
        label = make_selector(own["selector"]).label
        if (folds := own.get("folds", np.nan)) > 0:
            label = f"{folds:.0f}-fold {label}"
        if (size := own.get("validation_size", np.nan)) > 0:
            label = f"{label} ({size:.0f} held out)"
        words.append(label)
        keys = [key for key in keys if key not in ("selector", *OF_SELECTOR)]
    return [*words, described(series.panel, series.settings, keys)]


def in_symbols(formula: str) -> str:
    """Write a measure or a formula of measures in the usual symbols, as in E_out/σ²."""
    spaced = re.sub(r"(?<=[\w)])(?<!\de) ?([-+]) ?", r" \1 ", formula).replace(" - ", " − ")
    medians = re.sub(r"(\w+)_median\b", r"median \1", spaced).replace("*", "·")
    return re.sub(r"\b[a-z]\w*", lambda word: NAMES.get(word[0], symbol(word[0])), medians)


def tuning_note(plot: Plot) -> str:
    return f"each at its best {listing(map(symbol, plot.tuned))}" if plot.tuned else ""


def drawn_table(config: Config, tables: Tables) -> str:
    """Return a paragraph with the numbers of the main figure, if the user has chosen what it draws."""
    if not config.drawing.chooses_curves:
        return ""
    plots = chart_of(config, tables, config.drawing).plots
    most = max(3, MOST_PRINTED // sum(len(plot.series) for plot in plots))
    blocks = []
    for _, alike in groupby(plots, lambda plot: (plot.x, plot.y, plot.tuned)):
        first, *_ = group = list(alike)
        inputs = [*([first.x] if first.along else []), *first.tuned]
        lines = [["", *(_head(first, name) for name in inputs), *map(in_symbols, first.y)]]
        for plot in group:
            title = plot.panel.title if len(config.panels) > 1 and "panel" not in plot.by else ""
            for each in plot.series:
                words = title, described(each.panel, plot.place, plot.place), *series_name(plot, each)
                for count, index in enumerate(evenly(length(each.rows), most)):
                    name = "" if count else ", ".join(filter(None, words))
                    at = [_setting_cell(each.rows, name, index) for name in inputs]
                    lines.append([name, *at, *(with_median(each.rows, name, index) for name in plot.y)])
        blocks.append(aligned(lines))
    longest = max(length(each.rows) for plot in plots for each in plot.series)
    some = f", at {most} of the {longest:,} points of a curve" if longest > most else ""
    return "\n".join([f"The figure draws these values{some}:", *blocks])


def _head(plot: Plot, name: str) -> str:
    if name in plot.tuned:
        return f"best {symbol(name)}"
    return noun(plot.panel, name) if name == plot.along else in_symbols(name)


def _setting_cell(rows: Table, name: str, index: int) -> str:
    value = rows[name][index] if name in rows else np.nan
    return "" if np.isnan(value) else number(value, 4)
