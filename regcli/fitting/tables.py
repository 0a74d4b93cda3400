"""The tables of a fit. Those that only the figures need stay small however large the file is."""

from collections.abc import Sequence

import numpy as np

from regcli.fitting.checks import Check
from regcli.fitting.curve import learning_curve
from regcli.fitting.diagnosis import Diagnosis
from regcli.fitting.model import fitted
from regcli.fitting.schema import Rows, class_of, sample
from regcli.fitting.scores import log_probabilities, roc
from regcli.fitting.search import Fitted, Search, constant_score
from regcli.learners.base import EPS, Fault, LinearModel, WeightPath
from regcli.tables.table import Bools, Floats, Table, evenly, labelled, stack

# What a figure can show: points, lines, panels, and points along a curve and along a side of a map.
MOST_POINTS, MOST_PATHS, MOST_SIDE_BY_SIDE, CURVE_POINTS, MAP_POINTS = 1000, 30, 6, 300, 70
MOST_CANCELLED = 1e-6  # the rounding of the weights' sum, as a share of y's spread


def tables(diagnosis: Diagnosis) -> dict[str, Table]:
    search = diagnosis.search
    found = {
        "fit": _fits(search),
        "diagnosis": _diagnosis(diagnosis),
        "checks": _of_rows(Check._fields, diagnosis.checks),
        "columns": _columns(search),
        "learning-curve": learning_curve(search),
    }
    if (weights := search.chosen[0].fits.weights) is not None:
        found |= {"weights": _weights(search, weights), "weight-paths": _paths(search, weights)}
    points = _points(search)
    return found | {"points": points} | _surface(search, points) | _by_threshold(search)


