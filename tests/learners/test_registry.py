"""From settings to learners: penalty weights, and settings that are refused."""

import numpy as np
import pytest

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.registry import gamma

LAMBDAS, BUDGETS = {"lambda_": (0, 0.1, 3)}, {"budget": (0, 0.5, 1e3)}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [1, 1, 1, 1]),
        ({"penalty": "low-order"}, [1, 2, 2, 4]),
        ({"penalty": "high-order", "intercept": "free"}, [0, 0.5, 0.5, 0.25]),
        ({"penalty": (3, 0, 5, 7)}, [3, 0, 0, 5]),
    ],
)
def test_penalty_weights_go_by_degree(keys, expected):
    assert gamma(LearnerSettings(**keys), np.array([0, 1, 1, 2])).tolist() == expected


def test_too_few_penalty_weights_are_refused():
    with pytest.raises(InputError, match="from 0 to 2"):
        gamma(LearnerSettings(penalty=(1, 1)), np.arange(3))


@pytest.mark.parametrize(
    ("name", "loss", "keys", "message"),
    [
        ("bridge", "logistic", {}, "does not take logistic"),
        ("subset", "logistic", {"subset_size": (1,)}, "does not take logistic"),
        ("subset", "squared", {}, "needs subset_size"),
        ("descent", "squared", {}, "needs steps"),
        ("descent", "squared", BUDGETS, "takes no budget"),
        ("lasso", "squared", BUDGETS | LAMBDAS, "takes the place of lambda"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(learner, name, loss, keys, message):
    with pytest.raises(InputError, match=message):
        learner(name, loss, **keys)
