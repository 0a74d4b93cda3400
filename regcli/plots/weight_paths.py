"""One data set at every strength: its weights, fits, complexity, priors and the geometry of two weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.lines import Line2D

from regcli.config.settings import Config
from regcli.experiments.chart import Chart, Plot, Series
from regcli.experiments.columns import scenario_keys
from regcli.experiments.curves import Curves
from regcli.experiments.simulation import PanelTables, by_panel
from regcli.experiments.weight_paths import SHOWN_FITS, paths_of
from regcli.montecarlo.query import Z95
from regcli.plots.chart import Scales, paint
from regcli.plots.curves import FEW_POINTS, draw_band, draw_data, draw_fit
from regcli.plots.labels import axis_label, caption, joined, selection_note, title_of, words
from regcli.plots.layout import Cell
from regcli.plots.scales import grid_scale, tamed
from regcli.plots.slide import Painters, Slide
from regcli.plots.text import maths
from regcli.plots.theme import BACKGROUND, DOTTED, E_IN, E_OUT, GREY, INK, PALETTE, marks, pen
from regcli.tables.table import Floats, Table, Tables, evenly, matching, only, row, split, starts, take
from regcli.tables.words import number, setting

MOST_PATHS = 6
MOST_NAMED = 4  # weights, if there are too many to colour them all
MOST_WEIGHTS = 200
COMPLEXITY = ("e_out", "e_in", "omega", "d_eff", "condition")
# Each prior's density at a scale of 1.
DENSITIES: dict[str, Callable[[Floats], Floats]] = {
    "Gaussian": lambda w: np.exp(-(w**2) / 2) / np.sqrt(2 * np.pi),
    "Laplace": lambda w: np.exp(-np.abs(w)) / 2,
}


class DrawnPath:
    """One model along its strengths."""

    def __init__(self, colour: str, titled: bool, part: PanelTables, table: Table, curves: Curves) -> None:
        self.panel, self.tables, self.table, self.colour = part.panel, part.tables, table, colour
        self.along, self.keys = curves.along, row(curves.keys(table), 0)
        self.name = words(
            self.panel, self.keys, ["learner", "lambda"] if self.keys.get("lambda") else ["learner"]
        )
        self.title = title_of(self.panel) if titled else ""  # of its panel, if there are several
        self.best = row(table, np.argmin(np.nan_to_num(table["e_out"], nan=np.inf)))

    def rows(self, stem: str) -> Table:
        return matching(self.tables[stem], self.keys)


def figures(config: Config, tables: Tables) -> Painters:
    every: list[tuple[PanelTables, Table, Curves]] = []
    count = 0
    for part in by_panel(config, tables):
        models = starts(only(table := part.tables["weight-paths"], ["learner"]))
        for model in split(table, models, len(models)):
            curves = Curves.of_strength(part.panel, model)
            every += [(part, rows, curves) for rows in paths_of(part.panel, model)]
            count += len(curves.starts(model))
    shown = zip((every[index] for index in evenly(len(every), MOST_PATHS)), PALETTE, strict=False)
    paths = [DrawnPath(colour, len(config.panels) > 1, *each) for each, colour in shown]

    def noted(draw: Callable[[list[DrawnPath]], Slide], drawn: list[DrawnPath] = paths) -> Slide:
        slide, first = draw(drawn), paths[0]
        fixed = caption(first.panel, first.keys, (first.panel.model_key, *scenario_keys(first.panel)))
        common = (
            "" if first.title else joined(title_of(first.panel), fixed, f"trial {first.table['trial'][0]}")
        )
        slide.note = joined(common, selection_note(len(paths), count, "paths"), by=". ")
        return slide

    drawings = {"weight-paths": _weights, "fits": _fits, "complexity": _complexity}
    found: Painters = {stem: partial(noted, draw) for stem, draw in drawings.items()}
    if with_priors := [path for path in paths if 0 < path.best.get("prior_scale", 0) < np.inf]:
        found["priors"] = partial(noted, _priors, with_priors)
    if "two-weights" in tables:
        found["two-weights"] = partial(_geometry, config, tables)
    return found


def _weights(paths: list[DrawnPath]) -> Slide:
    slide = Slide(len(paths))
    for cell, path in zip(slide.cells, paths, strict=True):
        cell.title = f"Weights of {path.name}"
        _draw_weights(cell, path)
    if not paths[0].title:
        slide.share_y()
    return slide


def _draw_weights(cell: Cell, path: DrawnPath) -> None:
    """Name the largest weights, and put a dot where one reaches exactly 0 and stays there."""
    axes, x, rows = cell.axes, path.table[path.along], path.rows("weights")
    weights, orders = rows["weight"].reshape(-1, len(x)), rows["order"][:: len(x)]
    sizes = np.abs(np.nan_to_num(weights))
    # The weights of an ill-posed fit may leave the picture.
    at_best = sizes[:, x == path.best[path.along]].max(initial=0) or np.inf
    top = 1.15 * min(sizes.max(), 1.6 * at_best) or 1
    low, high = (pick.reduce(weights, axis=None, initial=0) for pick in (np.fmin, np.fmax))
    axes.set_ylim(max(-top, low - top / 6), min(top, high + top / 6))
    cell.subtitle, cell.xlabel, cell.ylabel = path.title, axis_label(path.panel, path.along), "Weight"
    grid_scale(axes, x)
    axes.axhline(0, **pen(GREY, 0.3))
    # Ranked over all of the panel's paths, so that a weight has one colour.
    every = path.tables["weights"]
    typical = [np.median(np.abs(every["weight"][every["order"] == each])) for each in orders[:MOST_WEIGHTS]]
    ranked = np.argsort(-np.nan_to_num(typical), kind="stable")
    largest = ranked[:MOST_NAMED] if len(ranked) > len(PALETTE) else ranked
    named = dict(zip(np.sort(largest), PALETTE, strict=False))
    marker = "o" if len(x) <= FEW_POINTS else ""
    shrinks = sizes[:, -1].sum() <= sizes[:, 0].sum()
    for index in np.sort(ranked):
        colour, y = named.get(index, GREY), tamed(axes, weights[index])
        line = cell.plot(x, y, pen(colour, 1 if index in named else 0.4, marker=marker))
        if index in named:
            cell.name(line, maths(f"w{orders[index]}"), 0.3)
        used = np.flatnonzero(weights[index] != 0)
        if len(used) and 0 <= (edge := used[-1] + 1 if shrinks else used[0] - 1) < len(x):
            cell.plot(x[edge], 0, marks(colour, size=1.2, markeredgecolor=BACKGROUND, zorder=4))
            cell.explain("the weight reaches 0", marks(GREY))
    if sizes.any() and len(x) > 1:
        cell.key[f"lowest {E_OUT}"] = axes.axvline(path.best[path.along], **pen(GREY, 0.55, DOTTED))


def _fits(paths: list[DrawnPath]) -> Slide:
    shown = [split(rows := path.rows("fits"), starts(only(rows, [path.along])), SHOWN_FITS) for path in paths]
    columns = max(map(len, shown))
    slide = Slide(columns * len(paths), columns, (3.9, 3.7) if columns > 2 else None)
    for index, cell in enumerate(slide.cells):
        place, column = divmod(index, columns)
        if column < len(shown[place]):
            _draw_one_fit(cell, paths[place], shown[place][column])
        else:
            cell.axes.set_axis_off()
    return slide


def _draw_one_fit(cell: Cell, path: DrawnPath, fit: Table) -> None:
    strength, points = fit[path.along][0], path.tables.get("points")
    facts = row(matching(path.table, {path.along: strength}), 0)
    draw_data(cell, fit, points)
    draw_fit(cell, fit["x"], fit["fit"], path.colour, by_input=points is None)
    cell.title = joined(path.title, path.name, setting(path.along, strength, 2))
    errors = f"{E_IN} {number(facts['e_in'], 2)}, {E_OUT} {number(facts['e_out'], 2)}"
    cell.subtitle = errors if facts["status"] == "ok" else facts["reason"]


def _priors(paths: list[DrawnPath]) -> Slide:
    """Draw the prior whose posterior mode is each path's best fit and, where it is known, the posterior."""
    fits = {path: matching(path.rows("fits"), {path.along: path.best[path.along]}) for path in paths}
    fits = {path: fit for path, fit in fits.items() if np.isfinite(fit.get("fit_sd", np.nan)).any()}
    slide = Slide(1 + len(fits))
    cell, *others = slide.cells
    w = 4 * max(path.best["prior_scale"] for path in paths) * np.linspace(-1, 1, 401) ** 3
    for path in paths:
        prior, scale = path.best["prior"], path.best["prior_scale"]
        line = cell.plot(w, DENSITIES[prior](w / scale) / scale, pen(path.colour))
        cell.name(line, f"{prior}:\n{path.name}, {setting('lambda', path.best['lambda'], 2)}", 0.5)
    cell.axes.set_ylim(0, 1.1 * cell.axes.get_ylim()[1])
    cell.title, cell.subtitle = "The prior that a penalty implies", "each at its best λ"
    cell.xlabel, cell.ylabel = "A weight, w", "Density"
    for cell, (path, fit) in zip(others, fits.items(), strict=True):
        _draw_one_fit(cell, path, fit)
        low, high = (fit["fit"] + side * Z95 * fit["fit_sd"] for side in (-1, 1))
        cell.key["95 % of the posterior"] = draw_band(cell, fit["x"], low, high, path.colour, 0.2)
        cell.title = f"The posterior of {cell.title}"
    return slide


