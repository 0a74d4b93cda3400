"""From settings to learners."""

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import LearnerSettings
from regcli.learners.base import Learner
from regcli.learners.ridge import Ridge
from regcli.tables.table import Floats, Ints


def make_learner(name: str, settings: LearnerSettings, loss: str) -> Learner:
    """Return the learner at the strengths in `settings`; no `lambda` means 0."""
    if (name, loss) != ("ridge", "squared") or settings.budget:
        raise NotImplementedError(name)
    return Ridge(np.array(settings.lambda_ or (0,), float))


def gamma(settings: LearnerSettings, orders: Ints) -> Floats:
    """Return the penalty weight of each term, given its degree; a list is indexed by degree."""
    penalty = settings.penalty
    if isinstance(penalty, str):
        weights = {"uniform": 1.0, "low-order": 2.0, "high-order": 0.5}[penalty] ** orders
    elif len(penalty) > (degree := orders.max(initial=0)):
        weights = np.array(penalty, float)[orders]
    else:
        raise InputError(
            f"penalty: {len(penalty)} weights are too few for degree {degree}; "
            f"give one for each degree from 0 to {degree}"
        )
    return np.where((orders == 0) & (settings.intercept == "free"), 0.0, weights)
