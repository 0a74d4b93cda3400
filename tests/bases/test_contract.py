"""Every basis against its definition, and simulations on it against a plain calculation."""

import numpy as np
import pytest
from numpy.polynomial import legendre
from pytest import approx
from scipy import integrate, special

import regcli
from regcli.bases.base import Domain
from regcli.bases.registry import bases_for_columns, make_basis
from regcli.config.catalogue import BASES
from regcli.config.dump import dump
from regcli.config.fit import FitSettings
from regcli.config.learner import LearnerSettings
from regcli.experiments.resolve import resolve

LOW, HIGH, SIZE = 1.0, 4.0, 4
FORMULAS = ("x", "abs(x-2.1)", "max(x, 3)^2", "x>1.7")
KINKS = [1.7, 1.75, 2.1, 2.5, 3, 3.25]


def natural_spline(x, knots):
    """The truncated-power basis of The Elements of Statistical Learning, equations 5.4 and 5.5."""
    cubes = np.maximum(x[..., None] - knots, 0) ** 3
    d = (cubes[..., :-1] - cubes[..., -1:]) / (knots[-1] - knots[:-1])
    return np.concatenate([x[..., None], d[..., :-1] - d[..., -1:]], axis=-1)


# Terms that span the same functions as each basis does with an intercept. A new basis needs a line here.
DEFINITIONS = {
    "legendre": lambda x: legendre.legvander((x - 2.5) / 1.5, SIZE)[..., 1:],
    "monomial": lambda x: x[..., None] ** np.arange(1, SIZE + 1),
    "gaussian": lambda x: np.exp(-((x[..., None] - np.array([1, 2, 3, 4])) ** 2) / 2),
    "spline": lambda x: natural_spline(x, np.linspace(LOW, HIGH, SIZE + 1)),
    FORMULAS: lambda x: np.stack([x, abs(x - 2.1), np.maximum(x, 3) ** 2, x > 1.7], axis=-1),
}
every_basis = pytest.mark.parametrize("name", [*BASES, FORMULAS], ids=[*BASES, "formulas"])


def design(name, x):
    return np.insert(DEFINITIONS[name](np.asarray(x, float)), 0, 1, axis=-1)


def sweep(name, experiment="lambda-sweep", **keys):
    model = {"basis": name} if name == FORMULAS else {"basis": name, "degree": SIZE}
    settings = {"domain": (LOW, HIGH), "lambda_": 0, "n": 13, "spacing": "even"} | model | keys
    return regcli.run(experiment, jobs=1, **settings).tables[experiment]


def mean_over_x(function):
    return integrate.quad_vec(function, LOW, HIGH, points=KINKS, epsabs=1e-11)[0] / (HIGH - LOW)


def smoother(name):
    """Return the even inputs, and the map from y to the least-squares fit at any x."""
    x = np.linspace(LOW, HIGH, 13)
    inverse = np.linalg.pinv(design(name, x))
    return x, lambda at: design(name, [at])[0] @ inverse


@every_basis
def test_terms_follow_the_definition_beyond_the_domain_too(name):
    x = np.linspace(0, 5, 41)
    basis = make_basis(LearnerSettings(basis=name), SIZE, Domain((LOW, HIGH)))
    terms = basis.features((x[None] - 2.5) / 1.5)[0]
    assert terms[:, 1:] == approx(basis.expand(x), abs=1e-12)
    assert np.linalg.matrix_rank(terms) == len(basis.names()) + 1 == SIZE + 1
    assert terms @ np.linalg.lstsq(terms, design(name, x))[0] == approx(design(name, x), abs=1e-8)
    if name != "spline":  # whose terms are a rotation of the textbook's
        assert terms == approx(design(name, x), abs=1e-12)
    if basis.row_bound:
        assert np.square(terms[8:33]).sum(axis=1).max() <= basis.row_bound * (1 + 1e-12)


