"""A run's tables as the lists that the page's script looks up.

A list has one entry for every combination of its `grids`, the last varying fastest. NaN becomes null.
"""

import math
from typing import Any

import numpy as np
from contourpy import contour_generator

from regcli.config.settings import Config, Panel
from regcli.experiments.estimates import MAIN_MEASURES, ROUNDING, Estimates
from regcli.experiments.explore import MEASURES, SLIDERS, map_panel, opening
from regcli.experiments.explore_fits import DATA_SETS, STEPS, rounded_for, significant
from regcli.experiments.simulation import PanelTables, by_panel
from regcli.plots.heatmap import LIMITS, shades
from regcli.tables.table import Floats, Table, length, matching, only, split, starts, take
from regcli.tables.words import distinct, number

Json = dict[str, Any]
TARGETS = {"legendre": "a random polynomial", "sin": "sin(πx)"}  # any other name is a formula
LARGEST = 1e300  # stands for ∞, which JSON lacks; the status says which it is


def page_data(config: Config, tables: dict[str, Table]) -> Json:
    """Return all that the page shows. A model is one learner of one panel."""
    parts = list(by_panel(config, {stem: table for stem, table in tables.items() if stem != "heatmap"}))
    pairs = [(part, str(name)) for part in parts for name in dict.fromkeys(part.tables["explore"]["learner"])]
    names = distinct([_name(part.panel, learner, len(parts)) for part, learner in pairs])
    the_map = _map(map_panel(config), tables["heatmap"], config.drawing.limit or LIMITS["mean"])
    grids = the_map["grids"]
    start: Json = {"view": "fit", "model": names[0], "trial": 1, "many": 0}
    start |= opening([part.tables for part in parts])
    start["along"] = "lambda" if len(config.panels[0].lambda_) > 1 else "degree"
    start["up"] = "qf" if len(grids["sigma2"]) < 2 <= len(grids["qf"]) else "sigma2"
    start |= {f"map_{key}": grid[len(grid) // 2] for key, grid in grids.items()}
    return _ranges(tables) | {
        "opening": start,
        "trials": DATA_SETS,
        "models": [{"name": name} | _model(*pair) for name, pair in zip(names, pairs, strict=True)],
        "map": the_map,
    }


def _name(panel: Panel, learner: str, panels: int) -> str:
    """Name a model by what sets it apart from the others."""
    if panels == 1:
        return learner
    return f"{panel.title}: {learner}" if len(panel.learner) > 1 else panel.title


def _ranges(tables: dict[str, Table]) -> Json:
    """Choose axes for all settings at once, so that they hold still."""
    y = tables["points"]["y"]
    low, high = np.quantile(y, [0.001, 0.999])
    room = 0.08 * (high - low) or 1
    # Errors run from below the least noise to far above the error of predicting the mean, the variance of y.
    variance, sigma2 = y.var() or 1, tables["points"]["sigma2"]
    least_noise = sigma2[sigma2 > 0].min(initial=variance / 40)
    least, most = max(least_noise / 4, variance / 1e8), 15 * variance
    powers = range(math.ceil(math.log10(least)), math.ceil(math.log10(most)))
    return {
        "y": [float(low - room), float(high + room)],
        "errors": [float(least), float(most)],
        "decades": [10.0**power for power in powers],
    }


def _model(part: PanelTables, learner: str) -> Json:
    own = (matching(part.tables[stem], {"learner": learner}) for stem in ("explore", "fits", "average-fit"))
    expected, fits, average = (_in_order(table, SLIDERS) for table in own)
    grids = {key: np.unique(expected[key]).tolist() for key in SLIDERS}
    resolution, terms = float(fits["resolution"][0]), part.tables["terms"]
    draws = {name: _listed(fits[name], 3) for name in ("e_in", "e_out")}
    return _target(part.panel) | {
        "learner": learner,
        "grids": grids,
        "expected": {name: _estimates(expected, name) for name in MEASURES},
        "draws": draws | {"reason": fits["reason"].tolist()},
        "resolution": resolution,
        "coefficients": _coefficients(fits, average, grids),
        "x": _listed(terms["x"], 12),
        "terms": [_listed(terms[f"term_{k}"], 12) for k in range(grids["degree"][-1] + 1)],
        "targets": _listed(part.tables["target"]["target"].reshape(len(grids["qf"]), -1), 12),
        "points": _points(part.tables["points"], np.ptp(terms["x"]) / STEPS, resolution),
    }


def _coefficients(fits: Table, average: Table, grids: Json) -> list[list[int]]:
    """List, for each degree, the coefficients of each data set's fit and then of their average.

    Each is given in whole steps of the resolution, as its change from the next λ, which compresses better.
    """
    names = [f"coefficient_{k}" for k in range(grids["degree"][-1] + 1)]
    shape = (length(average), -1, len(names))
    values = np.hstack([np.column_stack([rows[k] for k in names]).reshape(shape) for rows in (fits, average)])
    steps = np.nan_to_num(values / fits["resolution"][0]).round().clip(-(2**52), 2**52).astype(np.int64)
    by_lambda = steps.reshape(len(grids["degree"]), len(grids["lambda"]), -1, len(names))
    changes = -np.diff(by_lambda, axis=1, append=0)
    return [changes[at, ..., : degree + 1].ravel().tolist() for at, degree in enumerate(grids["degree"])]


def _points(table: Table, x_step: float, y_step: float) -> list[Json]:
    """List the x and y of each data set, rounded to about a pixel."""
    keys = ("n", "qf", "sigma2", "trial")
    table = _in_order(table, keys)
    shown = {
        "x": rounded_for(table["x"], x_step) + 0.0,
        "y": rounded_for(table["y"], y_step) + 0.0,
    }  # never −0
    firsts = starts(only(table, keys))
    return [{key: each[key].tolist() for key in shown} for each in split(shown, firsts, len(firsts))]


def _target(panel: Panel) -> Json:
    """Describe the target, in words that follow "the target is"."""
    if isinstance(panel.target, tuple):
        words = f"the polynomial with Legendre coefficients {', '.join(map(number, panel.target))}"
    else:
        words = TARGETS.get(panel.target, panel.target)
    return {"target": words, "random": panel.target == "legendre"}


def _map(panel: Panel, table: Table, limit: float) -> Json:
    from bokeh.palettes import RdBu9, interp_palette

    keys = ("n", "qf", "sigma2")
    table = _in_order(table, keys)
    grids = {key: np.unique(table[key]).tolist() for key in keys}
    shade = shades(panel, table) / limit
    # Clipping keeps a huge cell from pulling the tie line against its neighbour.
    cube = np.clip(shade, -3, 3).reshape([len(grid) for grid in grids.values()])
    return _target(panel) | {
        "grids": grids,
        "degrees": panel.degree,
        "overfit": _estimates(table, "overfit"),
        "limit": limit,
        "palette": interp_palette(RdBu9, 101),
        "shade": _listed(np.clip(shade, -1, 1), 2),
        "ties": {key: list(map(_tie_lines, np.moveaxis(cube, keys.index(key), 0))) for key in keys[1:]},
    }


def _tie_lines(values: Floats) -> Json:
    """Return the contour at 0 of one slice, (across, up), in units of cells."""
    lines: Any = []
    if min(values.shape) > 1 and (values < 0).any() and (values > 0).any():
        lines = contour_generator(z=np.ma.masked_invalid(values.T), line_type="Separate").lines(0)
    return {name: [line[:, at].round(2).tolist() for line in lines] for at, name in enumerate(("xs", "ys"))}


def _in_order(table: Table, keys: tuple[str, ...]) -> Table:
    return take(table, np.lexsort([table[key] for key in reversed(keys)]))


def _estimates(table: Table, name: str) -> Json:
    """List a measure's means. Each that is withheld gets its reason and median, if the table has them."""
    estimates = Estimates.of(table, name)
    value, status, withheld = estimates.value, estimates.status, ~estimates.ok
    if name in ("bias", "variance"):
        # One that cannot be told from 0 is given as an upper bound. Version 0.2.0 saved some below 0.
        bounds = estimates._replace(value=np.maximum(value, 0)).interval
        near_zero = estimates.ok & (bounds.low < 0) & (estimates.se > ROUNDING)
        value, status = np.where(near_zero, bounds.high, value), np.where(near_zero, "at-most", status)
    reason = table["reason"] if name in MAIN_MEASURES else table.get(f"{name}_reason", "")
    medians = {
        key: _listed(np.where(withheld, table.get(f"{name}_{key}", np.nan), np.nan), 6)
        for key in ("median", "median_se")
    }
    return medians | {
        "value": _listed(value, 6),
        "se": _listed(estimates.se, 3),
        "status": status.tolist(),
        "reason": np.where(withheld, reason, "").tolist(),
    }


def _listed(values: Floats, digits: int) -> Any:
    """Round to significant digits."""
    # Adding 0 turns −0 into 0, as saving a table does, so that `plot` gives the same page.
    return (significant(np.clip(values, -LARGEST, LARGEST), digits) + 0.0).tolist()
