"""Selectors against brute force, and their rules for ties and failures."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import Data, Fault, Learner, Path, Strength
from regcli.learners.registry import make_learner
from regcli.selection.batch import Batch, chained
from regcli.selection.evidence import negative_log_evidence
from regcli.selection.registry import make_selector
from regcli.selection.simulated import SimulatedCandidates
from regcli.selection.splits import KFold, LeaveOneOut

LAMBDAS = (0.0, 1e-9, 0.1, 3.0, 100.0)


def problem(n, degree, trials=6, free=0):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (trials, n))
    gamma = np.where(np.arange(degree + 1) < free, 0, 1 + np.arange(degree + 1) / 2)
    return Data(np.polynomial.legendre.legvander(x, degree), x + rng.normal(size=x.shape), gamma, n)


def batch(data, name="ridge", loss="squared", error="squared", **grids):
    return Batch(make_learner(name, LearnerSettings(**grids or {"lambda_": LAMBDAS}), loss), data, error)


def among(*batches, e_out=None):
    return SimulatedCandidates(batches, e_out)


def refitted(candidate, part):
    data = candidate.data
    z, y = np.delete(data.z, part, axis=1), np.delete(data.y, part, axis=1)
    weights = candidate.learner.path(Data(z, y, data.gamma, y.shape[1])).weights
    return (data.z[:, part] @ weights.mT - data.y[:, part, None]) ** 2


def literal(candidate, parts):
    return np.stack([refitted(candidate, part).mean(axis=1) for part in parts], axis=1)


def leave_one_out(candidate):
    return candidate.fold_errors(LeaveOneOut().parts(candidate.data.points))


@pytest.mark.parametrize("free", [0, 1, 2])
@pytest.mark.parametrize("lambdas", [LAMBDAS, (0.0,), (0.1,)])
@pytest.mark.parametrize(("n", "degree"), [(30, 15), (30, 2), (8, 7), (5, 9), (2, 1)])
def test_closed_form_folds_equal_refits(n, degree, lambdas, free):
    candidate = batch(problem(n, degree, free=free), lambda_=lambdas)
    for folds in 2, 4, n:
        parts = KFold(folds).parts(n)
        assert candidate.fold_errors(parts) == approx(literal(candidate, parts), rel=1e-6)


def test_ridge_refits_only_the_folds_that_it_cannot_do_without(monkeypatch):
    data, refits, original = problem(40, 3), [], Batch._refit
    data.z[2, 10:, 3] = 0  # in this trial, only the first fold has the last term
    monkeypatch.setattr(Batch, "_refit", lambda *given: refits.append(given[1:]) or original(*given))
    candidate, parts = batch(data), KFold(4).parts(40)
    assert candidate.fold_errors(parts) == approx(literal(candidate, parts), rel=1e-6)
    assert [(trials.tolist(), held.tolist()) for trials, held in refits] == [([2], [list(range(10))])]


def test_a_tie_between_classes_is_not_decided_by_the_held_out_labels():
    y = np.random.default_rng(0).permuted(np.tile([1.0, -1.0], (200, 6)), axis=1)
    candidate = batch(Data(np.ones((200, 12, 1)), y, np.ones(1), 12), error="error-rate", lambda_=(0.0,))
    # Without a fold of one label of each class the rest are tied, and any constant gets half of it wrong.
    tied = y.reshape(200, 6, 2).sum(axis=2) == 0
    assert (candidate.fold_errors(KFold(6).parts(12))[tied] == 0.5).all()


@pytest.mark.parametrize("lam", [0.0, 0.01])
def test_degrees_that_share_a_factorisation_keep_their_own_flags_and_choices(lam):
    rng = np.random.default_rng(0)
    # Inputs that crowd ever closer together take the larger degrees from regular to singular.
    x = 0.5 + np.geomspace(0.5, 1e-3, 40)[:, None] * rng.uniform(-1, 1, (40, 24))
    z, y = np.polynomial.legendre.legvander(x, 8), np.sin(3 * x) + rng.normal(size=x.shape) / 10
    learner = make_learner("ridge", LearnerSettings(lambda_=(lam,)), "squared")
    alone = [Batch(learner, Data(z[..., :terms], y, np.ones(terms), 24)) for terms in range(1, 10)]
    shared, separate = among(*chained(alone)), among(*alone)
    assert all(each.qr for each in shared.batches) and separate.valid.all() == (lam > 0)
    assert (shared.valid == separate.valid).all()
    assert (make_selector("bic").choose(shared).index == make_selector("bic").choose(separate).index).all()
    for name in "cv", "loo", "holdout":
        selector = make_selector(name)
        parts = selector.split.parts(24)
        errors = [np.hstack([refitted(each, part) for part in parts]).mean(axis=1) for each in alone]
        assert (selector.choose(shared).index == separate.simplest_best(np.hstack(errors))).all()


def test_descent_is_refitted_although_it_is_linear():
    candidate = batch(problem(10, 3), "descent", steps=(1, 20), rate=0.1)
    assert leave_one_out(candidate) == approx(np.hstack([refitted(candidate, [row]) for row in range(10)]))


def test_one_se_takes_the_largest_lambda_within_reach_and_shares_the_refits(monkeypatch):
    candidate, calls, original = batch(problem(20, 5, 30)), [], Batch.fold_errors
    monkeypatch.setattr(Batch, "fold_errors", lambda *given: calls.append(1) or original(*given))
    candidates = among(candidate)
    _, choice = (make_selector(name, 5).choose(candidates) for name in ("cv", "one-se"))
    folds = np.array([refitted(candidate, part).mean(axis=1) for part in np.split(np.arange(20), 5)])
    for trial, index in enumerate(choice.index):
        mean, se = folds[:, trial].mean(axis=0), folds[:, trial].std(axis=0, ddof=1) / np.sqrt(5)
        assert index == np.flatnonzero(mean <= mean.min() + se[mean.argmin()]).max()
    assert len(calls) == 1


@pytest.mark.parametrize(("n", "degree", "free"), [(12, 4, 0), (12, 4, 1), (6, 9, 0), (6, 9, 2)])
def test_evidence_is_the_density_of_y(n, degree, free):
    data, lam = problem(n, degree, 1, free), np.array([0.05, 1, 20])
    contrasts = np.linalg.qr(data.z[0, :, :free], "complete").Q[:, free:]
    z, y = contrasts.T @ data.z[0, :, free:], contrasts.T @ data.y[0]

    def deviance(strength):
        shape = np.eye(len(y)) + z / (strength * data.gamma[free:]) @ z.T
        return minimize_scalar(lambda log: -2 * multivariate_normal(cov=np.exp(log) * shape).logpdf(y)).fun

    assert n * np.diff(negative_log_evidence(data, lam)[0]) == approx(
        np.diff([deviance(each) for each in lam]), abs=1e-6
    )
    assert (make_selector("evidence").choose(among(batch(data))).index > 0).all()


@pytest.mark.parametrize(
    ("name", "grids", "simplest"),
    [
        ("ridge", {"lambda_": (0.1, 1.0, 2.0)}, 2),
        ("ridge", {"budget": (0.1, 1.0, 2.0)}, 0),
        ("subset", {"subset_size": (1, 2, 3)}, 0),
        ("descent", {"steps": (1, 2, 3), "rate": 0.1}, 0),
    ],
)
def test_ties_go_to_the_simpler_model(name, grids, simplest):
    candidates = among(*(batch(problem(10, degree, 1), name, **grids) for degree in (4, 3)))
    tied = np.array([[0.3, 0.3, 0.3, 0.1 + 0.2, 0.1 + 0.2, 0.1 + 0.2]])
    assert candidates.simplest_best(tied) == 3 + simplest


class Neighbours(Learner):
    """The mean y of the k nearest rows, plus the trial's seed."""

    strengths = (Strength("k", whole=True, restrains=True),)

    def path(self, data):
        counts = self.grid.get("k", np.ones(1)).astype(int)

        class Fits(Path):
            def predict(self, z):
                order = np.linalg.norm(z[:, :, None] - data.z[:, None], axis=3).argsort(axis=2)
                sums = np.take_along_axis(data.y[:, None], order, axis=2).cumsum(axis=2)
                return (sums[..., counts - 1] / counts).mT + data.seeds[:, None, None]

        return Fits()


