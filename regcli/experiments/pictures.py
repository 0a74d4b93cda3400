"""One trial as tables for a figure: its points, its target, its fits and their errors."""

from typing import NamedTuple

import numpy as np

from regcli.config.settings import Panel
from regcli.experiments.columns import REASONS
from regcli.experiments.estimates import ROUNDING
from regcli.learners.base import Fault
from regcli.montecarlo.query import REASON_WORDS, Reason
from regcli.montecarlo.trial import Fitted, Trial, single_trial
from regcli.tables.table import Floats, Row, Table

MOST_INPUTS = 60  # whose effects are pictured; more marks would run together on a slide


class Probe(NamedTuple):
    """Where a function is evaluated for a picture: along x or, with many inputs, a unit step along each."""

    x: Floats  # the picture's horizontal axis
    at: Floats  # the inputs at which the function is evaluated

    @classmethod
    def of(cls, trial: Trial, points: int = 401) -> "Probe":
        if trial.x.ndim > 1:
            count = min(trial.x.shape[1], MOST_INPUTS)
            return cls(np.arange(1.0, count + 1), np.eye(count + 1, trial.x.shape[1], -1))
        # The points are crowded towards the ends, where polynomials turn fastest.
        x = np.sin(np.linspace(-np.pi / 2, np.pi / 2, points)).round(6)
        return cls(trial.problem.in_domain(x), x)

    def read(self, values: Floats) -> Floats:
        """Turn a function's values at `at`, along the last axis, into what is drawn."""
        return values if self.at.ndim == 1 else values[..., 1:] - values[..., :1]

    def total_square(self, curves: Floats) -> Floats:
        """Return the integral of each drawn curve's square or, with many inputs, its sum."""
        squares = curves**2
        return np.asarray(np.trapezoid(squares, self.x) if self.at.ndim == 1 else squares.sum(axis=-1))


def trial_in(panel: Panel, scenario: Row, seed: int, index: int, one_target: bool = False) -> Trial:
    """Draw and fit one data set of the scenario that a table's row names."""
    return single_trial(
        panel,
        seed,
        index,
        scenario["n"],
        scenario[panel.target_key],
        scenario["sigma2"],
        one_target=one_target,
    )


def fit_curves(trial: Trial, fitted: Fitted, strength: int) -> Table:
    """Tabulate the target and one fit, which is empty if it does not solve its objective."""
    probe, valid = Probe.of(trial), fitted.path.fault[0, strength] == Fault.NONE
    fit = np.where(valid, probe.read(fitted.predict(probe.at)[strength]), np.nan)
    return {"x": probe.x, "target": probe.read(trial.target_at(probe.at)), "fit": fit}


def data_points(trial: Trial) -> dict[str, Table]:
    """Tabulate a data set, if it has one input to draw it along."""
    return {"points": {"x": trial.problem.in_domain(trial.x), "y": trial.y}} if trial.x.ndim == 1 else {}


def errors(trial: Trial, fitted: Fitted) -> Table:
    """Return each strength's errors: 0 where they are only rounding, empty where the fit is unresolved."""
    valid, least = fitted.path.fault[0] == Fault.NONE, ROUNDING * np.mean(trial.y**2)
    both = {"e_in": fitted.e_in, "e_out": fitted.e_out}
    return {name: np.select([~valid, value <= least], [np.nan, 0.0], value) for name, value in both.items()}


def statuses(fitted: Fitted) -> Table:
    """Say of each strength whether its fit solves the objective, and why not."""
    reasons = np.array([REASONS[fault] for fault in Fault])[fitted.path.fault[0]]
    return {"status": np.where(reasons == Reason.NONE, "ok", "unresolved"), "reason": REASON_WORDS[reasons]}
