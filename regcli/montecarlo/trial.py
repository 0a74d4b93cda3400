"""Single trials in full, for pictures, and exact properties of the fits to one data set."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regcli.config.settings import Panel
from regcli.learners.base import BLOCK, EPS, Data, Fault, LinearModel, Path
from regcli.learners.registry import make_learner
from regcli.learners.solvers.spectrum import decompose, least_squares
from regcli.montecarlo.job import Job, Model, models_of
from regcli.montecarlo.simulate import DataSets, scored_fits
from regcli.problems.base import Problem, resized
from regcli.problems.draws import Draws
from regcli.tables.table import Floats, Ints


class Fitted(NamedTuple):
    model: Model
    data: Data  # a batch of one
    path: Path
    e_in: Floats  # (strengths,)
    e_out: Floats
    log_loss: Floats | None  # under logistic loss

    def predict(self, x: Floats) -> Floats:
        """Return the fits at some inputs: (strengths, points)."""
        return np.asarray(self.path.predict(self.model.features(x[None]))[0])


class Trial(NamedTuple):
    problem: Problem
    x: Floats  # (points,) or (points, inputs)
    y: Floats
    target: Floats  # coefficients of the problem's functions
    fitted: tuple[Fitted, ...]

    def target_at(self, x: Floats) -> Floats:
        return self.problem.functions(x) @ self.target

    def best_approximation(self, model: Model, x: Floats) -> Floats:
        """Return, at some inputs, the model's closest function to the target."""
        basis, problem = model.basis, self.problem
        terms = problem.orthonormal(problem.coefficients(basis, np.eye(len(basis.terms)))).T
        inside, scale = resized(problem.orthonormal(self.target), len(terms)), np.linalg.norm(terms, axis=0)
        return np.asarray(basis.features(x[None])[0] @ (np.linalg.lstsq(terms / scale, inside)[0] / scale))


def _job(panel: Panel, seed: int, n: int, target_size: int, sigma2: float) -> Job:
    cell = np.array([n]), np.array([target_size]), np.array([sigma2])
    return Job(panel, models_of(panel), *cell, frozenset({"e_in", "log_loss"}), seed)


def _sets(job: Job, start: int, count: int, one_target: bool) -> DataSets:
    """Draw some trials' data sets: for their own targets, or all for the first trial's."""
    sets = DataSets.draw(job, Draws(job.seed, start, count))
    if not one_target:
        return sets
    return replace(sets, targets=job.problem.targets(Draws(job.seed, 0, 1)).repeat(count, axis=0))


def single_trial(
    panel: Panel, seed: int, trial: int, n: int, target_size: int, sigma2: float, one_target: bool = False
) -> Trial:
    """Return the data set that a simulation draws for this trial, counted from 0, and the fits to it."""
    job = _job(panel, seed, n, target_size, sigma2)
    sets, fitted = _sets(job, trial, 1, one_target), []
    for model in job.models:
        (scored,) = next(scored_fits(model, sets))
        one = {name: values[0] for name, values in scored.measures(job.measures).items()}
        log_loss = one["log_loss"] if model.learner.loss == "logistic" else None
        fitted.append(Fitted(model, scored.data, scored.path, one["e_in"], one["e_out"], log_loss))
    return Trial(job.problem, sets.x[0], scored.data.y[0], scored.task.target[0], tuple(fitted))


