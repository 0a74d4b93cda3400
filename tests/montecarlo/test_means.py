"""The engine's means against identities, literal simulation and independent values."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import legendre

from regcli.montecarlo.query import Status

EVERY_MEAN = "e_out e_in e_aug bias variance d_eff nonzero"


def assert_close(estimate, truth, truth_se=0.0, errors=4):
    assert (estimate.status == Status.OK).all()
    gap = np.abs(estimate.value.squeeze() - truth)
    assert (gap <= errors * np.hypot(estimate.se.squeeze(), truth_se) + 1e-10).all()


@pytest.mark.parametrize("method", ["auto", "plain"])
@pytest.mark.parametrize("qf", [0, 7])
def test_the_constant_model(ask, method, qf):
    n = np.array([1, 2, 30, 31])
    z = np.sum(1 / (2 * np.arange(qf + 1) + 1))
    answer = ask("e_out", degree=0, n=n, qf=qf, sigma2=0.3, method=method)
    assert_close(answer.estimates["e_out"], (1.3 - 1 / z) * (1 + 1 / n))


def test_the_best_lambda_is_the_posterior_means(ask):
    best = 0.4 * np.sum(1 / (2 * np.arange(9) + 1))
    answer = ask("e_out", degree=8, qf=8, sigma2=0.4, n=[3, 12, 50], lambda_=best * np.array([0.99, 1, 1.01]))
    assert (answer.estimates["e_out"].value.argmin(axis=0) == 1).all()


def test_e_in_of_least_squares_on_its_own_targets(ask):
    n = np.array([3, 6, 7, 40, 41, 50])
    answer = ask("e_in", degree=5, qf=5, sigma2=0.5, n=n)
    np.testing.assert_allclose(
        answer.estimates["e_in"].value.squeeze(), 0.5 * np.maximum(1 - 6 / n, 0), atol=1e-9
    )


def literal(rng, n, degree, qf, sigma2, lam, trials=20_000):
    """The textbook's experiment with ridge, twice for each target."""
    shares = 1 / (2 * np.arange(max(qf, degree) + 1) + 1)
    a = (
        rng.normal(size=(trials, len(shares)))
        * (np.arange(len(shares)) <= qf)
        / np.sqrt(shares[: qf + 1].sum())
    )
    terms = legendre.legvander(rng.uniform(-1, 1, (2, trials, n)), len(shares) - 1)
    y = terms @ a[..., None] + np.sqrt(sigma2) * rng.normal(size=(2, trials, n, 1))
    z = terms[..., : degree + 1]
    solver = np.linalg.solve(z.mT @ z + lam * np.eye(degree + 1), z.mT)
    w = solver @ y
    error = np.pad(w[..., 0], ((0, 0), (0, 0), (0, len(shares) - degree - 1))) - a
    e_in = np.mean((z @ w - y)[0, ..., 0] ** 2, axis=1)
    return {
        "e_out": sigma2 + error[0] ** 2 @ shares,
        "e_in": e_in,
        "e_aug": e_in + lam / n * np.sum(w[0, ..., 0] ** 2, axis=1),
        "bias": error[0] * error[1] @ shares,
        "variance": (error[0] - error[1]) ** 2 @ shares / 2,
        "d_eff": np.einsum("tqn,tnq->t", solver[0], z[0]),
    }


