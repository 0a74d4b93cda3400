"""The settings of what is fitted, which simulations and `regcli fit` share."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self, get_args

from regcli.config.catalogue import BASES, offered_in_fit, reading
from regcli.config.declaration import Need, Setting, attribute, declared
from regcli.config.entries import Entry, Raw, Supplied
from regcli.config.errors import listing, quote
from regcli.config.experiments import Trait
from regcli.config.formula import WordOrFormulas
from regcli.config.grids import MAX_VALUES, Grid
from regcli.config.kinds import Kind, Number, Text, Word, WordOrNumbers, Words, bracket, whole

Loss = Literal["squared", "logistic"]
Task = Literal["regression", "classification"]
Intercept = Literal["penalised", "free", "none"]
Penalty = Literal["uniform", "low-order", "high-order"]
MAX_DEGREE = 200
MAX_N = 100_000
# For help and spelling. What each takes is declared in `regcli.learners`.
LEARNER_NAMES = ("ridge", "lasso", "elastic-net", "bridge", "subset", "descent")

MAX_FEATURES = 20_000
_LONGEST_NAME = 50  # of a Python object: with its prefix, about the room that a caption has
_ESTIMATOR = re.compile(r"sklearn\.[a-z]\w*\.[A-Za-z]\w*", re.ASCII)
# scikit-learn's parameters of which one value is a list, so that a list of them is no grid.
_LISTS = """
    hidden_layer_sizes alphas Cs l1_ratios priors class_prior monotonic_cst categorical_features
"""
# Columns of the tables that a learner's parameter might be named like, besides the settings below.
_COLUMNS = (
    "panel",
    "folds",
    "n",
    "qf",
    "relevant",
    "sigma2",
    "selector",
    "trials",
    "status",
    "bias",
    "variance",
)
_PLAIN = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf}


@dataclass(frozen=True)
class Several:
    """One value that is a list of numbers, such as the sizes of a network's layers."""

    items: tuple[float, ...]


Param = tuple[float, ...] | Several | str | float | None  # a tuple is a grid


def column_of(key: str) -> str:
    """Return the name in tables of a key in `params`."""
    return f"param_{key}" if key in _COLUMNS or LearnerSettings.has(key) else key


class Learners(Words):
    """regcli's own learners and scikit-learn's by name, or Python objects."""

    def read(self, entry: Entry) -> Any:
        if isinstance(entry.value, dict) and not entry.folder:
            return tuple(_renamed(self._object(item), item.key) for item in entry.value.values())
        names = tuple(dict.fromkeys(map(self._name, self.several(entry))))
        # Objects that would share a short name keep their long ones.
        for form in tuple(map(_shortened, names)), names:
            if len(set(map(str, form))) == len(names):
                return form
        raise entry.refuse('two objects have the same name; name them, as in {"one": first, "two": second}')

    def _object(self, entry: Entry) -> Supplied:
        if not isinstance(entry.value, Supplied):
            raise entry.refuse("only a Python object can be given a name; pass the estimator itself")
        return entry.value

    def _name(self, entry: Entry) -> str:
        text = self.one(entry)
        if text.startswith(Supplied.PREFIX):
            return Supplied.named(text)
        if _ESTIMATOR.fullmatch(text):
            return text
        if "." in text.strip(".") or text.endswith(("Regressor", "Classifier")):
            raise entry.refuse(
                f"{quote(text)} is not the full name of one of scikit-learn's estimators; write it like "
                "sklearn.tree.DecisionTreeRegressor, or in Python pass the object"
            )
        return str(Word.read(self, entry))

    def write(self, value: Any) -> str:
        """An object's name may hold commas, which only a quoted item of a list keeps."""
        plain = all(re.fullmatch(r"[\w.:-]*\w", name) for name in value)
        return super().write(value) if plain else bracket([Text().write(str(name)) for name in value])

    def describe(self) -> str:
        return f"{super().describe()}, or names such as sklearn.svm.SVR"