def _of_rows(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return {name: np.array([row[at] for row in rows], str) for at, name in enumerate(names)}


def _diagnosis(diagnosis: Diagnosis) -> Table:
    search, new, measure = diagnosis.search, diagnosis.search.new, diagnosis.search.job.measure
    e_new = new.mean(measure)
    row = {
        "verdict": diagnosis.verdict,
        "folds_by": search.job.folds.by,
        "e_new": e_new.value,
        "e_new_se": e_new.se or np.nan,
        "e_shuffled": (diagnosis.shuffled or new).errors[measure].mean(),
        "e_constant": new.constant[measure].mean(),
        "measure": search.job.scorer.measures[measure].replace("log-loss", "deviance"),
    }
    return {key: np.array([value]) for key, value in (row | new.summary).items()}


def _fits(search: Search) -> Table:
    """One row for each fit that was compared."""
    fitters, points = search.fitted, len(search.job.data.train)
    table = stack([_keys(each) for each in fitters])
    faults = np.hstack([each.fits.fault for each in fitters])
    e_aug = search.training[0] + np.hstack(list(map(_penalty, fitters))) / points
    e_val, se = np.where(faults <= Fault.SINGULAR, [search.scores.mean, search.scores.se], np.nan)
    for at, name in enumerate(search.job.scorer.columns):
        table |= {f"{name}_in": search.training[at], "e_aug": e_aug}
        table |= {f"{name}_val": e_val[at], f"{name}_val_se": se[at]}
        if search.test is not None:
            table[f"{name}_test"] = search.test[at]
        if (constant := constant_score(search.job)) is not None:
            table[f"{name}_constant"] = np.full(len(faults), constant[at])
    table |= {"chosen": np.arange(len(faults)) == search.index, "objective": e_aug * points}
    table["nonzero"] = np.hstack(list(map(_nonzero, fitters)))
    if search.evidence is not None:
        log_evidence = -points / 2 * search.evidence.score.mean[0]
        table["log_evidence"] = log_evidence - log_evidence[search.index]
    reasons = {
        "separable data has no finite fit": faults == Fault.SEPARABLE,
        "the fit did not converge": faults == Fault.UNCONVERGED,
        "it oscillates between the rows": np.hstack([each.oscillates for each in fitters]),
        "a refit without the held-out rows has no solution": np.isnan(e_val[0]),
    }
    return table | {"reason": np.select(list(reasons.values()), list(reasons), "")}


def _keys(fitter: Fitted) -> Table:
    keys = {"learner": str(fitter.learner.name), "degree": fitter.fits.scaled.degree}
    return {key: np.full(fitter.learner.fits, value) for key, value in keys.items()} | fitter.strengths


def _nonzero(fitter: Fitted) -> Floats:
    weights = fitter.fits.weights
    return np.asarray(
        np.nan * fitter.fits.fault if weights is None else weights[..., 1:].any(axis=1).sum(axis=1)
    )


def _penalty(fitter: Fitted) -> Floats:
    """Return λ·Ω, where one objective was minimised."""
    path, learner = fitter.fits.path, fitter.learner
    if not (isinstance(path, WeightPath) and isinstance(learner, LinearModel) and len(path.lam) == 1):
        return np.full(learner.fits, np.nan)
    omega = learner.omega(path.weights[0], fitter.fits.scaled.gamma)
    return np.where(omega > 0, path.lam[0] * omega, 0)


def _weights(search: Search, own: Floats) -> Table:
    """The weights in the file's units: about 0 or, where their sum would cancel, about the centre."""
    (fitter, at), schema, units = (
        search.chosen,
        search.job.data.schema,
        search.chosen[0].fits.scaled.design.units,
    )
    scaled, terms, centre = fitter.fits.scaled, fitter.fits.scaled.terms, np.zeros(len(units.centre))
    weights = scaled.scaling.in_file_units(own[at], units, centre)
    reach = np.nan_to_num(
        np.maximum(
            -search.chosen[0].fits.scaled.design.statistics.low,
            search.chosen[0].fits.scaled.design.statistics.high,
        )
    )
    rounding = EPS * (np.abs(weights) @ terms.products(reach)).max()
    if terms.degree > 1 and not rounding < MOST_CANCELLED * search.job.data.train.y.std():
        centre[schema.numbers] = units.centre[schema.numbers]
        weights = scaled.scaling.in_file_units(own[at], units, centre)
    inputs = [
        f"({name}{f'{-value:+}'.removesuffix('.0')})" if value else name
        for name, value in zip(schema.input_names, centre.tolist(), strict=True)
    ]
    names = terms.names(inputs, range(scaled.first, len(terms)))
    classes = {"class": np.repeat(schema.target.labels, len(names))} if schema.outputs > 1 else {}
    return classes | {"term": np.tile(names, schema.outputs), "weight": weights[:, scaled.first :].ravel()}


def _paths(search: Search, own: Floats) -> Table:
    """The scaled weights at every strength, for the terms that weigh most in the chosen fit."""
    (fitter, at), schema, terms = search.chosen, search.job.data.schema, search.chosen[0].fits.scaled.terms
    weights = np.where(fitter.valid.T, own.reshape(len(own), -1), np.nan)
    order = np.lexsort([-np.nanmax(np.abs(weights), axis=0), -np.abs(weights[at])])
    shown = order[(order % len(terms) > 0) | (len(terms) == 1)][:MOST_PATHS]
    names = terms.names(schema.input_names, shown % len(terms))
    if schema.outputs > 1:
        labels = np.array(schema.target.labels)[shown // len(terms)]
        names = list(map("{} for {}".format, names, labels))
    return {
        "term": np.repeat(names, len(weights)),
        **{key: np.tile(values, len(shown)) for key, values in fitter.strengths.items()},
        "scaled_weight": weights[:, shown].T.ravel(),
        "chosen": np.tile(np.arange(len(weights)) == at, len(shown)),
    }


def _columns(search: Search) -> Table:
    """How each column was read: its role, and for categories the baseline and a class's positive."""
    data, schema, target = search.job.data, search.job.data.schema, search.job.data.schema.target
    ends = target.labels if len(target.levels) == 2 else ["", ""]
    group = data.group.name if data.group and search.job.folds.by == "groups" else None
    rows = [
        (target.name, "y", "classes" if target.levels else "numbers", *ends),
        *(
            (each.name, "input", each.kind, each.labels[0] if each.levels else "", "")
            for each in schema.inputs
        ),
        *((name, "group" if name == group else "unused", "", "", "") for name in data.left_out),
    ]
    table = _of_rows(("column", "role", "kind", "baseline", "positive"), rows)
    if len(schema.gaps):
        table["filled"] = np.full(len(rows), np.nan)
        table["filled"][1 + schema.owners[schema.gaps]] = search.chosen[0].fits.scaled.design.statistics.mean[
            schema.gaps
        ]
    return table


def _points(search: Search) -> Table:
    """A sample of the rows with their predictions."""
    data, schema, new, loss, sets = (
        search.job.data,
        search.job.data.schema,
        search.new,
        search.job.settings.loss,
        [],
    )
    drawn = len(schema.numbers) if len(schema.numbers) == len(schema.inputs) <= 2 else 0
    for name, all_rows in data.sets.items():
        order = picked = np.sort(sample(len(all_rows), MOST_POINTS))
        rows = all_rows[picked]
        own = held_out = fitted(search.signal(rows, search.index)[:, 0], loss)
        if name == "training":
            place = np.minimum(np.searchsorted(new.rows, picked), len(new.rows) - 1)
            scored = (new.rows[place] == picked) & (data.validation is None)
            held_out = np.where(scored, fitted(new.signal[place], loss), np.nan)
            order = picked if search.job.folds.by == "rows" else search.job.folds.rank[picked]
        y = class_of(rows.y) if schema.target.levels else rows.y[:, 0]
        values = {"y": y, "fitted": own, "held_out": held_out, "order": order + 1}
        sets.append({"set": np.full(len(y), name)} | _inputs(rows.x[:, :drawn]) | values)
    points = stack(sets)
    return points | ({"class": np.array(schema.target.labels)[points["y"]]} if schema.outputs > 1 else {})


def _surface(search: Search, points: Table) -> dict[str, Table]:
    """For one input or two, the chosen fit on a grid; or each fit, where there are only a few."""
    schema, few = search.job.data.schema, 1 < len(search.places) <= MOST_SIDE_BY_SIDE
    x = np.array([points[key] for key in ("x1", "x2") if key in points])
    if not len(x) or not (few or len(x) == 1 or schema.target.levels):
        return {}
    low, high = np.fmin.reduce(x, axis=1), np.fmax.reduce(x, axis=1)
    if not ((margin := 0.03 * (high - low)) > 0).all():
        return {}
    axes = np.linspace(low - margin, high + margin, CURVE_POINTS if len(x) == 1 else MAP_POINTS)
    grid = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, len(x))
    inputs, surfaces = np.pad(grid, ((0, 0), (0, len(schema.gaps)))), []
    for index in range(len(search.places)) if few else [search.index]:
        values = fitted(search.signal(Rows(inputs, grid), index)[:, 0], search.job.settings.loss)
        surfaces.append(labelled({"fit": index + 1}, _inputs(grid) | {"fitted": values}))
    return {"surface": stack(surfaces)}


def _inputs(x: Floats) -> Table:
    return {f"x{number}": column for number, column in enumerate(x.T, 1)}


def _by_threshold(search: Search) -> dict[str, Table]:
    """The ROC curve of each class against the rest, and for probabilities their calibration, on new rows."""
    new, labels, logistic = (
        search.new,
        search.job.data.schema.target.labels,
        search.job.settings.loss == "logistic",
    )
    if not labels or np.isnan(new.signal).any():
        return {}
    curves, bins, logs, outputs = [], [], log_probabilities(new.signal), new.y.shape[1]
    for at, (label, positive) in enumerate(zip(labels[-outputs:], new.y.T > 0, strict=True)):
        if positive.any() and not positive.all():
            false, true = roc((logs if logistic and outputs > 1 else new.signal)[:, at], positive)
            kept = evenly(len(false), CURVE_POINTS)
            curve = {"false_positive_rate": false[kept], "recall": true[kept]}
            curves.append(labelled({"class": label}, curve))
            if logistic:
                bins.append(labelled({"class": label}, _calibration(np.exp(logs[:, at]), positive)))
    return {name: stack(each) for name, each in (("roc", curves), ("calibration", bins)) if each}


def _calibration(chances: Floats, positive: Bools) -> Table:
    """Three to ten bins of equal width, with about 30 rows each, which give a share to ±0.1."""
    count = min(10, max(3, len(chances) // 30))
    places = np.minimum(chances * count // 1, count - 1)
    _, bins, rows = np.unique(places, return_inverse=True, return_counts=True)
    predicted, observed = np.bincount(bins, chances) / rows, np.bincount(bins, positive) / rows
    return {"predicted": predicted, "observed": observed, "rows": rows}