def _complexity(paths: list[DrawnPath]) -> Slide:
    """Draw each measure against the strength, together for the paths of a panel that share one."""
    groups: dict[tuple[str, str], list[Series]] = {}
    for path in paths:
        groups.setdefault((path.panel.title, path.along), []).append(
            Series(path.panel, path.keys, path.table)
        )
    plots = []
    for (_, along), series in groups.items():
        y = tuple(name for name in COMPLEXITY if any(np.any(each.rows.get(name, 0) > 0) for each in series))
        plots.append(Plot(along, along, y, ("learner", "lambda"), {}, (), tuple(series)))
    slide = paint(Chart(plots, 0), Scales())
    slide.title = ""  # The note gives it.
    for cell in slide.cells:
        if cell.zoom:  # It shows the errors, which are not expected ones here.
            cell.title = joined("Errors on this data set", cell.title if paths[0].title else "", by=": ")
            cell.subtitle, cell.ylabel = "", "Error"
    return slide


def _geometry(config: Config, tables: Tables) -> Slide:
    """Draw the contours of E_in touching each learner's constraint set."""
    shown = [
        (part.panel, rows) for part in by_panel(config, tables) if (rows := part.tables.get("two-weights"))
    ]
    views = [(panel, table, name) for panel, table in shown for name in dict.fromkeys(table["learner"])]
    slide = Slide(len(views), size=(6.6, 6.4))
    slide.note = "These two terms are fitted alone."
    for cell, (panel, table, name) in zip(slide.cells, views, strict=True):
        points = np.array([table["weight_a"], table["weight_b"]])[:, table["part"] != "descent"]
        low, high = points.min(axis=1), points.max(axis=1)
        x, y = (low + high)[:, None] / 2 + 0.55 * (high - low).max() * np.array([-1, 1])
        cell.axes.set(xlim=x, ylim=y, aspect=1)
        _draw_constraint(cell, take(table, table["learner"] == name))
        cell.title, cell.subtitle = f"The constraint of {name}", title_of(panel) if len(shown) > 1 else ""
    return slide


