"""A fit against its data: held-out predictions, and for one input or two the curve or the boundary."""

import re
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from regcli.config.fit import FitSettings
from regcli.fitting.tables import MOST_POINTS
from regcli.plots.layout import Cell
from regcli.plots.scales import linear_scale, named_ticks
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import BACKGROUND, DOTTED, GREY, INK, PALETTE, colours, dot, marks, pen, thick
from regcli.tables.table import Bools, Floats, Table, Tables, row, take
from regcli.tables.words import number, symbol

SETS = {"training": ("o", PALETTE[0]), "validation": ("s", PALETTE[1]), "test": ("^", PALETTE[2])}
ORDERS = {"groups": "Group", "blocks": "Block", "time": "Place in time"}
LONGEST_NAME, MOST_NAMED = 40, 10
# For each table of thresholds: its title, the name of its diagonal, and its two columns.
THRESHOLDS = {
    "roc": ("ROC curve", "chance", "false_positive_rate", "recall"),
    "calibration": ("Calibration", "perfect", "predicted", "observed"),
}
LABELS = {"predicted": "predicted probability", "observed": "observed share"}


def data_figures(tables: Tables, logistic: bool) -> Painters:
    painters: Painters = {}
    if "surface" in tables:
        stem = "decision-boundary" if _classes(tables) else "fitted-surface"
        stem = stem if "x2" in tables["surface"] else "fitted-curve"
        painters[stem] = partial(_side_by_side, tables, logistic)
    if "effects" in tables:
        painters["effects"] = partial(_effects, tables, logistic)
    if "roc" in tables:
        painters["predicted-actual"] = partial(_by_threshold, tables)
    elif "held_out" in tables["points"] or not painters:
        painters["predicted-actual"] = partial(_against_actual, tables)
    return painters


def shortened(name: str) -> str:
    """Cut the middle out of a long name, since a term's power and category stand at its end."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def strength_columns(table: Table) -> list[str]:
    """They stand between the degree or the term, and the first error or weight."""
    names = list(table)
    return names[2 : names.index("e_in")] if "e_in" in table else names[1 : names.index("scaled_weight")]


def described(fits: Table, index: int | None = None, with_learner: bool = False) -> str:
    fit = row(fits, fits["chosen"].argmax() if index is None else index)
    keys = [key for key in strength_columns(fits) if not np.isnan(fit[key])]
    shown = [key for key in keys if fit[key] or len(keys) == 1 or key != "lambda"]
    words = [f"{symbol(key)} = {number(fit[key], 4)}" for key in shown]
    if fit.get("basis") not in (None, "", FitSettings.basis):
        words.insert(0, f"{fit['basis']} ({fit['degree']} terms)")
    elif "lambda" in keys or fit["degree"] != 1:
        words.insert(0, f"degree {fit['degree']}")
    if with_learner or index is None or len(set(fits["learner"])) > 1:
        words.insert(0, shortened(re.sub(r"^sklearn\.\w+\.", "", fit["learner"])))
    return ", ".join(words)


def _slide(count: int, points: Table) -> Slide:
    slide = Slide(count)
    if np.unique(points["set"], return_counts=True)[1].max() == MOST_POINTS:
        slide.note = f"At most {MOST_POINTS:,} rows of a set are drawn, picked at random."
    return slide


def _against_actual(tables: Tables) -> Slide:
    """Format 1 has only the fit to all the rows, and no order."""
    points, held_out = tables["points"], "held_out" in tables["points"]
    slide, predicted = _slide(1 + held_out, points), points["held_out" if held_out else "fitted"]
    cell, ends = slide.cells[0], [points["y"].min(), points["y"].max()]
    _scatter(cell, points, points["y"], predicted, "held out" if held_out else "training")
    cell.plot(ends, ends, pen(INK, 0.5), "a perfect prediction")
    cell.title = "Held-out predictions" if held_out else "Predicted against actual"
    cell.xlabel, cell.ylabel = f"Actual {_name(tables, 0)}", "Predicted"
    for cell in slide.cells[1:]:
        rows = take(points, points["set"] == points["set"][np.isfinite(predicted).argmax()])
        _scatter(cell, rows, rows["order"], rows["y"] - rows["held_out"], "held out")
        cell.axes.axhline(0, **pen(INK, 0.5))
        linear_scale(cell.axes, "x", whole=True)
        cell.title, cell.ylabel = "Held-out residuals", "Residual"
        cell.xlabel = ORDERS.get(tables["diagnosis"]["folds_by"][0], "Row")
    return slide


def _effects(tables: Tables, logistic: bool) -> Slide:
    """Draw each input's effect on one scale, so that their sizes can be compared."""
    effects, columns = tables["effects"], tables["columns"]
    names = list(dict.fromkeys(effects["input"].tolist()))
    slide, classes = Slide(len(names)), effects.get("class", np.zeros(len(effects["effect"])))
    labels, margin = list(dict.fromkeys(classes.tolist())), 0.08 * np.ptp(effects["effect"]) or 1
    for cell, name in zip(slide.cells, names, strict=True):
        kind = columns["kind"][columns["column"] == name][0]
        for label, colour in zip(labels, colours(len(labels)), strict=True):
            own = take(effects, (effects["input"] == name) & (classes == label))
            if kind == "categories":
                line = cell.plot(np.arange(len(own["level"])), own["effect"], marks(colour))
                levels = [str(level)[:12] for level in own["level"]]
                cell.axes.set_xticks(range(len(levels)), levels, rotation=45 if len(levels) > 3 else 0)
                cell.axes.set_xlim(-0.5, len(levels) - 0.5)
            else:
                line = cell.plot(own["value"], own["effect"], pen(colour))
            if 1 < len(labels) <= MOST_NAMED:
                cell.key[shortened(str(label))] = line
        if kind == "dates":
            _date_ticks(cell.axes.xaxis)
        cell.axes.axhline(0, **pen(GREY, 0.6, DOTTED))
        cell.axes.set_ylim(effects["effect"].min() - margin, effects["effect"].max() + margin)
        cell.xlabel, cell.ylabel = (
            shortened(str(name)),
            f"Effect on {'log-odds' if logistic else _name(tables, 0)}",
        )
    if len(names) < np.count_nonzero(columns["role"] == "input"):
        slide.note = f"The {len(names)} largest effects are drawn."
    return slide


