"""The learners by name: how to make one from its settings, and which settings each one reads."""

import numpy as np

from regcli.config.entries import Supplied
from regcli.config.errors import InputError, listing, quote, suggest
from regcli.config.learner import LearnerSettings, column_of
from regcli.learners.base import Learner, Strength
from regcli.learners.bridge import Bridge
from regcli.learners.descent import Descent
from regcli.learners.estimator import Estimator, strength_of
from regcli.learners.lasso import ElasticNet, Lasso
from regcli.learners.penalised import BUDGET
from regcli.learners.processing import processed
from regcli.learners.ridge import Ridge
from regcli.learners.subset import Subset
from regcli.learners.supplied import checked
from regcli.tables.table import Floats, Ints

LEARNERS: dict[str, type[Learner]] = {
    kind.name: kind for kind in (Ridge, Lasso, ElasticNet, Bridge, Subset, Descent)
}
# In the order of their columns.
STRENGTHS = {each.key: each for each in (*Descent.strengths, *Subset.strengths, BUDGET)}


def learner_class(name: str) -> type[Learner] | None:
    """Return a learner's class, or None if it was a Python object of which a saved run has only the name."""
    if not isinstance(name, Supplied):
        return LEARNERS.get(name, Estimator)
    if name.object is None or (isinstance(name.object, type) and issubclass(name.object, Learner)):
        return name.object
    if hasattr(name.object, "fit") and hasattr(name.object, "predict"):
        return Estimator
    raise InputError(
        f"learner: {name} is not a learner; give a name, an estimator with fit and predict, "
        "or a subclass of regcli's Learner"
    )


def make_learner(name: str, settings: LearnerSettings, loss: str) -> Learner:
    """Return the learner at the strengths in `settings`, with their processing; no `lambda` means 0."""
    kind = learner_class(name)
    if kind is None:
        raise InputError(f"learner: {name} was a Python object; pass it to regcli.run or regcli.fit again")
    if problem := mismatch(name, settings, loss) or _unknown_parameter(name, settings):
        raise InputError(problem)
    if kind is Estimator:
        return processed(Estimator(name, settings, loss))
    if isinstance(name, Supplied):
        return processed(checked(kind, name, settings, loss))
    return processed(kind.make(settings, loss))


def at_strength(learner: Learner, name: str, index: int) -> Learner:
    """Return the same learner with only one of its strengths, the one at `index` in its grid."""
    one: dict[str, tuple[float, ...]] = {}
    for key, column in learner.grid.items():
        # The value as it was given, since a whole number must stay an int.
        given = [value for value in learner.settings.values(key) if value == column[index]]
        one[key] = (given[0] if given else column[index].item(),)
    return make_learner(name, learner.settings.with_values(one), learner.loss)


def mismatch(name: str, settings: LearnerSettings, loss: str) -> str:
    """Say why this learner cannot take these settings, if it cannot."""
    kind = learner_class(name)
    if kind and loss not in kind.losses:
        others = listing(other for other in LEARNERS if loss in LEARNERS[other].losses)
        return f"{name} does not take {loss} loss; set loss to {kind.losses[0]}, or use {others}"
    if settings.budget and "lambda" in keys_of(name) and "budget" not in keys_of(name):
        return f"{name} takes no budget; set lambda"
    if settings.budget and any(settings.lambda_):
        return "a budget takes the place of lambda; keep one of them"
    return ""


def _unknown_parameter(name: str, settings: LearnerSettings) -> str:
    """Say which of `params` is unknown, if any. Learners that share settings each take those they know."""
    kinds = {each: learner_class(each) for each in (name, *settings.learner)}
    if not settings.params or None in kinds.values() or "params" not in keys_of(name):
        return ""
    known = [key for each, kind in kinds.items() if kind for key in kind.parameters(each)]
    for key, _ in settings.params:
        if key not in known:
            remedy = suggest(key, known, f"it has {listing(known, 'and') if known else 'none'}")
            return f"params: {name} has no parameter {quote(key)}; {remedy}"
    return ""


def keys_of(name: str) -> set[str]:
    """Return the settings that a learner reads. Keys that are not regcli's own are given in `params`."""
    kind = learner_class(name)
    if kind is None:
        return {"params"}
    keys = {*(strength.key for strength in kind.strengths), *kind.keys}
    return {key if LearnerSettings.has(key) else "params" for key in keys}


def strengths_of(settings: LearnerSettings) -> dict[str, Strength]:
    """Return the strengths that these settings give values for, by column. It needs no Python object."""
    known = STRENGTHS | {
        each.key: each for kind in map(learner_class, settings.learner) if kind for each in kind.strengths
    }
    own = {key: strength for key, strength in STRENGTHS.items() if settings.values(key)}
    for key, values in settings.params:
        if isinstance(values, tuple):
            own[column_of(key)] = known.get(column_of(key)) or strength_of(key, values)
    return own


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