def _shortened(name: str) -> str:
    """Call an estimator with a long description by its class, and by that of the model inside it."""
    estimator = getattr(name, "object", None)
    if len(name) <= _LONGEST_NAME or not hasattr(estimator, "get_params"):
        return name
    steps = getattr(estimator, "steps", None)
    inner = steps[-1][1] if steps else getattr(estimator, "estimator", None)
    within = f" ({type(inner).__name__})" if hasattr(inner, "fit") else ""
    return _renamed(Supplied.named(name), type(estimator).__name__ + within)


def _renamed(name: Supplied, title: str) -> Supplied:
    renamed = Supplied(Supplied.PREFIX + Text().read(Entry("learner", title, "learner")))
    renamed.object = name.object
    return renamed


class Params(Kind):
    """Keys of a learner that is not regcli's own, each with a grid or one plain value.

    scikit-learn tells 1 from 1.0, so values are ints if none of them is written with a point or an exponent.
    """

    metavar = "KEY=VALUE"
    _WHOLE, _REAL = Grid(whole(-(10**15), 10**15)), Grid(Number(-1e100, 1e100))

    def read(self, entry: Entry) -> Any:
        if not isinstance(entry.value, dict):
            raise entry.refuse(f"give {self.describe()}, such as {{max_depth: '1:12'}}")
        for item in entry.value.values():
            if not re.fullmatch(r"[A-Za-z]\w{0,99}", item.key, re.ASCII):
                raise item.refuse("not the name of a parameter; give a name and a value, such as max_depth")
        values = tuple((item.key, self._value(item)) for item in entry.value.values())
        if math.prod(len(value) for _, value in values if isinstance(value, tuple)) > MAX_VALUES:
            raise entry.refuse(f"more than {MAX_VALUES:,} combinations; use coarser grids")
        return values

    def _value(self, entry: Entry) -> Param:
        texts = list(_texts(entry.value))
        if any(isinstance(text, Supplied) for text in texts):
            raise entry.refuse("takes only plain values; set an object on the estimator itself")
        if entry.value == "" and entry.folder:  # YAML's null
            return None
        words = [text for text in texts if re.fullmatch(r"[A-Za-z][\w+-]*", text, re.ASCII)]
        if isinstance(entry.value, str) and len(words) == len(texts) == 1:
            return _PLAIN.get(words[0].lower(), words[0])
        is_range = isinstance(entry.value, dict)  # written as {from: 1, to: 100, scale: log}
        if words and not is_range:
            raise entry.refuse(
                f"a grid holds only numbers; give {quote(words[0])} a panel or a run of its own"
            )
        grid = self._REAL if re.search(r"\.|\d[eE]", " ".join(texts)) else self._WHOLE
        if _takes_list(entry.key) and not is_range and ":" not in "".join(texts):
            bare = entry
            if isinstance(entry.value, str):
                bare = replace(entry, value=entry.value.strip("()[], "))
            bracketed = isinstance(entry.value, list) or bare.value != entry.value
            if bracketed or len(texts) > 1:
                return Several(tuple(grid.number.read(item) for item in self.several(bare)))
        negative_log_range = "log" in texts and any(text.startswith("-") for text in texts)
        if negative_log_range or re.search(r"log:\s*[-−]", " ".join(texts)):
            raise entry.refuse("a log grid cannot have a negative end; give a range or a list")
        values: tuple[float, ...] = grid.read(entry)
        return values

    def describe(self) -> str:
        return "a mapping of keys to grids or plain values"

    def write(self, value: Any) -> str:
        return f"{{{', '.join(f'{key}: {self._written(key, each)}' for key, each in value)}}}"

    def _written(self, key: str, value: Param) -> str:
        if isinstance(value, Several):
            return bracket(list(map(repr, value.items)))
        if not isinstance(value, tuple):
            return str(value)
        whole_numbers = all(isinstance(each, int) for each in value)
        pieces = (self._WHOLE if whole_numbers else self._REAL).pieces(value)
        if not whole_numbers and not re.search(r"\.|\de", "".join(pieces)):
            pieces[0] = re.sub(r"\d+", r"\g<0>.0", pieces[0], count=1)
        if _takes_list(key) and len(pieces) > 1 and ":" not in "".join(pieces):
            pieces[0] += f":{pieces[0]}"  # a range, since a list would be one value
        text = ", ".join(pieces)
        if ":" in text:
            return f'"{text}"'
        return text if len(pieces) == 1 else f"[{text}]"


