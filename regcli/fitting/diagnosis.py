"""The verdict: overfitting and underfitting each need a rival that does better on new rows.

A rival is other settings of `regcli fit`, searched on the same folds and compared row by row, so the remedy
is the rival's own command. benchmarks/verdicts.py counts the verdicts on data of known laws.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.fit import MOST_PRODUCTS, SPARSE_LEARNER, FitSettings
from regcli.config.learner import LearnerSettings
from regcli.fitting.checks import Check, checks
from regcli.fitting.products import bound, select_products
from regcli.fitting.schema import class_of, sample
from regcli.fitting.scores import ClusteredMean, auc
from regcli.fitting.search import EXACT, NewRows, Search, new_rows, on_folds, plan, run_search
from regcli.fitting.splits import Splitter
from regcli.learners.penalised import Penalised
from regcli.learners.registry import keys_of
from regcli.parallel.schedule import tracked
from regcli.tables.table import Floats, Ints

Verdict = Literal["overfitting", "underfitting", "nothing-to-learn", "well-fitted", "cannot-tell"]

# Gains are shares of the model's error. Between each pair of limits the verdict is cannot-tell, so that
# another shuffle does not turn one firm verdict into another.
SLIGHT, MATERIAL = 0.04, 0.08
DOUBTFUL, SURE = 1.7, 3.0  # normal scores of a gain over the constant: one-sided, 1 in 20 and 1 in 700
UNSEEN = 0.3  # the largest gain that may go unnoticed under a firm verdict

# The size of a rival: its products, its terms if it has all those of a degree, and its values of λ.
PRODUCTS, MOST_TERMS, MOST_STRENGTHS = 12, {"squared": 130, "logistic": 40}, {"squared": 30, "logistic": 10}
# Its sample of the rows. With p terms on n rows, least squares errs by p/n more than it need, here 5 %.
LEAST_ROWS, ROWS_PER_TERM = 3000, 20


class Gain(NamedTuple):
    share: float
    z: float
    z_of_roots: float  # one huge gain has a standard error as large as itself, and its root has not

    @classmethod
    def of(cls, own: Floats, other: Floats, clusters: Ints | None) -> "Gain":
        """Compare two models' errors on the same rows."""
        if not np.isfinite(own).all():  # a refit has no solution
            return cls(1.0, math.inf, math.inf)
        gain = ClusteredMean.of(own - other, clusters)
        roots = ClusteredMean.of(np.sqrt(own) - np.sqrt(other), clusters)
        if not own.any() or abs(gain.value) < EXACT**0.5 * own.mean():  # rounding, however regular
            return cls(0, 0, 0)
        return cls(gain.value / own.mean(), gain.z, roots.z)

    @property
    def sure(self) -> bool:
        """Chance passes the two tests 1.4 and 0.6 times in 100, so one of three rivals about 1 in 20."""
        return self.z > 2.2 or (self.z_of_roots > 2.5 and self.z > 1)


@dataclass(frozen=True)
class Rival:
    settings: FitSettings
    words: str
    error: float  # on new rows
    own: float  # the model's, on the same rows
    gain: Gain
    over_constant: Gain
    more_flexible: bool
    sample: int  # its rows, or 0 for all
    doubt: str  # why a sure gain would be no verdict

    @property
    def wins(self) -> bool:
        if self.doubt:
            return False
        if self.more_flexible:
            return self.gain.share > MATERIAL and self.gain.sure and self.over_constant.sure
        # An overfit's error lies in a few rows, which no test of chance will accept; halving it is enough.
        return self.gain.share > (MATERIAL if self.gain.sure else 0.5)

    @property
    def may_win(self) -> bool:
        return self.gain.share > SLIGHT and max(self.gain.z, self.gain.z_of_roots) > 0.5


@dataclass(frozen=True)
class Diagnosis:
    """All that is said of a search: the checks of its data, its rivals and the verdict."""

    search: Search
    splitter: Splitter
    checks: list[Check]
    leaks: list[Check]
    shuffled: NewRows | None
    exact: bool
    rivals: list[Rival]
    verdict: Verdict
    doubt: str
    best: Rival | None


def diagnose(search: Search, splitter: Splitter) -> Diagnosis:
    job, new, found, shuffled = search.job, search.new, checks(search, splitter), None
    leaks = [each for each in found if each.check == "leak"]
    if folds := splitter.shuffled():
        shuffled = new_rows(job, search.fitted, on_folds(job, search.fitted, folds), {}, None)
    exact = new.errors[job.measure].mean() <= EXACT * new.constant[job.measure].mean()
    # A rival would only make more of a leak.
    others = [] if leaks or exact else list(_other_settings(search))
    rivals = [rival for each in tracked(others, "rivals") if (rival := _rival(search, *each))]
    verdict = _verdict(search, rivals, leaks, exact)
    return Diagnosis(search, splitter, found, leaks, shuffled, exact, rivals, *verdict)


