"""Ridge on nested sets of terms as one smoother, against each model on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import regcli
from regcli.montecarlo.exact import linear
from regcli.montecarlo.exact.chain import chain_smoother


def estimates(settings):
    table = regcli.run("degree-sweep", jobs=1, **settings).tables["degree-sweep"]
    return {
        name: table[name] for name in ("e_out", "e_in", "e_aug", "bias", "d_eff", "nonzero", "e_out_median")
    }


@pytest.mark.parametrize("lam", [0.0, 1e-3, 5.0])
@pytest.mark.parametrize("terms", [[1, 2, 5, 12], [13, 14, 20, 31]], ids=["up to N", "beyond N"])
@pytest.mark.parametrize("intercept_weight", [0, 3])
def test_each_filter_gives_the_fit_with_that_many_terms(lam, terms, intercept_weight):
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(3, 12, terms[-1])), rng.normal(size=(3, 12))
    gamma = np.append(intercept_weight, rng.uniform(0.5, 2, terms[-1] - 1))
    weights = chain_smoother(z, gamma, lam, np.array(terms)).weights(y)
    for place, count in enumerate(terms):
        # A tiny λ gives the interpolant of least penalty.
        damped = np.vstack([z[0, :, :count], np.diag(np.sqrt((lam or 1e-12) * gamma[:count]))])
        expected = np.linalg.lstsq(damped, np.append(y[0], np.zeros(count)))[0]
        assert_allclose(weights[0, place], np.pad(expected, (0, terms[-1] - count)), atol=1e-7)


@pytest.mark.parametrize("terms", [[1, 2, 4], [7, 8, 9]])
@pytest.mark.parametrize("spoil", [0, np.nan])
def test_a_singular_or_broken_design_is_left_to_the_learner(terms, spoil):
    z = np.random.default_rng(0).normal(size=(2, 6, terms[-1]))
    z[1, :3] *= spoil
    with np.errstate(all="ignore"):
        assert chain_smoother(z, np.ones(terms[-1]), 0.0, np.array(terms)) is None


@pytest.mark.parametrize(
    "settings",
    [
        {"features": "1:24", "relevant": 30, "correlation": 0.5, "lambda_": "0,2"},
        {"features": "1:24", "relevant": 5, "target": "equal", "units": 10, "intercept": "none"},
        {"features": "1:24", "relevant": 5, "intercept": "penalised", "lambda_": 0.5, "n": "10,60"},
        {"degree": "0:15", "qf": 6, "lambda_": 0.5, "penalty": "low-order"},
    ],
    ids=str,
)
def test_sharing_changes_no_estimate(monkeypatch, settings):
    settings = {"n": 10, "sigma2": "0,0.5", "trials": 32} | settings
    made = []
    monkeypatch.setattr(
        linear, "chain_smoother", lambda *args: made.append(chain_smoother(*args)) or made[-1]
    )
    shared = estimates(settings)
    assert any(made)
    monkeypatch.setattr(linear, "chain_among", lambda *_: [])
    for name, expected in estimates(settings).items():
        assert_allclose(shared[name], expected, rtol=1e-7, atol=1e-10, err_msg=name)
