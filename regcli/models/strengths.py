"""Grids made from the data, wide enough that their ends mean no brake and all brake."""

import math
from dataclasses import replace

import numpy as np

from regcli.config.settings import FitSettings
from regcli.learners.base import Problem
from regcli.learners.spectrum import decompose
from regcli.tables.table import Floats

MOST_LAMBDAS = 60
MOST_STEPS = 10_000
MOST_SUBSET = 10


def with_strengths(name: str, settings: FitSettings, problem: Problem) -> FitSettings:
    """Fill in whichever grid this learner needs and the user has not given."""
    if name == "subset":
        sizes = range(min(int(np.count_nonzero(problem.gamma)), MOST_SUBSET) + 1)
        return replace(settings, subset_size=settings.subset_size or tuple(sizes))
    if name == "descent":
        steps = np.unique(np.geomspace(1, MOST_STEPS, 33).round().astype(int))
        return replace(settings, steps=settings.steps or tuple(steps.tolist()))
    if settings.lambda_ or settings.budget:
        return settings
    return replace(settings, lambda_=lambda_grid(name, settings, problem))


def lambda_grid(
    name: str, settings: FitSettings, problem: Problem, most: int = MOST_LAMBDAS
) -> tuple[float, ...]:
    """Ridge acts where λ nears a squared singular value; lasso is all brake at twice the steepest slope."""
    spectrum = decompose(problem.z, problem.gamma)
    active = spectrum.penalised[0] & (spectrum.singular[0] > 0)
    if not active.any():
        return (0.0,)
    singular = spectrum.singular[0, active]
    weakest = max(singular.min() / singular.max(), 1e-5 if settings.scale != "none" else 1e-15) ** 2
    logistic = settings.loss == "logistic"
    ends: list[float] = []
    if name != "lasso":
        ends += [singular.max() ** 2 * factor for factor in (weakest / (1e5 if logistic else 1e3), 1e3)]
    if name != "ridge":
        share = settings.l1_share if name == "elastic-net" else 1.0
        slope = _steepest_slope(problem, spectrum.left[0][:, ~spectrum.penalised[0]])
        ends += [slope * min(1e-4, weakest / 100), 3 * slope / max(share, 1e-3)] * bool(slope)
    # Logistic fits may not exist at λ = 0, and with more terms than rows lasso's are not unique there.
    unbraked = not logistic and (name == "ridge" or problem.points > len(problem.gamma))
    return (0.0,) * unbraked + _round_values(min(ends, default=1), max(ends, default=1), most)


def _steepest_slope(problem: Problem, free: Floats) -> float:
    residuals = problem.y[0] - free @ (free.T @ problem.y[0])
    penalised = problem.gamma > 0
    return float((np.abs(residuals @ problem.z[0])[penalised] / problem.gamma[penalised]).max())


def _round_values(low: float, high: float, most: int) -> tuple[float, ...]:
    """Return a log grid over whole decades, of values that are short to print and to type."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for leads in ("1 1.5 2 3 5 7", "1 2 3 5", "1 2 5", "1 3", "1"):
        values = [float(f"{lead}e{power}") for power in range(first, last) for lead in leads.split()]
        if len(values) <= most:
            break
    return (*values[:: math.ceil(len(values) / most) or 1], float(f"1e{last}"))
