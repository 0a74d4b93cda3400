"""Two learners on the same few points."""

import numpy as np
import pytest
from numpy.polynomial import legendre

import regcli


def test_the_trial_shown_has_the_median_gap_and_its_errors_are_those_of_its_points(frames):
    tables = frames(regcli.run("twolearners", qf=6, sigma2=0.1, trials=201, save_trials=True))
    errors = tables["trials"].pivot(index="trial", columns="degree", values="e_out")
    gaps, shown, points = errors[10] - errors[2], tables["trial"], tables["points"]
    assert gaps[shown.trial[0]] == gaps.median()
    for (_, rival), degree in zip(shown.iterrows(), (2, 10), strict=True):
        curve = tables["fits"].query("contender == @rival.contender")
        fit = legendre.Legendre(legendre.legfit(points.x, points.y, degree))
        square = ((fit - legendre.Legendre(legendre.legfit(curve.x, curve.target, 6))) ** 2).integ()
        np.testing.assert_allclose(curve.fit, fit(curve.x), rtol=1e-6, atol=1e-8)
        assert rival.e_in == pytest.approx(np.mean((fit(points.x) - points.y) ** 2))
        assert rival.e_out == pytest.approx(0.1 + (square(1) - square(-1)) / 2)


def test_exact_fits_tie():
    assert (
        "H2 and H10 tie on every one of the" in regcli.run("twolearners", qf=2, sigma2=0, trials=200).summary
    )
    assert "H10 ties with H2." in regcli.run("heatmap", qf=2, sigma2=0, n=80).summary