@every_basis
@pytest.mark.parametrize(("target", "f"), [("x^4", lambda x: x**4), ("abs(x-2.5)", lambda x: abs(x - 2.5))])
@pytest.mark.parametrize("sigma2", [0, 0.1])
def test_exact_means_for_a_fixed_target(name, target, f, sigma2):
    x, fit = smoother(name)
    bias = mean_over_x(lambda t: (fit(t) @ f(x) - f(t)) ** 2)
    variance = sigma2 * mean_over_x(lambda t: fit(t) @ fit(t))
    table = sweep(name, target=target, sigma2=sigma2)
    found = [table[key].item() for key in ("bias", "variance", "e_out")]
    assert found == approx([bias, variance, bias + variance + sigma2], rel=1e-7, abs=1e-12)


@every_basis
def test_means_and_deterministic_noise_for_random_targets(name):
    x, fit = smoother(name)

    def functions(t):
        return legendre.legvander((t - 2.5) / 1.5, 7) / np.sqrt(np.sum(1 / (2 * np.arange(8) + 1)))

    truth = 0.1 + mean_over_x(
        lambda t: np.sum((fit(t) @ functions(x) - functions(t)) ** 2) + 0.1 * fit(t) @ fit(t)
    )
    exact = sweep(name, "learning-curve", qf=7, sigma2=0.1)
    assert exact["e_out"].item() == approx(truth)
    gram = mean_over_x(lambda t: design(name, [t]).T @ design(name, [t]))
    products = mean_over_x(lambda t: design(name, [t]).T @ functions(t))
    assert exact["deterministic_noise"].item() == approx(
        1 - np.trace(products.T @ np.linalg.solve(gram, products))
    )
    for keys in {"method": "plain"}, {"learner": "lasso"}:
        drawn = sweep(name, qf=7, sigma2=0.1, trials=400, **keys)
        assert abs(drawn["e_out"].item() - truth) <= 4 * drawn["e_out_se"].item() + 1e-9


@every_basis
def test_random_inputs_against_a_loop(name):
    rng, grid = np.random.default_rng(0), np.linspace(LOW, HIGH, 3001)
    basis = make_basis(LearnerSettings(basis=name), SIZE, Domain((LOW, HIGH)))
    x = rng.uniform(LOW, HIGH, (1000, 30))
    z, tested = (np.insert(basis.expand(each), 0, 1, axis=-1) for each in (x, grid))
    y = np.sin(2 * x) + 0.3 * rng.normal(size=x.shape)
    weights = np.linalg.solve(z.mT @ z + np.eye(SIZE + 1), z.mT @ y[..., None])[..., 0]
    errors = 0.09 + np.mean((weights @ tested.T - np.sin(2 * grid)) ** 2, axis=1)
    table = sweep(name, target="sin(2*x)", sigma2=0.09, n=30, lambda_=1, spacing="random", trials=1000)
    assert abs(table["e_out"].item() - errors.mean()) < 4 * np.hypot(
        table["e_out_se"].item(), errors.std() / 31
    )


@every_basis
def test_error_rate_of_classes(name):
    x, grid = np.linspace(LOW, HIGH, 13), np.linspace(LOW, HIGH, 30001)
    scores = design(name, grid) @ np.linalg.lstsq(design(name, x), np.sign(np.sin(3 * x)))[0]
    table = sweep(name, target="sin(3*x)", sigma2=0, task="classification", loss="squared", trials=256)
    assert table["e_out"].item() == approx(np.mean(scores * np.sin(3 * grid) < 0), abs=1e-3)


