"""Targets given as formulas and functions: what is read, what is refused, and their integrals."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre
from scipy import integrate, special

import regcli
from regcli.bases.formulas import value_of
from regcli.config.dump import dump
from regcli.config.formula import names_in, parse
from regcli.experiments.resolve import resolve
from regcli.problems.function import evaluate

X = np.linspace(-1, 1, 9)
LEAVES = st.just(("x", X)) | st.integers(1, 9).map(lambda k: (f"{k / 2}", k / 2)) | st.just(("pi", math.pi))
UNARY = {"sin": np.sin, "tanh": np.tanh, "abs": np.abs, "-": np.negative, "sign": np.sign}
BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply, ">": lambda a, b: 1.0 * np.greater(a, b)}


def grown(parts):
    unary = st.builds(lambda f, a: (f"{f}({a[0]})", UNARY[f](a[1])), st.sampled_from(list(UNARY)), parts)
    binary = st.builds(
        lambda f, a, b: (f"({a[0]}){f}({b[0]})", BINARY[f](a[1], b[1])),
        st.sampled_from(list(BINARY)),
        parts,
        parts,
    )
    return unary | binary | parts.map(lambda a: (f"({a[0]})^2", a[1] ** 2))


def sweep(**keys):
    return regcli.run("lambda-sweep", jobs=1, **{"lambda_": 0} | keys).tables["lambda-sweep"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.recursive(LEAVES, grown, max_leaves=8))
def test_a_formula_gives_its_value_and_survives_a_config(tmp_path_factory, formula):
    text, value = f"0*x + ({formula[0]})", formula[1]
    np.testing.assert_allclose(evaluate(text, X), np.broadcast_to(value, X.shape), rtol=1e-12)
    file = tmp_path_factory.getbasetemp() / "formula.yaml"
    file.write_text(dump(resolve("lambda-sweep", None, {"target": text})), encoding="utf-8")
    assert resolve(None, file, {}).panels[0].target == text


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text("x12.e()+-*/^,[]_'\" sinabmp<:=\0", min_size=1, max_size=12))
def test_any_text_is_a_target_or_gets_one_message(text):
    try:
        target = resolve("lambda-sweep", None, {"target": text}).panels[0].target
    except regcli.InputError as error:
        assert str(error).startswith("target: ")
    else:
        assert isinstance(target, tuple) or target.strip() == target


@pytest.mark.parametrize(
    ("text", "value"),
    [("-x^2", -(X**2)), ("2^-x^2", 2.0 ** -(X**2)), ("SIN(π·x)", np.sin(np.pi * X)), ("x²−1", X**2 - 1)],
)
def test_powers_bind_as_in_mathematics(text, value):
    np.testing.assert_allclose(evaluate(text, X), value)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("1/x", "is inf at x = 0"),
        ("x/x^2", "unbounded"),
        ("sqrt(x)", "is nan at x = -1"),
        ("9^9^9^9*x", "inf at x"),
        ("1/(x-0.31234)", "unbounded.* near x = 0.3123"),
        ("log(abs(x-0.31234))", "unbounded"),
        ("tan(2*x)", "unbounded"),
        ("sin(1e7*x)", "varies too fast"),
        ("2x", r"write \* for every product"),
        ("sine(x)", 'did you mean "sin"'),
        ("y+1", "is not x"),
        ("__import__('os').getcwd()", "is not allowed"),
        ("x.real", "is not x, pi or e"),
        ("x+" * 600 + "x", "the limit is 1,000"),
        ("-" * 300 + "x", "nested more than"),
        ("(" * 400 + "x" + ")" * 400, "not a formula"),
        (math.sin, "must turn an array"),
        (lambda x: x[:2], "must turn an array"),
        (lambda x: x * 1j, "real numbers"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "function",
)
def test_refusals(target, message):
    with pytest.raises(regcli.InputError, match=message):
        sweep(target=target)


@pytest.mark.parametrize(
    ("target", "domain", "mean_square"),
    [
        ("sin(x)/x", (-1, 1), special.sici(2)[0] - math.sin(1) ** 2),
        (lambda x: np.sin(x) / x, (-1, 1), special.sici(2)[0] - math.sin(1) ** 2),
        ("x*log(x)", (0, 1), 2 / 27),
        ("(x^2-1)/(x-1)", (0, 2), 13 / 3),
        ("abs(x)/x", (-1, 1), 1),
        ("(exp(x)-1)/x", (-1, 1), integrate.quad(lambda x: special.exprel(x) ** 2 / 2, -1, 1)[0]),
    ],
)
def test_an_isolated_undefined_point_takes_its_limit(target, domain, mean_square):
    """Under a huge penalty the fit is 0, so E_out is the mean of f². The even points include the bad one."""
    table = sweep(target=target, domain=domain, spacing="even", n=5, degree=1, sigma2=0, lambda_=1e30)
    assert table["e_out"].item() == pytest.approx(mean_square, rel=1e-6)


def test_the_limit_is_the_value_at_that_point():
    assert evaluate("sin(x)/x", X) == pytest.approx(np.sinc(X / np.pi))
    assert evaluate("x*log(x)", np.zeros(1)) == pytest.approx(0, abs=1e-6)


def test_names_of_columns_keep_their_case_and_may_be_any_text():
    formula = parse("ABS(Sepal.Length-`area, m²`)*lambda+1e-3*e", columns=True)
    assert names_in(formula) == ["Sepal.Length", "area, m²", "lambda", "e"]
    columns = {"Sepal.Length": 1.0, "area, m²": 4.0, "lambda": 2.0}
    assert value_of(formula, columns) == pytest.approx(6 + math.e / 1000)
    assert value_of(formula, columns | {"e": 1000.0}) == pytest.approx(7)


FUNCTIONS = {
    "sin(2*pi*x)": lambda x: np.sin(2 * np.pi * x),
    "abs(x-0.3137)": lambda x: np.abs(x - 0.3137),
    "sign(x-0.3137)": lambda x: np.sign(x - 0.3137),
    "sqrt(x)": np.sqrt,
    "1/(1+2500*(x-0.3137)^2)": lambda x: 1 / (1 + 2500 * (x - 0.3137) ** 2),
}


@pytest.mark.parametrize("text", FUNCTIONS)
@pytest.mark.parametrize(("basis", "lam"), [("legendre", 0.0), ("monomial", 0.01)])
def test_even_points_give_exact_means(text, basis, lam):
    f, x = FUNCTIONS[text], np.linspace(0, 2, 12)

    def terms(x):
        return legendre.legvander(x - 1, 5) if basis == "legendre" else np.vander(np.atleast_1d(x), 6, True)

    smoother = np.linalg.solve(terms(x).T @ terms(x) + lam * np.eye(6), terms(x).T)
    bias, gain = (
        integrate.quad(lambda t, g=g: np.sum(g(t) ** 2) / 2, 0, 2, points=[0.3137], limit=200, epsabs=1e-12)[
            0
        ]
        for g in (lambda t: terms(t) @ smoother @ f(x) - f(t), lambda t: terms(t) @ smoother)
    )
    for target in text, f:
        table = sweep(
            target=target, domain=(0, 2), spacing="even", n=12, degree=5, sigma2=0.1, basis=basis, lambda_=lam
        )
        found = [table[name].item() for name in ("bias", "variance", "e_out", "e_out_se")]
        np.testing.assert_allclose(found, [bias, 0.1 * gain, bias + 0.1 * gain + 0.1, 0], rtol=1e-7)


def test_numpys_polynomial_is_a_function_of_x_and_is_fitted_exactly():
    table = sweep(target=np.polynomial.Polynomial([0, 0, 1]), degree=(0, 2), n=20, sigma2=0)
    assert table["e_out"][1] == 0
    assert abs(table["e_out"][0] - 4 / 45 * (1 + 1 / 20)) < 4 * table["e_out_se"][0]


def test_a_step_between_classes_is_placed_exactly():
    """Without noise, even points fix the fit, and its error is the distance from its root to the step."""
    x = np.linspace(-1, 1, 10)
    root = np.roots(np.polyfit(x, np.sign(x - 0.3137), 1)).item()
    keys = {"task": "classification", "loss": "squared", "spacing": "even", "n": 10, "degree": 1, "sigma2": 0}
    assert sweep(target="sign(x-0.3137)", **keys)["e_out"].item() == pytest.approx(abs(root - 0.3137) / 2)
