"""The closed forms for least squares on Gaussian inputs, against a literal simulation."""

import numpy as np
import pytest

import regcli

TRIALS, N, SIGMA2 = 4000, 12, 0.5
BETA = np.array([1.0, -0.5, 0.8, 0.3, *np.full(18, 0.2)])


def sweep(**settings):
    settings = {"target": BETA.tolist(), "n": N, "sigma2": SIGMA2, "trials": 64} | settings
    return regcli.run("degree-sweep", jobs=1, **settings).tables["degree-sweep"]


def simulated(features, correlation, intercept):
    """Return each trial's E_out, E_in, and a product of two independent errors, whose mean is the bias²."""
    rng, places = np.random.default_rng(0), np.arange(len(BETA))
    root = np.linalg.cholesky(correlation ** np.abs(places[:, None] - places))
    x = rng.normal(size=(TRIALS, N, len(BETA))) @ root.T
    y = x @ BETA + np.sqrt(SIGMA2) * rng.normal(size=(TRIALS, N))
    z, free = x[..., :features], intercept == "free"
    z_mean, y_mean = free * z.mean(axis=1, keepdims=True), free * y.mean(axis=1, keepdims=True)
    w = np.linalg.pinv(z - z_mean, 1e-10) @ (y - y_mean)[..., None]
    constant = y_mean - (z_mean @ w)[..., 0]
    slopes = np.pad(w[..., 0], ((0, 0), (0, len(BETA) - features)))
    errors = np.hstack([constant, (slopes - BETA) @ root])
    return {
        "e_out": SIGMA2 + np.square(errors).sum(axis=1),
        "e_in": np.square((z @ w)[..., 0] + constant - y).mean(axis=1),
        "bias": np.vecdot(errors[0::2], errors[1::2]),
    }


@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize(("features", "correlation"), [(1, 0.0), (4, 0.6), (20, 0.0)])
def test_the_means_are_exact_and_agree_with_a_simulation(features, correlation, intercept):
    table = sweep(features=features, correlation=correlation, intercept=intercept)
    for name, values in simulated(features, correlation, intercept).items():
        assert table[f"{name}_se"][0] < 1e-12
        assert table[name][0] == pytest.approx(
            values.mean(), abs=4 * values.std() / len(values) ** 0.5 + 1e-12
        )


@pytest.mark.parametrize(
    "change", [{"correlation": 0.6}, {"units": 3}, {"intercept": "penalised"}, {"lambda_": 1}], ids=str
)
def test_fits_that_the_theorem_does_not_cover_are_simulated(change):
    assert sweep(features=20, **change)["e_out_se"][0] > 1e-4


def test_the_mean_is_infinite_only_at_the_peak():
    infinite = sweep(features="9:13")["status"] == "infinite"
    assert infinite.tolist() == [False, True, True, True, False]
