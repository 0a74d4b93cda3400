"""Single designs at the extremes, against 120-digit arithmetic."""

import mpmath
import numpy as np
import pytest

from regcli.config.settings import Panel
from regcli.montecarlo.exact import columns
from regcli.montecarlo.exact.linear import LinearFits
from regcli.montecarlo.job import Job, models_of
from regcli.problems.draws import Draws, Stream


def inputs(trials, n):
    return 2 * Draws(0, 0, trials).take(Stream.INPUTS, n) - 1


@mpmath.workdps(120)
def true_errors(x, degree, qf, lam):
    """Return the noise gain, and the squared error of the fit to L_0 … L_qf, summed."""
    top = max(degree, qf)
    values = mpmath.matrix([[mpmath.legendre(q, float(point)) for q in range(top + 1)] for point in x])
    z = values[:, : degree + 1]
    if len(x) > degree:
        smoother = (z.T * z + lam * mpmath.eye(degree + 1)) ** -1 * z.T
    else:
        smoother = z.T * (z * z.T + lam * mpmath.eye(len(x))) ** -1
    fits = smoother * values
    gain = mpmath.fsum(smoother[q, i] ** 2 / (2 * q + 1) for q in range(degree + 1) for i in range(len(x)))
    inside = mpmath.fsum(
        (fits[q, k] - (q == k)) ** 2 / (2 * q + 1) for q in range(degree + 1) for k in range(qf + 1)
    )
    return float(gain), float(inside)


def errors(x, degree, qf, lambdas, sizes):
    panel = Panel(degree=(degree,), lambda_=lambdas, loss="squared", qf=(qf,), n=tuple(sizes))
    job = Job(panel, models_of(panel), np.array(sizes), np.array([qf]), np.zeros(1), frozenset(), 0)
    (fit,) = LinearFits(columns.Columns(job, x)).measured(job.models[0], lambda fit, sizes: fit)
    return fit.gain, fit.error.dot(fit.error, np.ones((len(fit.pool), 1)))[..., 0], fit.noiseless_fault


@pytest.mark.parametrize(
    ("degree", "n", "qf"), [(0, 1, 0), (0, 9, 4), (6, 1, 3), (6, 4, 9), (6, 7, 9), (5, 40, 5), (15, 30, 20)]
)
def test_every_strength_matches_mpmath(degree, n, qf):
    lambdas = (0.0, 1e-15, 1e-9, 1e-3, 1.0, 1e12)
    x = inputs(1, n)
    gain, target, fault = errors(x, degree, qf, lambdas, [n])
    truth = np.array([true_errors(x[0], degree, qf, lam) for lam in lambdas])
    assert not fault.any()
    np.testing.assert_allclose(np.c_[gain[0], target[0]], truth, rtol=1e-5, atol=1e-26)


@pytest.mark.parametrize("lambdas", [(0.0,), (0.0, 1.0)])
def test_degree_fifty_on_sixty_points_is_right_or_flagged(lambdas):
    x = np.array([inputs(1, 60)[0], np.linspace(-0.5, 1, 60), np.cos(np.linspace(0, np.pi, 60))])
    gain, target, fault = errors(x, 50, 52, lambdas, [60])
    assert list(fault[1:, 0] > 0) == [True, False]
    for trial in np.flatnonzero(fault[:, 0] == 0):
        assert (gain[trial, 0], target[trial, 0]) == pytest.approx(true_errors(x[trial], 50, 52, 0), rel=0.03)


def test_the_noise_gain_is_right_where_the_columns_are_dependent_in_float64():
    x = np.array([np.linspace(0.5, 1, 60), np.r_[-0.9, inputs(1, 59)[0] / 10 + 0.8]])
    gain = errors(x, 20, 20, (0.0,), [60])[0][:, 0]
    np.testing.assert_allclose(gain, [true_errors(row, 20, 20, 0)[0] for row in x], rtol=1e-8)
    assert gain.min() > 1e35


def test_updates_match_mpmath_when_a_late_point_fills_a_gap():
    x = inputs(1, 44) * 0.75 - 0.25
    x[0, 41] = 0.97
    gain, target, fault = errors(x, 10, 14, (0.0,), [40, 41, 42, 44])
    truth = np.array([true_errors(x[0, :n], 10, 14, 0) for n in (40, 41, 42, 44)])
    assert not fault.any()
    np.testing.assert_allclose(np.c_[gain[0], target[0]], truth, rtol=1e-6)


def test_long_designs_are_read_in_slabs_with_the_same_result(monkeypatch):
    x = inputs(2, 300)
    whole = errors(x, 3, 20, (0.0,), [290, 300])
    monkeypatch.setattr(columns, "SLAB", 1000)
    np.testing.assert_allclose(errors(x, 3, 20, (0.0,), [290, 300]), whole, rtol=1e-10)