def _draw_constraint(cell: Cell, table: Table) -> None:
    def points(part: str) -> tuple[Floats, Floats]:
        return table["weight_a"][table["part"] == part], table["weight_b"][table["part"] == part]

    axes, found = cell.axes, np.ravel(points("constrained"))
    cell.xlabel, cell.ylabel = (maths(f"w{table[name][0]}") for name in ("order_a", "order_b"))
    axes.axhline(0, **pen(GREY, 0.3))
    axes.axvline(0, **pen(GREY, 0.3))
    (cell.key["Ω(w) ≤ C"],) = axes.fill(*points("boundary"), color=PALETTE[0], alpha=0.3, linewidth=0)
    for contour, width in ("contour-3", 0.35), ("contour-2", 0.35), ("contour-1", 0.8):
        cell.plot(*points(contour), pen(PALETTE[1], width), f"contours of {E_IN}")
    for part, face in ("least-squares", BACKGROUND), ("constrained", INK):
        cell.plot(*points(part), marks(INK, markerfacecolor=face, zorder=5), part.replace("-", " "))
    for descent in np.transpose(points("descent")):
        step = descent * np.abs(points("boundary")).max() * 0.75 / np.hypot(*descent)
        for name, sign, colour in (f"−∇{E_IN}", 1, PALETTE[1]), ("−λ∇Ω/N", -1, PALETTE[0]):
            arrow, tip = pen(colour, arrowstyle="-|>", shrinkA=0), found + sign * step
            axes.annotate("", tip, (found[0], found[1]), arrowprops=arrow, zorder=4, in_layout=False)
            cell.key[name] = Line2D([], [], color=colour, marker=">")
