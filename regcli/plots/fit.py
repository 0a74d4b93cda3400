"""The figures of a fit: the validation curve, the learning curve and the weights."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from regcli.config.fit import FitSettings
from regcli.config.settings import Config
from regcli.fitting.scores import MEASURES
from regcli.learners.penalised import BUDGET
from regcli.learners.registry import STRENGTHS
from regcli.plots.fit_data import data_figures, described, shortened, strength_columns
from regcli.plots.layout import Cell
from regcli.plots.placing import around
from regcli.plots.scales import grid_scale, log_scale
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import DASHED, DOTTED, GREY, INK, PALE, PALETTE, dot, marks, pen
from regcli.tables.table import Bools, Floats, Table, Tables, take
from regcli.tables.words import distinct, number, symbol

SERIES = {"in": ("training", PALETTE[0]), "val": ("held out", PALETTE[1]), "test": ("test", PALETTE[2])}
NAMED_PATHS, MOST_BARS = 6, 10


def figures(config: Config, tables: Tables) -> Painters:
    settings, fits = config.fit, tables["fit"]
    assert settings is not None
    # Format 1 has no diagnosis, and says only in its settings what the loss was.
    logistic = tables["columns"]["kind"][0] == "classes" and settings.loss != "squared"
    logistic &= "diagnosis" not in tables or "calibration" in tables or "roc" not in tables
    rate = next((key for key in ("error_rate", "balanced_error") if f"{key}_in" in fits), "e")
    by_rate = settings.score == "error-rate" or not (logistic or settings.loss)
    prefix = rate if by_rate else "e"
    loss = MEASURES["log-loss" if logistic else "squared"]
    measure = loss if prefix == "e" else prefix.replace("_", " ").capitalize()
    painters: Painters = {"fit": partial(_validation, tables, prefix, measure)}
    if len(tables["learning-curve"]["n"]):
        painters["learning-curve"] = partial(_learning, tables, prefix, measure)
    if "weight-paths" in tables:
        painters["weight-paths"] = partial(_weights, tables, settings)
    return painters | data_figures(tables, logistic)


def _validation(tables: Tables, prefix: str, measure: str) -> Slide:
    """Cut along the strength through the best fit of each basis, and through each degree's best fit."""
    fits = tables["fit"]
    chosen, bases = int(fits["chosen"].argmax()), fits.get("basis", fits["learner"])
    scores = np.where(fits["chosen"], -1, np.nan_to_num(fits[f"{prefix}_val"], nan=np.inf))
    same_learner, cuts = fits["learner"] == fits["learner"][chosen], []
    for basis in dict.fromkeys(bases[same_learner]):
        family = same_learner & (bases == basis)
        groups = (
            np.flatnonzero(family & (fits["degree"] == each)) for each in np.unique(fits["degree"][family])
        )
        bests = np.array([group[scores[group].argmin()] for group in groups])
        best = bests[scores[bests].argmin()]
        key, along = _along(fits, family & (fits["degree"] == fits["degree"][best]), best)
        if along.sum() > 1:
            cuts.append((key, np.flatnonzero(along), described(fits, best, with_learner=True)))
        if len(bests) > 1:
            cuts.append(("degree", bests, f"each at its best {symbol(key)}" if cuts else described(fits)))
    slide, constant = Slide(len(cuts) or 1), (tables["learning-curve"] | fits)[f"{prefix}_constant"][:1]
    for cell, (name, rows, subtitle) in zip(slide.cells, cuts, strict=False):
        _errors(cell, fits[name][rows], take(fits, rows), prefix, constant)
        if chosen in rows:
            x, y = fits[name][chosen], fits[f"{prefix}_val"][chosen]
            mark = cell.plot(x, y, marks(INK, size=1.3, zorder=5))
            cell.note("chosen", around(cell.axes, x, y), mark, color=INK)
        cell.title, cell.subtitle = f"Error against {symbol(name)}", subtitle
        cell.xlabel, cell.ylabel = _label(name), measure
    if not cuts:
        errors = {SERIES[end]: fits[f"{prefix}_{end}"][chosen] for end in SERIES if f"{prefix}_{end}" in fits}
        errors |= dict(zip([("predicting the mean", GREY)], constant, strict=False))
        (cell,), (names, colours) = slide.cells, zip(*errors, strict=True)
        _bars(cell, list(names), np.array(list(errors.values())), list(colours))
        cell.title, cell.subtitle, cell.xlabel = "Errors of the fit", described(fits), measure
    return slide


def _learning(tables: Tables, prefix: str, measure: str) -> Slide:
    curve, slide = tables["learning-curve"], Slide()
    (cell,) = slide.cells
    _errors(cell, curve["n"], curve, prefix, curve[f"{prefix}_constant"][:1])
    cell.title, cell.subtitle = "Learning curve", described(tables["fit"])
    cell.xlabel, cell.ylabel = "Training rows", measure
    return slide


