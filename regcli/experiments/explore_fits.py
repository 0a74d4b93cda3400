"""The data sets that `explore` pictures: a few of one target, each fitted at every setting of the sliders.

A fit is tabulated as its coefficients c_k, so that its curve is Σ c_k·L_k(x) over the tabulated Legendre
polynomials. That takes a few numbers where the curve itself would take hundreds.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.bases.polynomials import polynomials
from regcli.config.settings import Panel
from regcli.experiments.columns import REASONS
from regcli.experiments.estimates import ROUNDING
from regcli.learners.base import Fault, WeightPath
from regcli.montecarlo.job import Job, Model, models_of
from regcli.montecarlo.query import REASON_WORDS
from regcli.montecarlo.simulate import DataSets, scored_fits
from regcli.problems.base import resized
from regcli.problems.draws import Draws
from regcli.tables.table import Arrays, Floats, Table, labelled, length, stack, take

DATA_SETS = 10
CURVE_POINTS = 241
# The range of y holds at least this many rounding steps, so a rounded coefficient moves a curve by a pixel.
STEPS = 1000
DIGITS = 8  # significant digits of a data set's errors, which is more than `verify` compares


def data_set_tables(panel: Panel, seed: int, keys: Table) -> dict[str, Table]:
    """Tabulate the targets, the points and the fits. `keys` names the settings, in the engine's order."""
    qf, sigma2 = np.repeat(panel.qf, len(panel.sigma2)), np.tile(panel.sigma2, len(panel.qf))
    job = Job(panel, models_of(panel), np.array(panel.n), qf, sigma2, frozenset({"e_in"}), seed)
    drawn = [_data_sets(replace(job, sizes=np.array([n]))) for n in panel.n]
    points = stack([table for sets in drawn for table in _points(sets)])
    # The points of a curve are crowded towards the ends, where polynomials turn fastest.
    x = np.sin(np.linspace(-np.pi / 2, np.pi / 2, CURVE_POINTS)).round(6)
    along = {"x": job.problem.in_domain(x)}
    targets = job.problem.functions(x) @ drawn[0].targets[0]
    return {
        "points": points,
        "target": stack(
            [labelled({"qf": q}, along | {"target": f}) for q, f in zip(panel.qf, targets.T, strict=True)]
        ),
        "terms": along | {f"term_{k}": term for k, term in enumerate(polynomials(x, job.model_size).T)},
    } | _fit_tables(drawn, keys, _resolution(points["y"]))


def _data_sets(job: Job) -> DataSets:
    """Give the first trial's target to the inputs and the noise of each of the first trials."""
    sets = DataSets.draw(job, Draws(job.seed, 0, DATA_SETS))
    return replace(sets, targets=sets.targets[:1].repeat(DATA_SETS, axis=0))


def _points(sets: DataSets) -> list[Table]:
    job, n = sets.job, sets.x.shape[1]
    inputs = {"trial": np.arange(1, DATA_SETS + 1).repeat(n), "x": job.problem.in_domain(sets.x).ravel()}
    return [
        labelled({"n": n, "qf": qf, "sigma2": sigma2}, inputs | {"y": y.ravel()})
        for qf, sigma2, (_, y) in zip(job.target_sizes, job.sigma2, sets.scenarios(), strict=True)
    ]


def _resolution(y: Floats) -> float:
    """Return the step to which coefficients are rounded: 1, 2 or 5 times a power of ten."""
    lead, _, power = f"{(np.ptp(y) or abs(y[0]) or 1) / STEPS:e}".partition("e")
    return float(f"{max(step for step in (1, 2, 5) if step <= float(lead))}e{power}")


def _fit_tables(drawn: list[DataSets], keys: Table, resolution: float) -> dict[str, Table]:
    """Tabulate the fit to each data set, and their average, at every setting. `drawn` has one entry per N."""
    fitted = [[_fitted(model, sets) for sets in drawn] for model in drawn[0].job.models]

    def by_setting(name: str) -> NDArray[Any]:
        """Put one result in the order of `keys`, which is fit, N, scenario: (settings, data sets, …)."""
        joined = np.concatenate([np.stack([each[name] for each in by_n], axis=1) for by_n in fitted])
        return joined.reshape(length(keys), *joined.shape[3:])

    fault = by_setting("fault")
    failed = fault != Fault.NONE
    coefficients = np.where(failed[..., None], np.nan, by_setting("coefficients"))
    setting, trial = np.indices(fault.shape).reshape(2, -1)
    fits = take(keys, setting) | {"trial": trial + 1}
    for name in ("e_in", "e_out"):
        fits[name] = significant(np.where(failed, np.nan, by_setting(name)).ravel(), DIGITS)
    reasons = REASON_WORDS.astype(object)[[REASONS[each] for each in Fault]]
    fits["reason"] = reasons[fault.ravel()]
    return {
        "fits": fits | _coefficient_columns(coefficients, resolution),
        "average-fit": keys | _coefficient_columns(coefficients.mean(axis=1), resolution),
    }


def _coefficient_columns(coefficients: Floats, resolution: float) -> Table:
    steps = np.round(coefficients / resolution).reshape(-1, coefficients.shape[-1])
    columns = rounded_for(steps * resolution, resolution).T
    return labelled({"resolution": resolution}, {f"coefficient_{k}": each for k, each in enumerate(columns)})


def _fitted(model: Model, sets: DataSets) -> Arrays:
    """Return the faults, errors and coefficients of a model's fits: (strengths, scenarios, data sets, …)."""
    scenarios = []
    for (scored,) in scored_fits(model, sets):
        assert isinstance(scored.path, WeightPath)
        found, rounding = scored.measures(sets.job.measures), ROUNDING * np.mean(scored.data.y**2)
        errors = {name: np.where(found[name] <= rounding, 0, found[name]) for name in ("e_in", "e_out")}
        coefficients = resized(model.basis.coefficients(scored.path.weights), sets.job.model_size + 1)
        coefficients[..., model.size + 1 :] = np.nan  # terms that only a larger model has
        scenarios.append(errors | {"fault": found["fault"], "coefficients": coefficients})
    return {name: np.moveaxis(np.array([each[name] for each in scenarios]), 2, 0) for name in scenarios[0]}


def rounded_for(values: Floats, step: float) -> Floats:
    """Round to the decimal place of the first digit of `step`."""
    return values.round(-int(np.floor(np.log10(step))))


def significant(values: Floats, digits: int) -> Floats:
    """Round to significant digits, so that the numbers are short as text."""
    sized = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    places = np.minimum(digits - 1 - np.floor(np.log10(sized)), 300)
    # Only whole powers of ten are used, since a factor such as 0.1 is itself rounded.
    up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
    rounded: Floats = np.round(values * up / down) * down / up
    return rounded
