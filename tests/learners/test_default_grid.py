"""The grid of λ that `regcli fit` makes from the data."""

import numpy as np
import pytest

from regcli.config.learner import LearnerSettings
from regcli.learners.registry import LEARNERS


@pytest.mark.parametrize("name", ["ridge", "lasso", "elastic-net"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_the_default_grid_runs_from_no_regularisation_to_a_constant(learner, polynomial, name, loss):
    problem = polynomial(200, 5, 1, loss, gamma=[0, 1, 1, 1, 1, 1])
    grid = LEARNERS[name].grids_for(LearnerSettings(loss=loss), problem)["lambda"]
    ends = (0, min(filter(None, grid)), max(grid))
    plain, lowest, highest = learner(name, loss, lambda_=ends).path(problem).weights[0, :, 1:]
    assert np.abs(lowest - plain).max() < 2e-3 * np.abs(plain).max()
    assert np.abs(highest).max() < (1e-3 if loss == "squared" else 0.03) * np.abs(plain).max()