def test_ridge_on_a_spline_penalises_its_roughness():
    """The curved terms have orthogonal second derivatives of one size, wherever the knots lie."""
    values = np.random.default_rng(0).exponential(size=200)
    (basis,) = bases_for_columns(FitSettings(basis="spline"), 6, {"dose": values})
    assert basis.domain.quantiles == approx(np.quantile(values, np.linspace(0, 1, 7)))
    x = np.linspace(values.min(), values.max(), 20001)
    terms = basis.expand(x)
    expected = np.insert(natural_spline(x, np.array(basis.domain.quantiles)), 0, 1, axis=1)
    assert expected @ np.linalg.lstsq(expected, terms)[0] == approx(terms, abs=1e-7)
    bends = np.diff(terms[:, 1:], 2, axis=0)
    roughness = bends.T @ bends
    assert roughness / roughness[0, 0] == approx(np.eye(5), abs=1e-3)


def test_columns_with_few_values_get_fewer_terms():
    columns = {"flag": np.array([0.0, 1] * 10), "same": np.ones(20), "grade": np.repeat([1.0, 2, 3, 7], 5)}
    bases = bases_for_columns(FitSettings(basis="spline"), 7, columns)
    assert [(each.domain.variables, each.size) for each in bases] == [(("flag",), 1), (("grade",), 3)]


def test_one_bump_is_in_the_middle_and_width_is_in_the_units_of_x():
    basis = make_basis(LearnerSettings(basis="gaussian", width=0.5), 1, Domain((LOW, HIGH)))
    assert basis.expand(np.array([2.5, 3.0]))[:, 0] == approx([1, np.exp(-0.5)])
    table = sweep("gaussian", degree=1, width=0.5, target="0*x+1", intercept="none", n=1, sigma2=0)
    bump, square = (np.sqrt(np.pi / k) * special.erf(1.5 * np.sqrt(k)) / 3 for k in (2, 4))
    assert table["e_out"].item() == approx(1 - 2 * bump + square)


@pytest.mark.parametrize("given", ["x, max(x, 0)", ["x", "max(x", "0)"], "[x,max(x, 0)]"])
def test_a_list_of_formulas_keeps_its_commas_and_survives_a_config(tmp_path, given):
    config = resolve("lambda-sweep", None, {"basis": given})
    assert [text.replace(" ", "") for text in config.panels[0].basis] == ["x", "max(x,0)"]
    (tmp_path / "saved.yaml").write_text(dump(config), encoding="utf-8")
    assert resolve(None, tmp_path / "saved.yaml", {}).panels == config.panels


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"basis": "gausian"}, 'did you mean "gaussian"'),
        ({"basis": "x,y"}, "is not x"),
        ({"basis": "x,,x^2"}, "no value"),
        ({"basis": "x,1/x"}, '"1/x" is inf at x = 0'),
        ({"basis": "log(x)"}, "is nan at x = -1"),
        ({"basis": "x,1/(x-0.31234)"}, "unbounded"),
        ({"basis": "x", "degree": 3}, "not a list of formulas"),
        ({"basis": "spline", "width": 3}, "needs basis gaussian"),
        ({"basis": "gaussian", "features": 3}, "needs one input"),
        ({"basis": "1/x", "task": "classification"}, "is inf at x = 0"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(regcli.InputError, match=message):
        regcli.run("lambda-sweep", jobs=1, lambda_=1, trials=64, **keys)


@pytest.mark.parametrize(
    ("basis", "intercept", "target", "infinite"),
    [
        ("x", "none", "sin", False),  # the slope is a weighted mean of sin(πx)/x, which is bounded
        ("x", "none", "cos(x)", True),  # the slope is about 1/r at a distance r from (0, 0)
        ("x^2", "none", "sin", True),  # and so is the curvature here
        ("x^2", "penalised", "sin", True),  # the curvature is the secant's slope over x1 + x2
        ("x^2", "penalised", "cos(x)", False),  # an even target is a smooth function of x²
    ],
)
def test_infinite_means_on_two_noiseless_points(basis, intercept, target, infinite):
    keys = {"basis": basis, "intercept": intercept, "target": target, "n": 2, "sigma2": 0, "lambda_": 0}
    table = regcli.run("lambda-sweep", jobs=1, trials=256, **keys).tables["lambda-sweep"]
    assert (table["status"].item() == "infinite") == infinite