def _weights(tables: Tables, settings: FitSettings) -> Slide:
    paths, slide = tables["weight-paths"], Slide()
    (cell,), count = slide.cells, int(paths["chosen"].sum())
    names = distinct([shortened(name) for name in paths["term"][paths["chosen"]]])
    weights = paths["scaled_weight"].reshape(count, -1)
    first = take(paths, slice(weights.shape[1]))
    chosen = int(first["chosen"].argmax())
    key, along = _along(first, np.ones(weights.shape[1], bool), chosen)
    label = "Weight" if settings.scale == "none" else "Standardised weight"
    cell.title, cell.subtitle = "Weights", described(tables["fit"])
    if along.sum() == 1:
        count = min(count, MOST_BARS)
        _bars(cell, names[:count], weights[:count, chosen], [PALETTE[0]] * count)
        cell.xlabel = label
    else:
        _paths(cell, first[key][along], weights[:, along], names, weights[:, chosen])
        cell.key[f"chosen {symbol(key)}"] = cell.axes.axvline(first[key][chosen], **pen(INK, 0.5, DASHED))
        cell.title, cell.xlabel, cell.ylabel = "Weight paths", _label(key), label
    terms = np.count_nonzero(tables["weights"]["term"] != "intercept")
    if count < terms:
        slide.note = f"The {count} largest of {terms:,} weights are drawn."
    return slide


def _paths(cell: Cell, x: Floats, weights: Floats, names: list[str], chosen: Floats) -> None:
    grid_scale(cell.axes, x)
    for name, path, colour in zip(names[:NAMED_PATHS], weights, PALETTE, strict=False):
        cell.plot(x, path, pen(colour), name)
    if len(others := weights[NAMED_PATHS:]):
        gaps = np.full((len(others), 1), np.nan)  # so that they are one line
        x, y = np.tile(np.append(x, np.nan), len(others)), np.hstack([others, gaps]).ravel()
        cell.plot(x, y, pen(PALE, 0.5, zorder=1), "other terms")
    # Unregularised weights can dwarf the chosen ones, which are the ones to be read.
    if 0 < (reach := 5 * np.abs(chosen).max()) < np.nanmax(np.abs(weights)) < 1e4 * reach:
        low, high = cell.axes.get_ylim()
        cell.axes.set_ylim(max(low, -reach), min(high, reach))


def _errors(cell: Cell, x: Floats, table: Table, prefix: str, constant: Floats) -> None:
    axes = cell.axes
    grid_scale(axes, x)
    series = {end: _finite(table[f"{prefix}_{end}"]) for end in SERIES if f"{prefix}_{end}" in table}
    for end, errors in series.items():
        name, colour = SERIES[end]
        cell.name(
            cell.plot(x, errors, pen(colour, marker="o" if len(x) <= 15 else "", ms=dot(0.7))), name, 0.2
        )
    for value in constant[np.isfinite(constant)]:
        cell.name(
            cell.plot([x.min(), x.max()], [value] * 2, pen(GREY, 0.6, DOTTED)), "predicting the mean", 0.4
        )
    _error_scale(axes, np.hstack([*series.values(), constant]), np.hstack([series["val"], constant]))
    if np.isfinite(se := table[f"{prefix}_val_se"]).any():
        low, high = np.maximum(series["val"] - se, axes.get_ylim()[0]), series["val"] + se
        cell.key["± 1 standard error"] = axes.fill_between(x, low, high, color=PALETTE[1], alpha=0.15, lw=0)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _error_scale(axes: Axes, errors: Floats, held_out: Floats) -> None:
    """Use a log axis for errors far apart, and let no wild or exact fit squash the ones that matter."""
    errors, held_out = errors[np.isfinite(errors)], held_out[held_out > 0]
    if not len(held_out):
        return
    high = min(errors.max(), max(100 * held_out.min(), 10 * held_out[-1]))
    if high > 12 * held_out.min():
        log_scale(axes, "y")
        axes.set_ylim(max(errors.min(), held_out.min() / 100) / 1.6, high * 1.6)
    else:
        axes.set_ylim(0, high * 1.15)


def _bars(cell: Cell, names: list[str], values: Floats, colours: list[str]) -> None:
    """Draw a bar a line, with its name above it, where even a long name has room."""
    axes, values, size = cell.axes, _finite(values), "small" if len(names) < 7 else "x-small"
    axes.barh(range(len(names)), np.nan_to_num(values), height=0.3, color=colours)
    for place, (name, value) in enumerate(zip(names, values, strict=True)):
        text = f"{name}: {'none' if np.isnan(value) else number(value, 4)}"
        axes.text(0.01, place - 0.15, text, transform=axes.get_yaxis_transform(), va="bottom", size=size)
    axes.set(yticks=[], ylim=(max(len(names), 3) - 0.6, -0.8))
    axes.spines["left"].set_visible(False)
    cell.zoom = axes.set_xlim


def _along(table: Table, among: Bools, chosen: int) -> tuple[str, Bools]:
    """Return the strength that is swept, and the rows that differ from the chosen one in it alone."""
    keys = [key for key in strength_columns(table) if np.isfinite(table[key][chosen])]
    keys = [key for key in keys if key != "lambda" or BUDGET.key not in keys]
    swept = next((key for key in reversed(keys) if np.ptp(table[key][among]) > 0), "")
    for key in keys:
        among = among & ((table[key] == table[key][chosen]) | (key == swept))
    return swept, among


def _label(key: str) -> str:
    return STRENGTHS[key].label or key if key in STRENGTHS else "Degree" if key == "degree" else key
