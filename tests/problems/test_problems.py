import numpy as np
import pytest
from numpy.polynomial import legendre
from scipy import integrate, stats

import regcli
from regcli.bases.polynomials import polynomials, powers
from regcli.config.settings import Panel
from regcli.experiments.resolve import resolve
from regcli.montecarlo.trial import single_trial
from regcli.problems.base import Fits
from regcli.problems.draws import NOISES, Draws, Stream, normal
from regcli.problems.one_input import OneInput
from regcli.problems.tasks import make_task

NODES, WEIGHTS = legendre.leggauss(80)
# A quarter of the standard error of an error rate at the default trials, which is about 1e-3.
NEGLIGIBLE = 2.5e-4
LAWS = {
    "gaussian": stats.norm(),
    "laplace": stats.laplace(scale=0.5**0.5),
    "student-t": stats.t(5, scale=0.6**0.5),
}


@pytest.mark.parametrize("degree", [0, 1, 2, 1000])
def test_polynomials_are_numpys(degree):
    x = np.linspace(-1, 1, 12).reshape(3, 4)
    np.testing.assert_allclose(polynomials(x, degree), legendre.legvander(x, degree), atol=1e-12)


def test_powers_of_x_in_the_legendre_basis():
    np.testing.assert_allclose(
        legendre.legvander(NODES, 12) @ powers(12), np.vander(NODES, 13, True), atol=1e-14
    )


def test_a_trial_is_the_same_however_it_is_reached():
    whole = Draws(3, 0, 200).take(Stream.NOISE, 9, normal)
    assert np.array_equal(Draws(3, 60, 70).take(Stream.NOISE, 5, normal), whole[60:130, :5])
    assert len(np.unique([whole, Draws(4, 0, 200).take(Stream.NOISE, 9, normal)])) == 2 * whole.size


@pytest.mark.parametrize("name", NOISES)
def test_noise_follows_its_law_with_variance_one(name):
    assert LAWS[name].var() == pytest.approx(1)
    assert (
        stats.kstest(
            Draws(0, 0, 5000).take(Stream.NOISE, 8, NOISES[name].draw).ravel(), LAWS[name].cdf
        ).pvalue
        > 1e-3
    )
    t = np.append(np.linspace(-12, 12, 1001), [-1e150, 1e150])
    np.testing.assert_allclose(NOISES[name].mean_sign(t), 2 * LAWS[name].cdf(t) - 1, atol=3e-7)


@pytest.mark.parametrize("settings", [{}, {"sparsity": 3}, {"task": "classification"}])
def test_random_targets_have_mean_square_one(settings):
    drawn = OneInput(Panel(**settings), (4, 20), 0).targets(Draws(0, 0, 20_000))
    squares = (legendre.legvander(NODES, 20) @ drawn) ** 2
    power = WEIGHTS @ squares / 2
    assert (np.abs(power.mean(axis=0) - 1) < 4 * stats.sem(power)).all()
    counts = [settings.get("sparsity", qf + 1 - ("task" in settings)) for qf in (4, 20)]
    assert (np.count_nonzero(drawn, axis=1) == counts).all()


def test_the_sine_target():
    target = OneInput(Panel(target="sin"), (0,), 0).fixed[:, 0]
    np.testing.assert_allclose(legendre.legval(NODES, target), np.sin(np.pi * NODES), atol=1e-12)


@pytest.mark.parametrize("basis", ["legendre", "monomial"])
@pytest.mark.parametrize("intercept", ["penalised", "none"])
@pytest.mark.parametrize("target", ["legendre", (1.0, -2.0), (0.5, 1.0, 2.0, 3.0, -1.0, 2.0, 4.0)])
def test_deterministic_noise_is_what_a_projection_leaves(basis, intercept, target):
    z = legendre.legvander(NODES, 4) if basis == "legendre" else np.vander(NODES, 5, True)
    parts = (
        np.eye(8) / np.sqrt(np.sum(1 / (2 * np.arange(8) + 1)))
        if target == "legendre"
        else np.array(target)[:, None]
    )
    root = np.sqrt(WEIGHTS / 2)[:, None]
    left = np.linalg.lstsq(root * z[:, intercept == "none" :], root * legendre.legval(NODES, parts).T)[
        1
    ].sum()
    panel = Panel(basis=basis, intercept=intercept, target=target)
    problem = OneInput(panel, (7,), 4)
    assert problem.deterministic_noise(problem.basis(panel, 4)).item() == pytest.approx(left, abs=1e-13)


@pytest.mark.parametrize(("sigma2", "flip"), [(0, 0), (0, 0.1), (0.3, 0), (0.3, 0.1)])
def test_error_rate_and_log_loss_match_adaptive_quadrature(sigma2, flip):
    rng = np.random.default_rng(0)
    f, g = rng.normal(size=21) / 2, rng.normal(size=11) * 2
    roots = np.concatenate([legendre.legroots(f), legendre.legroots(g)])
    roots = roots[(roots.imag == 0) & (np.abs(roots) < 1)].real

    def mean(if_positive, if_negative):
        def at(x):
            value, score = legendre.legval(x, f), legendre.legval(x, g)
            positive = flip + (1 - 2 * flip) * (stats.norm.cdf(value / sigma2**0.5) if sigma2 else value > 0)
            return (positive * if_positive(score) + (1 - positive) * if_negative(score)) / 2

        return integrate.quad(at, -1, 1, points=roots, limit=200, epsabs=1e-7)[0]

    missed, alarms = mean(lambda s: s < 0, lambda s: 0), mean(lambda s: 0, lambda s: s > 0)
    positives = mean(lambda s: 1, lambda s: 0)
    truth = [
        missed + alarms,
        (missed / positives + alarms / (1 - positives)) / 2,
        mean(lambda s: np.logaddexp(0, -s), lambda s: np.logaddexp(0, s)),
    ]
    problem = OneInput(Panel(task="classification", flip=flip), (20,), 10)
    task = make_task(problem, f[None], sigma2, None)
    for fits in (
        Fits(lambda x: legendre.legval(x, g)[None], g[None, None], problem.basis(problem.panel, 10)),
        Fits(lambda x: legendre.legval(x, g)[None]),
    ):
        agreement = task.agreement(fits)
        found = task.error_rate(agreement), task.balanced_error(agreement), task.log_loss(fits)
        np.testing.assert_allclose(np.ravel(found), truth, atol=NEGLIGIBLE, rtol=0)


@pytest.mark.parametrize(
    "keys", [{"lambda_": (0, 0.1, 1, 10)}, {"learner": "descent", "steps": (1, 10, 100)}]
)
@pytest.mark.parametrize("n", [5, 30])
def test_kept_trials_of_smoothers_are_the_literal_ones(keys, n):
    keys = keys | {"degree": 7, "n": n, "qf": 9, "sigma2": (0, 0.3), "statistic": "median", "trials": 32}
    keys = {"lambda_": 0} | keys
    kept = regcli.run("lambda-sweep", jobs=1, save_trials=True, **keys).tables["trials"]
    for sigma2 in keys["sigma2"]:
        one = single_trial(resolve("lambda-sweep", None, keys).panels[0], 0, 4, n, 9, sigma2).fitted[0]
        rows = (kept["trial"] == 5) & (kept["sigma2"] == sigma2)
        np.testing.assert_allclose(
            [kept["e_in"][rows], kept["e_out"][rows]], [one.e_in, one.e_out], atol=1e-15
        )