def _verdict(
    search: Search, rivals: list[Rival], leaks: list[Check], exact: bool
) -> tuple[Verdict, str, Rival | None]:
    """Return the verdict, the reason if it is cannot-tell, and the rival on which it rests."""
    new, best = search.new, _best(rivals)
    if leaks:
        return "cannot-tell", "the errors below rest on that leak", None
    if best and best.wins:
        return "underfitting" if best.more_flexible else "overfitting", "", best
    own, constant = new.errors[search.job.measure], new.constant[search.job.measure]
    learnt = Gain.of(constant, own, new.clusters) if np.isfinite(own).all() else Gain(0, 0, 0)
    evidence = max(_evidence(search, learnt), _ranking(search))
    gains = [learnt, *(each.over_constant for each in rivals)]
    if evidence < DOUBTFUL and all(_evidence(search, g) < DOUBTFUL and g.share < MATERIAL for g in gains):
        if _independent_rows(search) * UNSEEN > 4:  # a gain g has a normal score of about √(n·g)
            return "nothing-to-learn", "", None
    elif best:
        doubt = best.doubt if best.gain.sure else ""
        return "cannot-tell", doubt or "a rival leads, but by little or perhaps by chance", best
    powerful = exact or _has_power(search)
    doubts = {
        "there are too few rows to see if another model would do better": powerful,
        "the model's lead over a constant may be chance": evidence > SURE,
        "no grid (--param) has settings on both sides of this one": _is_bracketed(search),
    }
    doubt = next((words for words, ruled_out in doubts.items() if not ruled_out), "")
    return "cannot-tell" if doubt else "well-fitted", doubt, None


def _best(rivals: list[Rival]) -> Rival | None:
    """Return the simplest winner that is about as good as any, or else the leader if it may win."""
    hopeful = [each for each in rivals if each.wins or each.may_win]
    leader = max(hopeful, key=lambda each: each.gain.share, default=None)
    if not leader or leader.doubt:
        return leader
    winners = [each for each in hopeful if each.wins and each.more_flexible == leader.more_flexible]
    bar = min((1 - each.gain.share for each in winners), default=0) * (1 + MATERIAL)
    return next((each for each in winners if 1 - each.gain.share <= bar), leader)


def _independent_rows(search: Search) -> float:
    """A rare class limits what can be seen, as groups do."""
    new = search.new
    rows = len(new.rows) if search.job.folds.in_order else new.mean(0).clusters
    if search.job.data.classes is None:
        return rows
    return min(rows, 2 * int(np.unique(class_of(new.y), return_counts=True)[1].min()))


def _evidence(search: Search, gain: Gain) -> float:
    """The paired test is weak on few rows however close the fit, so ask the likelihood ratio too."""
    if search.job.data.classes is not None or gain.share <= 0:
        return gain.z
    return max(gain.z, math.sqrt(-search.new.mean(0).clusters * math.log(max(1 - gain.share, 1e-300))))


def _ranking(search: Search) -> float:
    """Return the normal score of the held-out AUC (Mann–Whitney), which a rare class does not weaken."""
    new, scores = search.new, []
    if search.job.data.classes is None or search.job.folds.in_order or np.isnan(new.signal).any():
        return 0
    for signal, positive in zip(new.signal.T, new.y.T > 0, strict=True):
        if pairs := int(positive.sum()) * int((~positive).sum()):
            se = (len(signal) + 1) / math.sqrt(12 * pairs * new.mean(0).clusters)
            scores.append((auc(signal, positive) - 0.5) / se)
    return float(np.mean(scores or 0))


def _has_power(search: Search) -> bool:
    """Say whether a term that explains a share UNSEEN of the error would pass `select_products`."""
    schema = search.job.data.schema
    spare = len(search.job.data.train) - 2 * schema.count(1)
    return min(_independent_rows(search), spare) * -math.log(1 - UNSEEN) > bound(len(schema.partners))


def _is_bracketed(search: Search) -> bool:
    """The rivals are more and less flexible than regcli's own learners. Any other needs a grid for that."""
    (fitter, at), errors = search.chosen, search.path_training[0]
    foreign = isinstance(fitter.candidate.name, Supplied) or fitter.learner.takes_inputs
    return not foreign or bool(errors.min() < errors[at] < errors.max())


