"""Published answers on public data, through the command line."""

import re

import pytest
from pytest import approx

BOOK = "--loss squared --intercept penalised --scale none"


def test_caltech_test_errors(fit, shared):
    flags = f"{BOOK} --basis x1,x2,x1^2,x2^2,x1*x2,abs(x1-x2),abs(x1+x2) --lambda log:1e-4:1e5:10 --test"
    run = fit(shared / "data/in.dta", flags, shared / "data/out.dta")
    expected = [0.084, 0.080, 0.084, 0.056, 0.092, 0.124, 0.228, 0.436, 0.452, 0.456]
    assert run["fit"]["error_rate_test"] == approx(expected)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--lambda 11.26", (11.26, 0.055, 0.052)),
        ("--lambda log:1e-10:1e2:13 --folds 5 --no-shuffle --score error-rate", (1e-8, 0.015, 0.020)),
    ],
)
def test_ntu_homework(fit, shared, flags, expected):
    row = fit(shared / "data/hw4_train.dat", f"{BOOK} {flags} --test", shared / "data/hw4_test.dat").chosen
    assert (row["lambda"], row["error_rate_in"], row["error_rate_test"]) == approx(expected, rel=1e-12)


def test_house_price(fit, predict, shared):
    (row,) = predict(fit(shared / "data/ex1data2.txt", "--lambda 0"), "1650,3\n")
    assert float(row["prediction"]) == approx(293081.464335, abs=1e-6)


def test_microchips(fit, shared):
    run = fit(shared / "data/ex2data2.txt", "--degree 6 --scale none --lambda 1,10,100")
    assert len(run.weights) == 28
    assert run["fit"]["objective"] / 236 == approx([0.52900273, 0.64821570, 0.68648383], abs=1e-8)
    assert run["fit"]["e_aug"] == approx(run["fit"]["objective"] / 118)
    assert 100 * (1 - run["fit"]["error_rate_in"]) == approx([83.05, 74.58, 61.02], abs=0.005)


def test_reservoir(fit, shared):
    train, validation, test = (shared / f"data/ex5_{part}.csv" for part in ("train", "val", "test"))
    run = fit(
        train, f"--degree 8 --scale terms --lambda {36 / 11}", "--validation", validation, "--test", test
    )
    assert run.chosen["e_test"] == approx(7.7197762, abs=1e-7)


# Wampler5's residuals are 10⁷ times its weights, which leaves float64 about half its digits.
@pytest.mark.parametrize(
    ("name", "flags", "digits"),
    [
        ("Filip", "--degree 10", 12),
        ("Filip", "--degree 10 --scale none", 12),
        ("Filip", "--degree 10 --scale terms", 12),
        ("Pontius", "--degree 2", 12),
        ("Wampler5", "--degree 5", 6),
    ],
)
def test_certified_weights(fit, shared, name, flags, digits):
    file = shared / f"data/{name}.dat"
    certified = [float(value) for value in re.findall(r"^ +B\d+ +(\S+)", file.read_text(), re.MULTILINE)]
    run = fit(file, f"--skip-rows 60 --y 1 --lambda 0 {flags}")
    assert list(run.weights.values()) == approx(certified, rel=10.0**-digits, abs=0)


@pytest.mark.parametrize(
    ("flags", "error", "zeros"),
    [
        ("--lambda 0", 0.52127401, ""),
        ("--learner subset --subset-size 2", 0.49248235, "age lbph svi lcp gleason pgg45"),
        ("--learner lasso --lambda 28.012077", 0.4785477, "age lcp gleason pgg45"),
    ],
)
def test_prostate(fit, shared, flags, error, zeros):
    run = fit(shared / "data/prostate.data", f"--split train=T {flags}")
    assert run.chosen["e_test"] == approx(error, abs=1e-7)
    assert [term for term, weight in run.weights.items() if weight == 0] == zeros.split()
    assert "left out: row_names" in run.summary


def test_heart_disease(fit, shared):
    run = fit(shared / "data/SAheart.data", "--x tobacco,ldl,famhist,age --lambda 0")
    assert list(run.weights) == ["intercept", "tobacco", "ldl", "famhist=Present", "age"]
    expected = [-4.2042754, 0.080700586, 0.16758415, 0.92411669, 0.044042469]
    assert list(run.weights.values()) == approx(expected, rel=1e-7)
    assert "baseline Absent" in run.summary
    assert "1 is positive" in run.summary