class Nearest(Neighbours):
    strengths = ()


def test_a_learner_without_weights_is_refitted_with_its_seeds():
    data = replace(problem(9, 1, 3), seeds=np.arange(3))
    several, single = (
        batch(data, Supplied.of(Neighbours), params=(("k", (1, 2, 4)),)),
        batch(data, Supplied.of(Nearest)),
    )
    x = data.z[..., 1]
    nearest = (np.abs(x[:, None] - x[..., None]) + 9 * np.eye(9)).argmin(axis=2)
    errors = (np.take_along_axis(data.y, nearest, axis=1) + data.seeds[:, None] - data.y) ** 2
    assert leave_one_out(several)[..., 0] == approx(errors)
    assert make_selector("loo").choose(among(single)).estimate == approx(errors.mean(axis=1))
    assert (among(single, several).simplest_best(np.ones((3, 4))) == 3).all()


def test_exact_fits_tie():
    batches = [batch(problem(30, degree, 20), lambda_=(0.0,)) for degree in range(6)]
    batches = [replace(each, data=replace(each.data, y=1 + batches[2].data.z[..., 2])) for each in batches]
    for name in "cv", "loo", "holdout", "in-sample", "aic", "bic", "gcv":
        assert (make_selector(name).choose(among(*batches)).index == 2).all()