def _rival(search: Search, settings: FitSettings, words: str) -> Rival | None:
    data, measure, loss = search.job.data, search.job.measure, str(search.job.settings.loss)
    degree, own_degree = max(settings.degree, default=1), search.chosen[0].fits.scaled.degree
    products, own_products = settings.products or 0, search.job.settings.products or 0
    rows = np.sort(sample(len(data.train), max(LEAST_ROWS, ROWS_PER_TERM * data.schema.count(degree))))
    train = data.train[rows]
    # If all the rows show no further product, the folds are spared the search.
    if products > own_products >= len(select_products(train, data.schema.partners, products, loss)):
        return None
    try:
        folds, most = search.job.folds.among(rows), MOST_STRENGTHS[loss]
        rival = run_search(plan(settings, replace(data, train=train), folds, search.job.seed), most)
        new = rival.new
    except InputError:
        return None
    training = rival.job.scorer.errors(search.signal(train, search.index), train.y)[measure].mean()
    closer, tuned = bool(rival.training[measure, rival.index] < training), _is_tuned(search)
    adds_terms = degree > own_degree or (products > own_products and own_degree <= 1)
    errors = new.errors[measure]
    # Added terms are what a tuned model lacks. Any other model may lose to them merely by their tuning.
    if not np.isfinite(errors).all() or (adds_terms and not (closer or tuned)):
        return None
    scored = new.rows if data.validation else rows[new.rows]
    own = search.new.errors[:, np.searchsorted(search.new.rows, scored)]
    doubt, flexible = "", closer or (adds_terms and tuned)
    linear_classes = data.schema.outputs > 1 and search.chosen[0].fits.weights is not None
    # A model that fits its rows better than the rival predicts new ones is not too simple.
    if closer and training < errors.mean() and not (adds_terms and tuned):
        doubt = "a rival does better, but is neither clearly simpler nor clearly more flexible"
    # Against all the rest, a class that lies between two others needs squares, though lines may part them.
    elif adds_terms and linear_classes and not Gain.of(own[1], new.errors[1], new.clusters).sure:
        doubt = "more terms give better one-against-the-rest probabilities, but not clearly fewer errors"
    gain, lead = (Gain.of(each[measure], errors, new.clusters) for each in (own, new.constant))
    sampled = len(rows) if len(rows) < len(data.train) else 0
    return Rival(settings, words, errors.mean(), own[measure].mean(), gain, lead, flexible, sampled, doubt)


def _default(search: Search) -> FitSettings:
    """Return the default model, on the same data and folds and under the same loss."""
    default = FitSettings()
    keys = {each.name for each in fields(LearnerSettings)} | {"selector", "validation_size", "products"}
    unset: dict[str, Any] = {key: getattr(default, key) for key in keys - {"loss", "class_weight"}}
    if search.job.settings.loss == "squared" and search.job.data.classes is not None:
        unset["loss"] = "squared"
    return _with_learner(replace(search.job.given, **unset), default.learner[0])


def _with_learner(settings: FitSettings, name: str) -> FitSettings:
    return replace(settings, learner=(name,), learner_keys=frozenset(keys_of(name)))


def _is_tuned(search: Search) -> bool:
    """Say whether the model is the default one but for its terms."""
    bare = replace(search.job.given, degree=(), products=None, selector=None)
    return bare == _default(search) and (
        search.job.selector == "cv" or search.job.data.validation is not None
    )


def _other_settings(search: Search) -> Iterator[tuple[FitSettings, str]]:
    """Yield each rival and its description, the simplest first."""
    given, schema, default = search.job.given, search.job.data.schema, _default(search)
    name, degree = default.learner[0], search.chosen[0].fits.scaled.degree
    searched = search.job.settings.degree if _is_tuned(search) and not given.products else ()
    own, *more = given.learner
    penalised = issubclass(search.job.kinds[0], Penalised) and not isinstance(own, Supplied)
    if penalised and own != name and not more and (given.lambda_ or given.budget):
        yield replace(given, lambda_=(), budget=()), f"{own} with λ chosen for it"
    if schema.is_curve and (given.degree or not searched):
        yield default, f"{name} with the degree and λ chosen for it"
    for other in sorted({1, 2, 3, degree - 1, degree, degree + 1, degree + 2} - {-1, 0, *searched}):
        small = schema.count(other - 1) < schema.count(other) <= MOST_TERMS[str(search.job.settings.loss)]
        if small or other in (1, degree):
            yield replace(default, degree=(other,)), f"{name} of degree {other} with λ chosen for it"
    if not schema.is_curve and (products := max(PRODUCTS, 2 * (given.products or 0))) <= MOST_PRODUCTS:
        # Among many inputs for the rows, a penalty on squares would shrink a few products to nothing.
        if schema.count(1) > max(len(search.job.data.train) / 4, 2 * PRODUCTS):
            name = SPARSE_LEARNER
        words = f"{name} with up to {products} squares, cubes and products"
        yield replace(_with_learner(default, name), products=products), words
