"""Bias and variance, and the fits that picture them."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import legendre

import regcli


def test_two_points_of_a_sine(shipped, frames):
    table = frames(shipped("sin", trials=20_000))["bias-variance"]
    # The book's own simulation gives 1.69 for the line's variance, whose integral is 1.676.
    for name, published in {"bias": [0.5, 0.21, 0.23], "variance": [0.25, 1.69, 0.33]}.items():
        assert (abs(table[name] - published) <= 0.015 + 4 * table[f"{name}_se"]).all()
    (a, first), (b, second) = legendre.leggauss(40), legendre.leggauss(41)
    slope = np.subtract.outer(np.sin(np.pi * a), np.sin(np.pi * b)) / np.subtract.outer(a, b)
    mean, square = (
        first @ each @ second / 4 for each in (slope, slope**2 / 3 + (np.sin(np.pi * b) - slope * b) ** 2)
    )
    assert table.variance[1] == pytest.approx(square - mean**2 / 3, abs=4 * table.variance_se[1])
    floors = regcli.run("learning-curve", target="sin", n=9, degree=[0, 1], trials=64).tables[
        "learning-curve"
    ]
    np.testing.assert_allclose(floors["deterministic_noise"], [0.5, 0.5 - 3 / np.pi**2])
    np.testing.assert_allclose(table.bias + table.variance, table.e_out)


def test_the_average_fit_of_the_sine_example_is_the_books():
    run = regcli.run("bias-variance", target="sin", n=2, sigma2=0, degree=[0, 1], trials=2500)
    for degree, slope in ((0, 0), (1, 0.78)):
        curve = pd.DataFrame(run.tables["average-fit"]).query(f"degree == {degree}")
        # The slope is published to two decimals.
        assert (abs(curve.fit_average - slope * curve.x) < 0.01 + 4 * curve.fit_sd / 50).all()
        np.testing.assert_allclose(curve.target, np.sin(np.pi * curve.x), atol=1e-9)


def test_on_fixed_inputs_the_picture_still_averages_over_the_noise():
    settings = {"target": "sin", "spacing": "even", "n": 10, "sigma2": 0.09, "degree": 0, "trials": 64}
    average = regcli.run("bias-variance", **settings).tables["average-fit"]
    # A constant fit is the mean of N noisy values, and a sample's sd has a relative error of 1/√(2·count).
    np.testing.assert_allclose(average["fit_sd"], np.sqrt(0.09 / 10), rtol=4 / np.sqrt(2 * 2500))


def shown_errors(tables):
    """Return each degree's squared distance from the target, for the fit shown and for the thin fits."""
    average = tables["average-fit"]
    fits = tables["fits"].merge(average[["degree", "x", "target"]], on=["degree", "x"])
    errors = fits.groupby(["degree", "trial"])[["x", "fit", "target"]].apply(
        lambda rows: np.trapezoid((rows.fit - rows.target) ** 2, rows.x)
    )
    return errors.xs(average.trial[0], level="trial"), errors.unstack()


@pytest.mark.parametrize("seed", range(3))
def test_the_single_fit_is_typical_of_every_model(frames, seed):
    tables = frames(regcli.run("bias-variance", seed=seed, trials=64))
    shown, others = shown_errors(tables)
    assert tables["points"].groupby("degree").y.sum().nunique() == 1
    assert (others.quantile(0.2, axis=1) < shown).all()
    assert (shown < others.quantile(0.8, axis=1)).all()


@pytest.mark.parametrize("trial", [3, 5000])
def test_any_trial_can_be_shown(frames, trial):
    tables = frames(regcli.run("bias-variance", degree=3, trial=trial, trials=64))
    points, shown = tables["points"], tables["fits"].query("trial == @trial")
    assert set(tables["average-fit"].trial) == {trial}
    expected = legendre.legval(shown.x, legendre.legfit(points.x, points.y, 3))
    np.testing.assert_allclose(shown.fit, expected, atol=1e-9)