def _by_threshold(tables: Tables) -> Slide:
    slide = Slide(1 + ("calibration" in tables))
    for cell, (stem, (title, diagonal, *columns)) in zip(slide.cells, THRESHOLDS.items(), strict=False):
        table, labels = tables[stem], list(dict.fromkeys(tables[stem]["class"].tolist()))
        for label, colour in zip(labels, colours(len(labels)), strict=True):
            x, y = (table[column][table["class"] == label] for column in columns)
            name = f"{_name(tables, 0)} = {shortened(label)}" * (len(labels) <= MOST_NAMED)
            cell.plot(x, y, pen(colour, marker="o" * (stem != "roc"), ms=dot(0.8)), name)
        cell.name(cell.plot([0, 1], [0, 1], pen(GREY, 0.6, DOTTED)), diagonal, at=0.6)
        cell.title, cell.subtitle, cell.zoom = title, "on held-out rows", None
        cell.xlabel, cell.ylabel = (LABELS.get(each, symbol(each)).capitalize() for each in columns)
    if "auc" in tables["diagnosis"]:
        slide.cells[0].subtitle += f", AUC {number(tables['diagnosis']['auc'][0])}"
    return slide


def _side_by_side(tables: Tables, logistic: bool) -> Slide:
    """Draw the chosen fit or, where only a few were compared, each of them."""
    surface, fits, two = tables["surface"], tables["fit"], "x2" in tables["surface"]
    numbers = surface.get("fit", np.full(len(surface["fitted"]), fits["chosen"].argmax() + 1))
    kinds = tables["columns"]["kind"][1:]
    slide = _slide(len(shown := np.unique(numbers)), tables["points"])
    for cell, index in zip(slide.cells, shown - 1, strict=True):
        cell.xlabel, cell.ylabel = _name(tables, 1), _name(tables, 2 if two else 0)
        (_map if two else _curve)(cell, tables, take(surface, numbers == index + 1), logistic)
        for axis, kind in zip([cell.axes.xaxis, cell.axes.yaxis][: 1 + two], kinds, strict=False):
            if kind == "dates":
                _date_ticks(axis)
        cell.title = described(fits, index)
        if len(shown) > 1 and fits["chosen"][index]:
            cell.title += " (chosen)"
        prefix = "error_rate" if "error_rate_in" in fits else "e"
        errors = (number(fits[f"{prefix}_{end}"][index], 2) for end in ("in", "val"))
        cell.subtitle = "error: training {}, held out {}".format(*errors)
    return slide


def _date_ticks(axis: Axis) -> None:
    """matplotlib too counts days since 1970, but fails near the years 1 and 9999, common placeholders."""
    if np.abs(axis.get_view_interval()).max() < 1000 * 365:
        ticks = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(ticks)
        axis.set_major_formatter(ConciseDateFormatter(ticks, show_offset=False))  # type: ignore[no-untyped-call]


