"""The diagnosis on plain cases, over several draws of each."""

import numpy as np
import pytest

import regcli

NEITHER, NOTHING = "neither overfitting", "underfitting, or there is nothing to learn"
OVER, UNDER = "overfitting.", "underfitting."

# rows, inputs, the signal, the noise's standard deviation, settings, the verdict
CASES = {
    "pure noise": (100, 5, lambda x: 0 * x[0], 1, {}, NOTHING),
    "pure noise, one input": (60, 1, lambda x: 0 * x[0], 1, {}, NOTHING),
    "pure noise, no brake": (40, 20, lambda x: 0 * x[0], 1, {"lambda_": 0}, OVER),
    "a clean line": (50, 1, lambda x: 2 * x[0], 0.1, {}, NEITHER),
    "an exact line": (20, 1, lambda x: 2 * x[0], 0, {}, NEITHER),
    "a noisy plane": (300, 4, lambda x: x[0] - x[1], 1, {}, NEITHER),
    "a parabola by a line": (40, 1, lambda x: x[0] ** 2, 0.05, {"degree": 1}, UNDER),
    "a gentle curve by a line": (40, 1, lambda x: np.exp(x[0]), 0.05, {"degree": 1}, UNDER),
    "a product by a plane": (200, 3, lambda x: x[0] + x[1] * x[2], 0.1, {}, UNDER),
    "too hard a brake": (100, 3, lambda x: x[0] + x[1], 0.1, {"lambda_": 200}, UNDER),
    "a high degree on few points": (14, 1, lambda x: x[0], 0.3, {"degree": 10, "lambda_": 0}, OVER),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_regression(case, seed):
    rows, inputs, signal, noise, settings, verdict = CASES[case]
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (inputs, rows))
    summary = regcli.fit(x.T, signal(x) + noise * rng.normal(size=rows), **settings).summary
    assert f"Diagnosis: {verdict}" in summary
    assert ("More data would help." in summary) == (verdict == OVER)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize(
    ("signal", "verdict"),
    [
        (lambda x: x[0] - x[1], NEITHER),
        (lambda x: x[0] ** 2 + x[1] ** 2 - 0.6, UNDER),
        (lambda x: 0, NOTHING),
    ],
)
def test_classification(loss, signal, verdict):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2, 300))
    run = regcli.fit(x.T, signal(x) + 0.2 * rng.normal(size=300) > 0, loss=loss)
    assert f"Diagnosis: {verdict}" in run.summary
