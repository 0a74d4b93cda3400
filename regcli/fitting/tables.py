"""The tables of a fit. Those that only the figures need stay small however large the file is."""

from collections.abc import Sequence

import numpy as np

from regcli.fitting.candidate import Model
from regcli.fitting.checks import Check
from regcli.fitting.curve import learning_curve
from regcli.fitting.dataset import Dataset
from regcli.fitting.diagnosis import Diagnosis
from regcli.fitting.model import fitted_value
from regcli.fitting.offsets import layers
from regcli.fitting.products import standardised
from regcli.fitting.scaling import ScaledDesign
from regcli.fitting.schema import Rows, Schema, class_of, sample
from regcli.fitting.scores import log_probabilities, roc
from regcli.fitting.search import Search
from regcli.fitting.trials import Answer, Fitted
from regcli.learners.base import EPS, Fault, LinearModel
from regcli.tables.table import Bools, Floats, Table, evenly, labelled, stack

# What a figure can show: points, lines, panels, and points along a curve and along a side of a map.
MOST_POINTS, MOST_PATHS, MOST_SIDE_BY_SIDE, CURVE_POINTS, MAP_POINTS = 1000, 30, 6, 300, 70
EFFECT_ROWS = 20  # over which the effect of an input is averaged
EFFECT_QUANTILES = np.linspace(0, 1, 41)  # of an input, at which its effect is found
MOST_CANCELLED = 1e-6  # the rounding of the weights' sum, as a share of y's spread


def tables(diagnosis: Diagnosis) -> dict[str, Table]:
    search, (fitted, at) = diagnosis.search, diagnosis.search.chosen
    found = {
        "fit": _fits(search),
        "diagnosis": _diagnosis(diagnosis),
        "new-rows": stack([_answer(search, each) for each in search.shown]),
        "checks": _of_rows(Check._fields, diagnosis.checks),
        "columns": _columns(search),
        "learning-curve": learning_curve(search),
    }
    if fitted.linear and (weights := fitted.weights) is not None:
        scaled = fitted.linear[0].scaled
        found |= {"weights": _weights(scaled, weights[at]), "weight-paths": _paths(search, scaled, weights)}
        found |= _effects(search.job.data, layers(fitted.linear[0].model)[0], slice(at, at + 1))
    points = _points(search)
    return found | {"points": points} | _surface(search, points) | _by_threshold(search)