@pytest.mark.parametrize("method", ["auto", "plain"])
@pytest.mark.parametrize(("n", "degree", "qf", "lam"), [(12, 6, 9, 0.3), (4, 8, 3, 0.5), (30, 2, 6, 0)])
def test_every_mean_against_a_literal_simulation(ask, method, n, degree, qf, lam):
    settings = {"degree": degree, "qf": qf, "sigma2": 0.2, "lambda_": lam, "method": method}
    estimates = ask(EVERY_MEAN, n=[n - 2, n], **settings).estimates
    for name, values in literal(np.random.default_rng(0), n, degree, qf, 0.2, lam).items():
        assert_close(estimates[name].take(np.s_[:, 1]), values.mean(), values.std() / len(values) ** 0.5)
    np.testing.assert_allclose(
        estimates["bias"].value + estimates["variance"].value + 0.2, estimates["e_out"].value
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "descent", "steps": [3, 300], "lambda_": [0, 1], "penalty": "high-order"},
        {"lambda_": "log:0.1:10:30", "basis": "monomial", "intercept": "free", "penalty": "low-order"},
        {"lambda_": 0.2, "intercept": "none", "noise": "laplace", "sparsity": 2},
        {"lambda_": [0.1, 1], "target": "sin", "noise": "student-t"},
    ],
)
def test_exact_averaging_agrees_with_plain_simulation(ask, settings):
    scenario = {"degree": 5, "n": 14, "sigma2": [0, 0.3]} | ({} if "target" in settings else {"qf": [3, 9]})
    exact = ask(EVERY_MEAN, **scenario, **settings).estimates
    plain = ask(EVERY_MEAN, **scenario, **settings, method="plain", seed=1, trials=4000).estimates
    for name in EVERY_MEAN.split():
        assert_close(exact[name], plain[name].value.squeeze(), plain[name].se.squeeze(), errors=4.5)


def test_a_learner_that_is_not_linear_is_importance_sampled_too(ask):
    scenario = {"degree": 4, "n": 14, "qf": 8, "sigma2": 0.5}
    lasso = ask("e_out", learner="lasso", lambda_=1e-12, **scenario).estimates["e_out"]
    ridge = ask("e_out", seed=1, **scenario).estimates["e_out"]
    assert_close(lasso, ridge.value.item(), ridge.se.item())


def test_scenarios_that_share_a_factorisation_get_the_fits_that_they_would_alone(ask):
    scenario = {"learner": "lasso", "lambda_": [0.1, 2], "degree": 5, "n": 20, "qf": 7, "trials": 40}
    together = ask("trials", sigma2=[0, 0.3, 1], **scenario).samples
    for name, alone in ask("trials", sigma2=0.3, **scenario).samples.items():
        np.testing.assert_allclose(together[name][..., 1:2], alone, rtol=1e-8)


def test_h10_settles_at_forty_points(ask):
    estimate = ask("e_out", degree=10, n=40, qf=20, sigma2=1, trials=20_000).estimates["e_out"]
    assert_close(estimate, 1172.55, 6.1)
    assert estimate.se.item() < 0.03 * estimate.value.item()


def test_the_reference_values_at_every_size(ask, shared):
    table = pd.read_csv(shared / "reference/overfit.csv").sort_values(["n", "qf", "sigma2"])
    grids = {key: table[key].unique() for key in ("n", "qf", "sigma2")}
    estimates = ask("e_out overfit", degree=[2, 10], trials=4096, **grids).estimates
    found = {
        "overfit": estimates["overfit"],
        "e_out_simple": estimates["e_out"].take(0),
        "e_out_complex": estimates["e_out"].take(1),
    }
    for name, estimate in found.items():
        assert_close(estimate, *(table[key].to_numpy().reshape(6, 3, 4) for key in (name, f"{name}_se")))


def test_max_se_goes_on_until_it_is_met_or_capped(ask):
    scenario = {"degree": 10, "n": 70, "qf": 20, "sigma2": [0, 1], "max_se": 0.004}
    reached, capped = ask("e_out", **scenario), ask("e_out", trials=2048, **scenario)
    estimate = reached.estimates["e_out"]
    assert reached.precise
    assert reached.trials > 2048
    assert (estimate.se <= 0.004 * estimate.value).all()
    assert (capped.precise, capped.trials) == (False, 2048)


def test_a_curve_along_n_has_no_step_between_blocks(ask):
    """Independent blocks would part by about √2 errors; its second difference shows such a step whole."""
    runs = [
        ask("e_out", degree=10, n="60:130", qf=20, sigma2=1, trials=256, seed=seed).estimates["e_out"]
        for seed in range(8)
    ]
    value, se = (np.array([getattr(run, part).ravel() for run in runs]) for part in ("value", "se"))
    bends = np.diff(value - value.mean(axis=0), 2) / se[:, 1:-1]
    assert np.sqrt(np.square(bends).mean(axis=0)).max() < 0.9
