"""A quick, seeded version of the blind calibration."""

import importlib.util
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

from regcli.montecarlo.importance.proposal import Proposal


@pytest.fixture(scope="module")
def calibration():
    spec = importlib.util.spec_from_file_location(
        "calibration", Path(__file__).parents[2] / "benchmarks/calibration.py"
    )
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.REFERENCE_RUNS, module.PLAIN_RUNS = 8, (0, 0)
    return module


def test_intervals_and_bounds_hold_on_random_settings(calibration):
    quick = (drawn for drawn in calibration.draw_cases(0) if drawn[0] not in ("scikit-learn", "classes"))
    cases = [
        case
        for kind, settings in islice(quick, 16)
        for case in calibration.calibrate(kind, settings | {"trials": 256}, seeds=8, second_look=0)
    ]
    held, bounds, _ = calibration.shares(cases)
    assert len(held) > 200
    # Withholding must not be how the intervals hold. Past N = 4d + 1, even least squares has a variance.
    sizes = [np.max(case.settings.get("degree") or case.settings["features"]) for case in cases]
    ample = [
        case.ok for case, size in zip(cases, sizes, strict=True) if np.min(case.settings["n"]) > 4 * size + 1
    ]
    assert np.mean(ample) > 0.95
    # The measures of one run err together, so only runs count as independent.
    assert binom.cdf(held.mean() * 16 * 8, 16 * 8, 0.95) > 0.01
    assert np.sum(bounds == 0) <= 1
    assert all(abs(case.disagreement) < 5 for case in cases if case.ok.all())


def test_the_reference_exposes_a_sampler_with_wrong_weights(calibration, monkeypatch):
    weights = Proposal.weights
    monkeypatch.setattr(Proposal, "weights", lambda *arguments: weights(*arguments) ** 1.2)
    settings = {"degree": 5, "n": 22, "qf": 8, "sigma2": 0.5, "lambda": 0}
    cases = calibration.calibrate("linear learners", settings, seeds=6, second_look=0)
    (e_out,) = (case for case in cases if case.measure == "e_out")
    assert e_out.held(e_out.runs).mean() < 0.5