def _takes_list(key: str) -> bool:
    return key.rpartition("__")[2] in _LISTS.split()


def _texts(value: Raw) -> Iterator[str]:
    if isinstance(value, Supplied):
        yield value
    elif isinstance(value, str):
        yield from (part.strip() for part in value.split(","))
    else:
        for item in value if isinstance(value, list) else [entry.value for entry in value.values()]:
            yield from _texts(item)


def _read_by(key: str, words: str) -> Need:
    return Need(words, lambda section: key in section.learner_keys)


_ONE_INPUT = Need("one input", lambda section: not section.features)
_WIDTH = Need(f"basis {listing(reading(BASES, 'width'))}", lambda s: s.basis in reading(BASES, "width"))
_BASIS_HELP = "The terms that the weights multiply."
FIT_BASIS = Setting(WordOrFormulas(offered_in_fit(BASES), MAX_DEGREE, columns=True), _BASIS_HELP)
_OTHER_THAN_SUBSET = "a learner other than subset"
_LAMBDA = Need(f"{_OTHER_THAN_SUBSET}, and no budget", lambda s: "lambda" in s.learner_keys and not s.budget)


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    """What is fitted. An empty grid is one that does not apply or, in `fit`, is made from the data."""

    learner: Annotated[tuple[str, ...], Setting(Learners(LEARNER_NAMES), "How the weights are fitted.")] = (
        "ridge",
    )
    degree: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(0, MAX_DEGREE)),
            "Degree of the polynomial, or the number of terms of another basis.",
            need=Need("a basis that is not a list of formulas", lambda s: isinstance(s.basis, str)),
        ),
    ] = ()
    features: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(1, MAX_FEATURES)),
            "The number of inputs. Setting it switches to the linear problem with many inputs.",
            Trait.SIMULATES,
        ),
    ] = ()
    lambda_: Annotated[
        tuple[float, ...],
        Setting(
            Grid(Number(0, 1e100)),
            "λ, the strength of the penalty: the fit minimises loss + λ·Ω(w).",
            need=_LAMBDA,
        ),
    ] = ()
    budget: Annotated[
        tuple[float, ...],
        Setting(
            Grid(Number(0, 1e100)),
            "A limit C on the penalty, Ω(w) ≤ C, in place of λ.",
            Trait.ANY_LEARNER,
            _read_by("budget", "learner ridge, lasso, elastic-net or bridge"),
        ),
    ] = ()
    l1_share: Annotated[
        float,
        Setting(
            Number(0, 1),
            "Lasso's share of the penalty.",
            Trait.ANY_LEARNER,
            _read_by("l1_share", "learner elastic-net"),
        ),
    ] = 0.5
    exponent: Annotated[
        float,
        Setting(
            Number(1, 10, above=True),
            "p in Ω = Σ γ·|w|^p.",
            Trait.ANY_LEARNER,
            _read_by("exponent", "learner bridge"),
        ),
    ] = 1.5
    subset_size: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(1, MAX_DEGREE + 1)),
            "The number of terms to keep.",
            Trait.ANY_LEARNER,
            _read_by("subset_size", "learner subset"),
        ),
    ] = ()
    rate: Annotated[
        float | None,
        Setting(
            Number(0, 1e12, above=True),
            "Learning rate; a stable one if unset.",
            need=_read_by("rate", "learner descent"),
        ),
    ] = None
    steps: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(1, 10**7)),
            "The number of steps of gradient descent; 1,000 if unset.",
            need=_read_by("steps", "learner descent"),
        ),
    ] = ()
    params: Annotated[
        tuple[tuple[str, Param], ...],
        Setting(
            Params(),
            "A parameter of the learner. Give a grid to sweep it.",
            need=_read_by("params", "a learner that is not regcli's own"),
        ),
    ] = ()
    penalty: Annotated[
        Penalty | tuple[float, ...],
        Setting(
            WordOrNumbers(get_args(Penalty), Number(0, 1e100), MAX_DEGREE + 1),
            "Penalty weights γ by degree q, from 0: low-order is 2^q, high-order 2^-q.",
            need=_read_by("penalty", _OTHER_THAN_SUBSET),
        ),
    ] = "uniform"
    basis: Annotated[
        str | tuple[str, ...],
        Setting(WordOrFormulas(tuple(BASES), MAX_DEGREE), _BASIS_HELP, Trait.SIMULATES, _ONE_INPUT),
    ] = "legendre"
    width: Annotated[
        float | None,
        Setting(Number(1e-12, 1e12), "The width of each bump; their spacing if unset.", need=_WIDTH),
    ] = None
    intercept: Annotated[Intercept, Setting(Word(get_args(Intercept)), "The constant term.")] = "penalised"
    # Resolved in a Panel; in `fit` it follows the task.
    loss: Annotated[
        Loss | None,
        Setting(Word(get_args(Loss)), "The loss; if unset, logistic for classes and squared otherwise."),
    ] = None
    scale: Annotated[
        Literal["both", "terms", "none"],
        Setting(Word(("none", "terms")), "Standardise the terms on the rows being fitted.", Trait.SIMULATES),
    ] = "none"
    screen: Annotated[
        int | None,
        Setting(
            whole(1, MAX_FEATURES),
            "Keep only this many inputs: those most correlated with y on the rows being fitted.",
            need=Need("many inputs", lambda section: bool(section.features) or not section.simulated),
        ),
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | None,
        Setting(Word(("balanced",)), "Weigh the rows so that each class counts equally."),
    ] = None
    # The keys that these learners declare, filled in when the settings are resolved.
    learner_keys: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        # A list of formulas has its own size, which tables give as the degree.
        if isinstance(self.basis, tuple):
            object.__setattr__(self, "degree", (len(self.basis),))

    @staticmethod
    def has(key: str) -> bool:
        """Say whether a learner's key is one of these settings, and not one for `params`."""
        return key in declared(LearnerSettings)

    @property
    def simulated(self) -> bool:
        """False for `regcli fit`, which has a `scale` of its own and applies it to the file's columns."""
        return "scale" not in declared(type(self), "fit")

    @property
    def standardises(self) -> bool:
        return self.scale == "terms" and self.simulated

    @property
    def processed(self) -> bool:
        """Whether a step before the fit voids what the learner's class declares."""
        return bool(self.screen or self.class_weight or self.standardises)

    def values(self, key: str) -> tuple[float, ...]:
        """Return the grid of a column, which is empty if it has none."""
        params = {column_of(key): value for key, value in self.params}
        value = getattr(self, attribute(key)) if self.has(key) else params.get(key)
        return value if isinstance(value, tuple) else ()

    def with_values(self, grids: Mapping[str, tuple[float, ...]]) -> Self:
        """Return the settings with new grids for these columns."""
        keys = {column_of(key): key for key, _ in self.params}
        own: dict[str, Any] = {attribute(key): grid for key, grid in grids.items() if self.has(key)}
        theirs = {keys.get(key, key): grid for key, grid in grids.items() if not self.has(key)}
        return replace(self, **own, params=tuple((dict(self.params) | theirs).items()))


@dataclass(frozen=True, kw_only=True)
class Contender(LearnerSettings):
    title: Annotated[str, Setting(Text(), "The contender's name in tables and figures.")] = ""