def _of_rows(names: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return {name: np.array([row[at] for row in rows], str) for at, name in enumerate(names)}


def _answer(search: Search, answer: Answer) -> Table:
    measure = search.job.measure
    mean, (low, high) = answer.mean(measure), answer.range(measure)
    row = {"kind": answer.question.kind, "column": answer.question.column, "e_new": mean.value}
    row |= {
        "e_new_se": mean.se or np.nan,
        "e_low": low,
        "e_high": high,
        "e_constant": answer.constant[measure].mean(),
    }
    return {key: np.array([value]) for key, value in row.items()}


def _diagnosis(diagnosis: Diagnosis) -> Table:
    """Describe the question with the highest error, so that a script is never flattered."""
    search, measure = diagnosis.search, diagnosis.search.job.measure
    worst = search.worst(search.shown)
    row = {
        "verdict": diagnosis.verdict,
        "folds_by": worst.question.kind,
        "e_new": worst.mean(measure).value,
        "e_new_se": worst.mean(measure).se or np.nan,
        "e_shuffled": search.answers[0].mean(measure).value,
        "e_constant": worst.constant[measure].mean(),
        "measure": search.job.scorer.measures[measure].replace("log-loss", "deviance"),
    }
    return {key: np.array([value]) for key, value in (row | worst.summary).items()}


def _fits(search: Search) -> Table:
    """One row for each fit that was compared."""
    job, fitted, points = search.job, search.fitted, len(search.job.data.train)
    table = stack([_keys(each) for each in fitted])
    faults = np.hstack([each.fits.fault for each in fitted])
    training = np.hstack([each.training for each in fitted])
    e_aug = training[0] + np.hstack(list(map(_penalty, fitted))) / points
    e_val, se = np.where(np.isnan(training), np.nan, [search.scores.mean, search.scores.se])
    test = job.data.test
    e_test = np.hstack([job.scorer.among(test.y).mean(each.fits, test) for each in fitted]) if test else None
    for at, name in enumerate(job.scorer.columns):
        table |= {f"{name}_in": training[at], "e_aug": e_aug}
        table |= {f"{name}_val": e_val[at], f"{name}_val_se": se[at]}
        if e_test is not None:
            table[f"{name}_test"] = e_test[at]
        table[f"{name}_constant"] = np.full(len(faults), search.constant[at])
    table |= {"chosen": np.arange(len(faults)) == search.index, "objective": e_aug * points}
    table["nonzero"] = np.hstack(list(map(_nonzero, fitted)))
    table["basis"] = np.array([_basis_name(each) for each, _ in search.places])
    if job.selector.column:
        table[job.selector.column] = job.selector.tabulated(search.compared, search.index, points)
    reasons = {
        "separable data has no finite fit": faults == Fault.SEPARABLE,
        "the fit did not converge": faults == Fault.UNCONVERGED,
        "a refit without the held-out rows has no solution": np.isnan(e_val[0]),
        "it does not clearly beat the best line under each question": np.isinf(search.compared)
        & (table["basis"] != table["basis"][0]),
    }
    return table | {"reason": np.select(list(reasons.values()), list(reasons), "")}


def _basis_name(fitted: Fitted) -> str:
    return (
        "" if fitted.learner.takes_inputs else "formulas" if isinstance(fitted.basis, tuple) else fitted.basis
    )


def _keys(fitted: Fitted) -> Table:
    keys = {"learner": str(fitted.learner.name), "degree": fitted.candidate.degree}
    return {key: np.full(fitted.learner.fits, value) for key, value in keys.items()} | fitted.strengths


def _nonzero(fitted: Fitted) -> Floats:
    weights = fitted.weights
    return (
        np.full(fitted.learner.fits, np.nan) if weights is None else weights[..., 1:].any(axis=1).sum(axis=1)
    )


def _penalty(fitted: Fitted) -> Floats:
    """Return λ·Ω, where one objective was minimised."""
    learner = fitted.learner
    if not (fitted.linear and isinstance(learner, LinearModel) and len(fitted.data.z) == 1):
        return np.full(learner.fits, np.nan)
    path = fitted.linear[1]
    omega = learner.omega(path.weights[0], fitted.data.gamma)
    return np.where(omega > 0, path.lam[0] * omega, 0)


def _weights(scaled: ScaledDesign, own: Floats) -> Table:
    """The weights in the file's units: about 0 or, where their sum would cancel, about the centre."""
    design, terms = scaled.design, scaled.terms
    schema, units, centre = design.schema, design.units, np.zeros(len(design.units.centre))
    weights = scaled.scaling.in_file_units(own, units, centre)
    reach = np.nan_to_num(
        np.maximum(
            -design.statistics.low,
            design.statistics.high,
        )
    )
    rounding = EPS * (np.abs(weights) @ terms.products(reach)).max()
    if terms.degree > 1 and not rounding < MOST_CANCELLED * design.rows.y.std():
        centre[schema.numbers] = units.centre[schema.numbers]
        weights = scaled.scaling.in_file_units(own, units, centre)
    inputs = [
        f"({name}{f'{-value:+}'.removesuffix('.0')})" if value else name
        for name, value in zip(schema.input_names, centre.tolist(), strict=True)
    ]
    names = terms.names(inputs, range(scaled.first, len(terms)))
    classes = {"class": np.repeat(schema.target.labels, len(names))} if schema.outputs > 1 else {}
    return classes | {"term": np.tile(names, schema.outputs), "weight": weights[:, scaled.first :].ravel()}


def _paths(search: Search, scaled: ScaledDesign, own: Floats) -> Table:
    """The scaled weights at every strength, for the terms that weigh most in the chosen fit."""
    (fitted, at), schema, terms = search.chosen, scaled.design.schema, scaled.terms
    weights = np.where(fitted.valid.T, own.reshape(len(own), -1), np.nan)
    order = np.lexsort([-np.nanmax(np.abs(weights), axis=0), -np.abs(weights[at])])
    shown = order[(order % len(terms) > 0) | (len(terms) == 1)][:MOST_PATHS]
    names = terms.names(schema.input_names, shown % len(terms))
    if schema.outputs > 1:
        labels = np.array(schema.target.labels)[shown // len(terms)]
        names = list(map("{} for {}".format, names, labels))
    return {
        "term": np.repeat(names, len(weights)),
        **{key: np.tile(values, len(shown)) for key, values in fitted.strengths.items()},
        "scaled_weight": weights[:, shown].T.ravel(),
        "chosen": np.tile(np.arange(len(weights)) == at, len(shown)),
    }


def _columns(search: Search) -> Table:
    """How each column was read: its role, and for categories the baseline and a class's positive."""
    data, schema, target = search.job.data, search.job.data.schema, search.job.data.schema.target
    ends = target.labels if len(target.levels) == 2 else ["", ""]
    keys = [each.name for each in data.keys]
    rows = [
        (target.name, "y", "classes" if target.levels else "numbers", *ends),
        *(
            (
                each.name,
                "input",
                "labels" if each.is_label else each.kind,
                each.labels[0] if each.has_indicators else "",
                "",
            )
            for each in schema.inputs
        ),
        *((name, "group" if name in keys else "unused", "", "", "") for name in data.left_out),
    ]
    table = _of_rows(("column", "role", "kind", "baseline", "positive"), rows)
    if len(schema.gaps):
        table["filled"] = np.full(len(rows), np.nan)
        table["filled"][1 + schema.owners[schema.gaps]] = np.nanmean(data.train.x[:, schema.gaps], axis=0)
    return table


def _effects(data: Dataset, model: Model, at: slice) -> dict[str, Table]:
    """The partial dependence (Friedman, 2001) of the fit on each input, for those that move it most.

    It is the mean signal of some rows when that input is set to each of its values, less their own mean.
    In an additive model that is just the input's line or curve.
    """
    schema = data.schema
    if schema.is_curve:
        return {}
    rows = data.train[sample(len(data.train), MOST_POINTS)]
    # Only the inputs that correlate most with the fit are examined, since a file may have thousands.
    correlations = standardised(model.signal(rows, at)[:, 0]).T @ standardised(rows.x)
    likeliest = schema.owners[np.argsort(-np.square(correlations).sum(axis=0))]
    owners = list(dict.fromkeys(likeliest.tolist()))[: 2 * MOST_SIDE_BY_SIDE]
    classes = [{"class": each} for each in schema.target.labels] if schema.outputs > 1 else [{}]
    found = []
    for owner in owners:
        variable = schema.inputs[owner]
        observed = rows.x[:, schema.spans[owner]]
        if variable.is_label or np.isnan(observed).all():
            continue
        if variable.levels:
            values = np.eye(len(variable.levels))[:, 1:]
            table = {"level": np.array(variable.labels)}
        else:
            values = np.unique(np.nanquantile(observed, EFFECT_QUANTILES, method="nearest"))[:, None]
            table = {"value": values[:, 0]}
        effects = _partial_dependence(model, at, schema, rows[:EFFECT_ROWS], owner, values)
        curves = [
            labelled({"input": variable.name} | label, table | {"effect": effect})
            for label, effect in zip(classes, effects.T, strict=True)
        ]
        found.append((effects.std(axis=0).max(), stack(curves)))
    largest = sorted(found, key=lambda pair: -pair[0])[:MOST_SIDE_BY_SIDE]
    return {"effects": stack([table for _, table in largest])} if largest else {}


def _partial_dependence(
    model: Model, at: slice, schema: Schema, rows: Rows, owner: int, values: Floats
) -> Floats:
    """Return (values, outputs), for the values that one variable's inputs are given in turn."""
    x = np.tile(rows.x, (len(values), 1))
    x[:, schema.owners == owner] = 0  # also its indicator of a missing value
    x[:, schema.spans[owner]] = values.repeat(len(rows), axis=0)
    signals = model.signal(Rows(x, x[:, :0]), at).reshape(len(values), len(rows), -1)
    return np.asarray(signals.mean(axis=1) - model.signal(rows, at)[:, 0].mean(axis=0))


def _points(search: Search) -> Table:
    """A sample of the rows with their predictions."""
    data, schema, answer, sets = search.job.data, search.job.data.schema, search.main, []
    drawn = len(schema.numbers) if len(schema.numbers) == len(schema.inputs) <= 2 else 0
    for name, all_rows in data.sets.items():
        order = picked = np.sort(sample(len(all_rows), MOST_POINTS))
        rows, fold = all_rows[picked], np.full(len(picked), -1)
        own = held_out = _fitted(search, search.signal(rows, search.index)[:, 0])
        if name == "training":
            place = np.minimum(np.searchsorted(answer.rows, picked), len(answer.rows) - 1)
            scored = (answer.rows[place] == picked) & (data.validation is None)
            folds = answer.question.folds
            held_out = np.where(scored, _fitted(search, answer.signal[place]), np.nan)
            order = picked if folds.by == "rows" else folds.rank[picked]
            fold = np.where(scored, folds.labels[picked], -1)
        y = class_of(rows.y) if schema.target.levels else rows.y[:, 0]
        values = {"y": y, "fitted": own, "held_out": held_out, "order": order + 1, "fold": fold + 1}
        sets.append({"set": np.full(len(y), name)} | _inputs(rows.x[:, :drawn]) | values)
    points = stack(sets)
    return points | ({"class": np.array(schema.target.labels)[points["y"]]} if schema.outputs > 1 else {})


def _fitted(search: Search, signal: Floats) -> Floats:
    return fitted_value(signal, search.job.data.schema.outputs, search.job.settings.loss)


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
        values = _fitted(search, search.signal(Rows(inputs, grid), index)[:, 0])
        surfaces.append(labelled({"fit": index + 1}, _inputs(grid) | {"fitted": values}))
    return {"surface": stack(surfaces)}


def _inputs(x: Floats) -> Table:
    return {f"x{number}": column for number, column in enumerate(x.T, 1)}


def _by_threshold(search: Search) -> dict[str, Table]:
    """The ROC curve of each class against the rest, and for probabilities their calibration, on new rows."""
    new = search.main
    labels = search.job.data.schema.target.labels
    logistic = search.job.settings.loss == "logistic"
    if not labels or np.isnan(new.signal).any():
        return {}
    curves, bins, logs, outputs = [], [], log_probabilities(new.signal[:, :-1]), new.y.shape[1]
    for at, (label, positive) in enumerate(zip(labels[-outputs:], new.y.T > 0, strict=True)):
        if positive.any() and not positive.all():
            false, true = roc((logs if logistic and outputs > 1 else new.ranking)[:, at], positive)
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