def _curve(cell: Cell, tables: Tables, surface: Table, logistic: bool) -> None:
    points, classes = tables["points"], _classes(tables)
    y = 2 * points["y"] - 1 if len(classes) == 2 and not logistic else points["y"]
    _scatter(cell, points, points["x1"], y, "training")
    cell.plot(surface["x1"], surface["fitted"], pen(INK), "fit")
    # The same limits for every fit, which a wild one may leave.
    values, reach = np.r_[y, tables["surface"]["fitted"]], np.ptp(y) * np.array([-1, 1])
    ends = np.clip([np.nanmin(values), np.nanmax(values)], *([y.min(), y.max()] + 0.3 * reach))
    cell.axes.set_ylim(*(ends + 0.05 * reach))
    if len(classes) == 2:
        cell.ylabel = f"{'Probability of' if logistic else 'Signal, above 0 for'} {classes[1]}"
    elif 0 < len(classes) <= MOST_NAMED:
        named_ticks(cell.axes, list(classes), [name.rpartition(" = ")[2][:20] for name in classes.values()])


def _map(cell: Cell, tables: Tables, surface: Table, logistic: bool) -> None:
    points, classes, axes = tables["points"], _classes(tables), cell.axes
    side = round(len(surface["fitted"]) ** 0.5)
    x1, x2, fitted = (surface[key].reshape(side, side) for key in ("x1", "x2", "fitted"))
    extent = x1.min(), x1.max(), x2.min(), x2.max()
    show = partial(axes.imshow, extent=extent, origin="lower", aspect="auto")
    if not classes:
        scale: dict[str, Any] = {"cmap": "viridis", "vmin": points["y"].min(), "vmax": points["y"].max()}
        shading, bar = show(fitted, interpolation="bilinear", **scale), axes.inset_axes((1.03, 0, 0.04, 1))
        axes.scatter("x1", "x2", dot(0.8) ** 2, "y", data=points, ec=BACKGROUND, lw=thick(0.2), **scale)
        axes.figure.colorbar(shading, cax=bar, label=_name(tables, 0))
        linear_scale(bar, "y")
        return
    inks, signal = colours(max(classes) + 1), 2 * fitted - 1 if logistic else fitted
    regions = signal > 0 if len(inks) == 2 else fitted
    show(regions, ListedColormap([to_rgba(each, 0.15) for each in inks]), vmin=0, vmax=len(inks) - 1)
    for name in dict.fromkeys(points["set"]):
        for place, label in classes.items() if name != "validation" or "test" not in points["set"] else ():
            rows = (points["set"] == name) & (points["y"] == place)
            dots = _dots(cell, points["x1"], points["x2"], rows, "o^sDv"[place % 5], inks[place])
            dots.set_fillstyle("full" if name == "training" else "none")
            if len(classes) <= MOST_NAMED:
                cell.key[f"{label}, {name}" if len(set(points["set"])) > 1 else label] = dots
    if len(inks) == 2 and signal.min() < 0 < signal.max():
        axes.contour(x1, x2, signal, [0], colors=INK, linewidths=thick(0.8), zorder=3)
        cell.key["decision boundary"] = Line2D([], [], **pen(INK, 0.8))


def _scatter(cell: Cell, points: Table, x: Floats, y: Floats, training: str) -> None:
    for name in dict.fromkeys(points["set"][np.isfinite(y)]):
        dots = _dots(cell, x, y, points["set"] == name, *SETS[name])
        cell.key[training if name == "training" else name] = dots


def _dots(cell: Cell, x: Floats, y: Floats, rows: Bools, marker: str, colour: str) -> Line2D:
    look = marks(colour, marker, 0.9 if len(rows) < 300 else 0.5, alpha=0.75, markeredgewidth=thick(0.3))
    return cell.plot(x[rows], y[rows], look)


def _classes(tables: Tables) -> dict[int, str]:
    """Name each class by its place, if y has classes."""
    y, points = row(tables["columns"], 0), tables["points"]
    labels = dict(enumerate([y["baseline"], y["positive"]] * (y["kind"] == "classes")))
    if "class" in points:
        labels = dict(sorted(zip(points["y"].tolist(), points["class"].tolist(), strict=True)))
    return {place: f"{_name(tables, 0)} = {shortened(label)}" for place, label in labels.items()}


def _name(tables: Tables, index: int) -> str:
    """Name a column: y is the first, and the inputs follow."""
    return shortened(tables["columns"]["column"][index])
