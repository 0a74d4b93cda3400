"""Early stopping against ridge."""

import numpy as np
import pytest

import regcli
from regcli.learners.base import LinearModel, Strength, WeightPath


def test_no_stop_beats_ridge_where_ridge_is_the_posterior_mean(frames):
    tables = frames(regcli.run("early-stopping", sigma2=0.5))
    best = tables["optimum"].iloc[0]
    assert (np.diff(tables["early-stopping"].e_in) < 0).all()
    assert not best.at_edge
    assert best.ridge_e_out < best.e_out < 1.05 * best.ridge_e_out


class RunningMean(LinearModel):
    """Each step moves a constant halfway to the mean of y."""

    name = "running-mean"
    strengths = (Strength("steps", whole=True),)

    def fit(self, data):
        return WeightPath.of((data.y.mean(axis=1)[:, None] * (1 - 0.5 ** self.grid["steps"]))[..., None])


def test_any_learner_that_takes_steps_can_be_stopped_early():
    settings = {"target": [1.0], "degree": 0, "n": 4, "sigma2": 4, "steps": "1:4", "trials": 4000, "jobs": 1}
    tables = regcli.run("early-stopping", learner=RunningMean, **settings).tables
    table, share = tables["early-stopping"], 1 - 0.5 ** np.arange(1, 5)
    assert (abs(table["e_out"] - (4 + (1 - share) ** 2 + share**2)) < 4 * table["e_out_se"]).all()
    assert tables["optimum"]["ridge_lambda"] == pytest.approx([4], rel=0.01)  # σ²/f²


def test_ridge_beats_the_best_stop_when_both_leave_the_intercept_free():
    run = regcli.run("early-stopping", features=20, relevant=20, n=30, sigma2=1)
    best = {name: column.item() for name, column in run.tables["optimum"].items()}
    assert "Ridge at its best λ beats the best stop." in run.summary
    # Both see the same data sets, so their difference is known better than if they were independent.
    unpaired = np.hypot(best["e_out_se"], best["ridge_e_out_se"])
    assert 0 < best["ridge_gain"] - best["ridge_gain_low"] < 1.96 * unpaired