def refits(panel: Panel, seed: int, count: int, n: int, target_size: int, sigma2: float, x: Floats) -> Floats:
    """Fit the first trial's target on each trial's inputs and noise, and predict at x: (trials, points).

    The panel names one fit. Where that does not solve its objective, the predictions are NaN.
    """
    job, found = _job(panel, seed, n, target_size, sigma2), []
    (model,) = job.models
    batch = max(1, BLOCK // (max(n, len(x)) * (model.size + job.problem.last + 2)))
    for start in range(0, count, batch):
        (scored,) = next(scored_fits(model, _sets(job, start, min(batch, count - start), one_target=True)))
        fits = scored.path.predict(model.features(x[None]))[:, 0]
        found.append(np.where(scored.path.fault == Fault.NONE, fits, np.nan))
    return np.concatenate(found)


TURN = np.linspace(0, 2 * np.pi, 121)
CIRCLE = np.stack([np.cos(TURN), np.sin(TURN)], axis=1).round(12)
# How far the constraint set reaches, as a share of the least-squares weights. Anything below 1 makes it bind,
# and about a half leaves room to draw both it and the contours.
REACH = 0.45


def condition_numbers(data: Data, lam: Floats) -> Floats:
    """Return the condition number of ZᵀZ + λΓ at each λ; inf where float64 finds it singular."""
    factor, finite = np.linalg.qr(data.z[0], "r"), np.isfinite(lam)  # a budget of 0 has λ = ∞
    roots = (np.vstack([factor, np.diag(np.sqrt(value * data.gamma))]) for value in np.where(finite, lam, 0))
    largest, smallest = np.array([np.linalg.svd(root, compute_uv=False)[[0, -1]] for root in roots]).T
    regular = smallest > 1000 * EPS * largest
    ratios: Floats = np.divide(largest, smallest, out=np.full(len(lam), np.inf), where=regular)
    return np.where(finite, ratios**2, np.nan)


def prior_scales(prior: str, lam: Floats, variance: float) -> Floats:
    """Return the scale of the prior whose posterior mode is the fit, for a weight with γ = 1.

    The objective is −2·variance times the log posterior, so ridge has a Gaussian of standard deviation
    √(variance/λ) and the lasso a Laplace law of scale 2·variance/λ.
    """
    ratio = np.divide(variance, lam, out=np.full(len(lam), np.inf), where=lam > 0)
    scales: Floats = np.sqrt(ratio) if prior == "Gaussian" else 2 * ratio
    return scales


def posterior_sd(data: Data, features: Floats, lam: float, sigma2: float) -> Floats:
    """Return the standard deviation of f(x) under ridge's posterior; NaN if that is improper."""
    terms = len(data.gamma)
    spectrum = decompose(np.pad(data.z, ((0, 0), (0, terms), (0, 0))), data.gamma)
    precision = spectrum.singular[0] ** 2 + np.where(spectrum.penalised[0], lam, 0)
    if not precision.all():
        return np.full(len(features), np.nan)
    sd: Floats = np.sqrt(sigma2 * (features @ spectrum.right[0]) ** 2 @ (1 / precision))
    return sd


class ConstrainedOptimum(NamedTuple):
    """Where the contours of E_in meet a constraint on two weights. Each part is (points, 2)."""

    least_squares: Floats
    constrained: Floats
    boundary: Floats
    contours: tuple[Floats, ...]  # the first touches the boundary
    descent: Floats  # −∇E_in at the constrained optimum


def telling_pair(data: Data) -> Ints | None:
    """Return the penalised term that alone explains most of y, and the one most correlated with it."""
    terms = np.flatnonzero((data.gamma > 0) & data.z[0].any(axis=0))
    if len(terms) < 2:
        return None
    unit = data.z[0][:, terms] / np.linalg.norm(data.z[0][:, terms], axis=0)
    explained = np.abs(data.y[0] @ unit)
    likeness = np.abs(unit[:, np.argmax(explained)] @ unit)
    # Nearly equal columns, the first itself among them, would give contours too thin to see.
    likeness[likeness > 0.9] = -1
    if likeness.max() < 0 or not explained.any():
        return None
    return terms[[np.argmax(explained), np.argmax(likeness)]]


def constrained_optimum(data: Data, pair: Ints, name: str, learner: LinearModel) -> ConstrainedOptimum:
    """Fit two terms alone, inside a set Ω(w) ≤ C of this learner's own."""
    two = replace(data, z=data.z[:, :, pair], gamma=data.gamma[pair])
    centre = least_squares(two).weights[0, 0]
    budget = float(learner.omega(REACH * np.diag(centre), two.gamma).max())
    solver = make_learner(name, replace(learner.settings, lambda_=(), budget=(budget,)), "squared")
    assert isinstance(solver, LinearModel)
    constrained = solver.path(two).weights[0, 0]
    # Ω grows along every ray, so the boundary is found by bisection, on the log of the radius.
    radius = np.full((len(CIRCLE), 1), np.abs(centre).max())
    for step in 2.0 ** -np.arange(-5, 45):
        radius *= np.exp(np.where(learner.omega(radius * CIRCLE, two.gamma) < budget, step, -step))[:, None]
    # E_in exceeds its least by ‖R·(w − centre)‖²/N.
    gram = two.z[0].T @ two.z[0]
    factor = np.linalg.cholesky(gram).T
    ellipse = np.linalg.norm(factor @ (constrained - centre)) * np.linalg.solve(factor, CIRCLE.T).T
    contours = tuple(centre + size * ellipse for size in (1, 2 / 3, 1 / 3))
    return ConstrainedOptimum(
        centre, constrained, radius * CIRCLE, contours, 2 * gram @ (centre - constrained) / data.points
    )
