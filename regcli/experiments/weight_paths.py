"""`weight-paths`: one data set, fitted at every strength."""

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import all_keys, grid_of, scenario_keys, tidy
from regcli.experiments.curves import Curves
from regcli.experiments.pictures import Probe, data_points, errors, fit_curves, statuses, trial_in
from regcli.experiments.simulation import combine
from regcli.experiments.wording import described, stated
from regcli.learners.base import Fault, LinearModel, WeightPath
from regcli.learners.registry import keys_of
from regcli.montecarlo.job import fits_table, models_of
from regcli.montecarlo.trial import (
    Fitted,
    Trial,
    condition_numbers,
    constrained_optimum,
    posterior_sd,
    prior_scales,
    telling_pair,
)
from regcli.tables.table import Ints, Table, evenly, labelled, length, only, row, stack, take, varying
from regcli.tables.words import aligned, counted, listed, settings

SHOWN_FITS = 4  # both ends of the path, the best, and one more
MOST_LAMBDAS = 3  # at which descent's path along its steps is drawn


def prepare(config: Config) -> Study:
    for panel in config.panels:
        for learner in (model.learner for model in models_of(panel)):
            if not isinstance(learner, LinearModel) or learner.takes_inputs:
                raise InputError(f"learner: {learner.name} has no weights to draw; use lambda-sweep")

    def report(_results: object) -> Report:
        trial = config.trial or 1
        whole = combine(config, [_report(panel, config.seed, trial) for panel in config.panels])
        caveat = f"This is data set {trial} alone. To average over many data sets, use lambda-sweep."
        return Report(whole.tables, (*whole.finding, caveat))

    return Study((), report)


def _report(panel: Panel, seed: int, trial_number: int) -> Report:
    scenario = {key: grid_of(panel, key)[0] for key in scenario_keys(panel)}
    trial = trial_in(panel, scenario, seed, trial_number - 1)
    models = [_path(panel, trial, fitted) for fitted in trial.fitted]
    both = list(zip(trial.fitted, models, strict=True))
    tables = {
        "weight-paths": labelled(scenario | {"trial": trial_number}, stack(models)),
        "weights": stack([_weights(panel, fitted, path) for fitted, path in both]),
        "fits": stack([fit for fitted, path in both for fit in _fits(panel, trial, fitted, path)]),
    } | data_points(trial)
    if panel.loss != "logistic" and (pieces := _two_weights(panel, trial)):
        tables["two-weights"] = stack(pieces)
    return Report(tables, _finding(panel, models))


def _path(panel: Panel, trial: Trial, fitted: Fitted) -> Table:
    model, path, data = fitted.model, fitted.path, fitted.data
    assert isinstance(model.learner, LinearModel) and isinstance(path, WeightPath)
    learner, lam, weights = model.learner, path.lam[0], path.weights[0]
    valid = path.fault[0] == Fault.NONE
    results = errors(trial, fitted) | {
        "omega": learner.omega(weights, model.gamma),
        "d_eff": learner.effective_parameters(data, path)[0],
        "nonzero": np.count_nonzero(weights, axis=1),
    }
    if fitted.log_loss is not None:
        results["log_loss"] = fitted.log_loss
    table = tidy(panel, fits_table(panel, (model,))) | {"lambda": lam}
    if not valid.all():
        results = {name: np.where(valid, value, np.nan) for name, value in results.items()}
    table |= results
    if learner.is_ridge:
        table["condition"] = condition_numbers(data, lam)
    if learner.prior and (variance := _likelihood_variance(panel)):
        scales = {"prior_scale": prior_scales(learner.prior, lam, variance)}
        table |= labelled({"prior": learner.prior}, scales)
    return table | statuses(fitted)


def _likelihood_variance(panel: Panel) -> float:
    """Return v where the loss is −2v times the log-likelihood, or 0 where it is no likelihood."""
    if panel.loss == "logistic":
        return 1.0
    return panel.sigma2[0] if panel.task == "regression" else 0.0


