"""From settings to learners."""

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import LearnerSettings
from regcli.learners.base import Learner
from regcli.learners.bridge import Bridge
from regcli.learners.budget import Budget
from regcli.learners.descent import Descent, LogisticDescent
from regcli.learners.lasso import Lasso
from regcli.learners.logistic import Logistic
from regcli.learners.penalised import Penalised, Penalty
from regcli.learners.ridge import Ridge
from regcli.learners.subset import Subset
from regcli.tables.table import Floats, Ints


def make_learner(name: str, settings: LearnerSettings, loss: str) -> Learner:
    """Return the learner at the strengths in `settings`; no `lambda` means 0."""
    _refuse_mismatch(name, settings, loss)
    lam = np.array(settings.lambda_ or (0,), float)
    if name == "subset":
        return Subset(_required(settings.subset_size, "subset_size", name))
    if name == "descent":
        kind = LogisticDescent if loss == "logistic" else Descent
        return kind(lam, _required(settings.steps, "steps", name), settings.rate)
    learner = _penalised(name, settings, loss, lam)
    return Budget(learner, np.array(settings.budget, float)) if settings.budget else learner


def _penalised(name: str, settings: LearnerSettings, loss: str, lam: Floats) -> Penalised:
    penalty = {
        "ridge": Penalty(),
        "lasso": Penalty(l1_share=1),
        "elastic-net": Penalty(l1_share=settings.l1_share),
        "bridge": Penalty(exponent=settings.exponent),
    }[name]
    if loss == "logistic":
        return Logistic(name, lam, penalty)
    if penalty == Penalty():
        return Ridge(name, lam, penalty)
    return (Lasso if penalty.l1_share else Bridge)(name, lam, penalty)


def _refuse_mismatch(name: str, settings: LearnerSettings, loss: str) -> None:
    if loss == "logistic" and name in ("bridge", "subset"):
        raise InputError(
            f"learner: {name} does not take logistic loss; "
            "use loss: squared, or ridge, lasso, elastic-net or descent"
        )
    if settings.budget and name in ("subset", "descent"):
        raise InputError(f"budget: {name} has no constrained form; use ridge, lasso, elastic-net or bridge")
    if settings.budget and any(settings.lambda_):
        raise InputError("budget: it takes the place of lambda; give one of the two")


def _required(values: tuple[int, ...], key: str, name: str) -> Floats:
    if not values:
        raise InputError(f"learner: {name} needs {key}; give a number or a grid, such as {key}: 1:5")
    return np.array(values, float)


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