def test_nan_and_faulty_fits_never_win():
    data = problem(12, 3, 1)
    assert among(batch(data)).simplest_best(np.array([[np.nan, 2, 1, np.nan, np.inf]])) == 2
    separable = batch(replace(data, y=np.sign(data.z[..., 1])), "ridge", "logistic", "error-rate")
    assert separable.path.fault[0, 0] == Fault.SEPARABLE
    candidates = among(separable, e_out=np.arange(5.0)[None])
    for name in "holdout", "cv", "loo", "in-sample", "oracle", "aic":
        assert make_selector(name).choose(candidates).index > 0


@pytest.mark.parametrize("name", ["aic", "bic", "gcv"])
def test_a_criterion_never_takes_a_fit_that_interpolates(name):
    batches = [batch(problem(5, degree, 30), lambda_=(0.0,)) for degree in range(7)]
    assert make_selector(name).choose(among(*batches)).index.max() == 3
    with pytest.raises(InputError, match="can score none"):
        make_selector(name).choose(among(*batches[4:]))


def test_under_logistic_loss_aic_is_the_deviance_plus_twice_the_weights():
    data = problem(60, 2, 1)
    data = replace(data, y=np.sign(data.y))
    model = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10).fit(data.z[0], data.y[0])
    deviance = 2 * log_loss(data.y[0], model.predict_proba(data.z[0]), normalize=False)
    candidates = among(batch(data, "ridge", "logistic", "error-rate", lambda_=(0.0,)))
    assert make_selector("aic").choose(candidates).score.mean.item() == approx(deviance + 2 * 3)
    assert np.isnan(make_selector("gcv").choose(candidates).estimate)  # a loss is not an error rate


class Undeclared(Neighbours):
    """Its parameter's name says nothing, and `k` may run either way."""

    strengths = (Strength("k", restrains=None),)

    def path(self, data):
        mirrored = copy(self)
        mirrored.grid = {"k": np.abs(self.grid["k"])}
        return Neighbours.path(mirrored, data)


@pytest.mark.parametrize(("grid", "simplest"), [((1, 2, 8), 2), ((-8, -2, -1), 0)])
def test_the_simple_end_of_an_unknown_parameter_is_read_from_the_training_errors(grid, simplest):
    data = replace(problem(20, 1, 3), seeds=np.zeros(3, int))
    candidates = among(batch(data, Supplied.of(Undeclared), params=(("k", grid),)))
    assert (candidates.simplest_best(np.ones((3, 3))) == simplest).all()