def _weights(panel: Panel, fitted: Fitted, path: Table) -> Table:
    assert isinstance(fitted.path, WeightPath)
    weights = np.where((path["status"] == "ok")[:, None], fitted.path.weights[0], np.nan)
    term, strength = np.indices(weights.T.shape).reshape(2, -1)
    return take(only(path, all_keys(panel)), strength) | {
        "order": fitted.model.basis.terms[term],
        "weight": weights.T.ravel(),
    }


def paths_of(panel: Panel, model: Table) -> list[Table]:
    """Cut one model's rows into the paths that are drawn."""
    return Curves.of_strength(panel, model).split(model, MOST_LAMBDAS)


def _shown(path: Table) -> Ints:
    """Choose a few strengths from one end of the path to the other, the best among them."""
    valid = np.flatnonzero(path["status"] == "ok")
    if not len(valid):
        return np.zeros(1, np.intp)
    places, best = evenly(len(valid), SHOWN_FITS), np.argmin(path["e_out"][valid])
    if best not in places:
        places[1 + np.argmin(np.abs(places[1:-1] - best))] = best
    return valid[places]


def _fits(panel: Panel, trial: Trial, fitted: Fitted, path: Table) -> list[Table]:
    model, pieces = fitted.model, []
    numbered = paths_of(panel, path | {"index": np.arange(length(path))})
    for index in np.concatenate([rows["index"][_shown(rows)] for rows in numbered]):
        fit = row(path, index)
        table = fit_curves(trial, fitted, index)
        if fit.get("prior") == "Gaussian" and model.learner.is_ridge:
            probe = Probe.of(trial)
            terms = probe.read(model.features(probe.at[None])[0].T).T
            table["fit_sd"] = posterior_sd(fitted.data, terms, fit["lambda"], panel.sigma2[0])
        pieces.append(labelled({key: fit[key] for key in all_keys(panel) if key in fit}, table))
    return pieces


def _two_weights(panel: Panel, trial: Trial) -> list[Table]:
    """Tabulate the constraint set of each learner that can be given a budget."""
    pieces = []
    for name, fitted in zip(panel.learner, trial.fitted, strict=True):
        learner, pair = fitted.model.learner, telling_pair(fitted.data)
        if "budget" not in keys_of(name) or panel.processed or pair is None:
            continue
        assert isinstance(learner, LinearModel)
        first, second = fitted.model.basis.terms[pair]
        found = constrained_optimum(fitted.data, pair, name, learner)
        parts = {"least-squares": found.least_squares[None], "constrained": found.constrained[None]}
        parts |= {"boundary": found.boundary} | {f"contour-{k}": c for k, c in enumerate(found.contours, 1)}
        for part, points in (parts | {"descent": found.descent[None]}).items():
            keys = {"learner": learner.name, "order_a": first, "order_b": second, "part": part}
            pieces.append(labelled(keys, {"weight_a": points[:, 0], "weight_b": points[:, 1]}))
    return pieces


def _finding(panel: Panel, paths: list[Table]) -> tuple[str, ...]:
    """Give each learner's best fit between the two ends of its path."""
    claims, lines = [], [["", "", "E_in", "E_out", "non-zero weights", "d_eff"]]
    for path in paths:
        name, valid = described(panel, row(path, 0), ["learner"]), take(path, path["status"] == "ok")
        claim = f"{name} has no fit"
        if length(valid):
            curves, best = Curves.of_strength(panel, path), int(np.argmin(valid["e_out"]))
            keys = [*varying(curves.keys(path)), curves.along]
            claim = f"{name} does best" if length(valid) > 1 else f"{name} was fitted"
            if place := settings(row(valid, best), keys):
                claim += f" at {place}"
            for index in sorted({0, best, length(valid) - 1}):
                values = (stated(valid, measure, index) for measure in ("e_in", "e_out", "nonzero", "d_eff"))
                lines.append(["" if index else name, settings(row(valid, index), keys), *values])
        if reasons := sorted(set(path["reason"].tolist()) - {""}):
            claim += f" (with {counted(length(path) - length(valid), 'fit')} unresolved: {listed(reasons)})"
        claims.append(claim)
    return f"on this data set {listed(claims)}.", aligned(lines) if len(lines) > 1 else ""
