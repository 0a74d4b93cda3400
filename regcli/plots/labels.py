"""Axis labels and captions."""

import re
from collections.abc import Iterable, Sequence

from regcli.bases.registry import basis_class
from regcli.config.settings import Panel
from regcli.experiments.chart import Plot, Series, in_symbols, is_error, series_name
from regcli.experiments.wording import described, rival_names, takes_degree
from regcli.learners.registry import STRENGTHS, learner_class, strengths_of
from regcli.plots.scales import RAISED
from regcli.plots.text import maths
from regcli.selection.registry import make_selector
from regcli.tables.table import Row
from regcli.tables.words import setting, symbol

LABELS = {
    "n": "Number of points, N",
    "qf": "Target complexity, Q_f",
    "relevant": "Relevant inputs",
    "sigma2": "Noise level, σ²",
    "features": "Number of features",
    "validation_size": "Points held out",
    "folds": "Number of folds",
}
# The label of an axis that shows one measure alone, where that is more than its name.
MEASURES = {
    "e_in": "Expected E_in",
    "e_out": "Expected E_out",
    "e_val": "Expected E_val",
    "e_aug": "Expected E_aug",
    "e_out_sd": "Standard deviation of E_out",
    "e_val_sd": "Standard deviation of E_val",
    "optimism": "Optimism, E_out − E_val",
    "optimism_median": "Median of E_out − E_val",
    "regret": "E_out − the oracle's",
    "d_eff": "Effective parameters, d_eff",
    "separable": "Share of separable data sets",
    "omega": "Size of the weights, Ω(w)",
    "condition": "Condition number of ZᵀZ + λΓ",
    "vc_bound": "Gap in error rate",
    "vc_bound_effective": "VC bound with d_eff",
}
# Named in a caption unless they have their default.
OPTIONS = (
    *("loss", "flip", "noise", "sparsity", "spacing", "correlation", "units", "positives", "l1_share"),
    *("exponent", "rate", "penalty", "basis", "width", "intercept", "screen", "class_weight", "leak"),
)
# The start of a title that regcli made from the settings.
AUTOMATIC = re.compile(r"(Q_f|σ²|N|relevant|features) = [\d.e, -]")


def joined(*texts: str, by: str = ", ") -> str:
    return by.join(filter(None, texts))


def axis_label(panel: Panel, key: str) -> str:
    if key == "degree":
        return basis_class(panel).axis_label()
    strength = (STRENGTHS | strengths_of(panel)).get(key)
    return (strength.label or key) if strength else maths(LABELS.get(key, key))


def measure_name(formula: str) -> str:
    return maths(in_symbols(formula))


def measures_label(panel: Panel, measures: Sequence[str]) -> str:
    """Label an axis that shows these measures or formulas."""
    first, rate = measures[0], panel.task == "classification"
    key = first.removesuffix("_median")
    if len(measures) > 1 and first != "vc_bound":
        if not all(each.isidentifier() for each in measures) or not is_error(first):
            return ", ".join(map(measure_name, measures))
        kind = "Median" if panel.statistic == "median" else "Expected"
        return f"{kind} error rate" if rate else f"{kind} error"
    if key != first and key in (*strengths_of(panel), panel.model_key):
        return f"Median and quartiles of {symbol(key)}"
    if first in (*LABELS, *STRENGTHS, *strengths_of(panel)):
        return axis_label(panel, first)
    name = in_symbols(first)
    label = MEASURES.get(first, name[0].upper() + name[1:] if first.isidentifier() else name)
    return maths(label) + (" (error rate)" if rate and key in ("e_in", "e_out", "e_val") else "")


def name_of(plot: Plot, series: Series) -> str:
    title, *settings = series_name(plot, series)
    return joined(title and title_of(series.panel), maths(joined(*settings)))


def title_of(panel: Panel) -> str:
    return typed_title(panel) or _typeset(panel.title)


def typed_title(panel: Panel) -> str:
    """Return the title that the user gave a panel, or nothing if regcli made it from the settings."""
    return "" if AUTOMATIC.match(panel.title) else panel.title


def _typeset(settings: str) -> str:
    """Write the formulas among some settings as they are usually printed, such as 4x³ or sin(2πx)."""
    text = re.sub(r"\*?\bpi\b\*?", "π", settings)
    text = re.sub(r"(?<=\d)\*(?=x)", "", text)
    return maths(re.sub(r"\^(\d+)(?![\d.])", lambda power: power[1].translate(RAISED), text))


def rival_labels(panel: Panel, short: bool = False) -> list[str]:
    """Return the rivals' names, of which those that users gave stay as typed."""
    given = {rival.title for rival in panel.contenders}
    return [name if name in given else maths(name) for name in rival_names(panel, short)]


def words(panel: Panel, row: Row, keys: Iterable[str]) -> str:
    return maths(described(panel, row, keys))


def caption(panel: Panel, row: Row, keys: Iterable[str], options: bool = True) -> str:
    """List the settings that a plot holds fixed, unless the title gives them or they go without saying."""
    said = {key: described(panel, row, [key]) for key in keys if key in row}
    learners = [name for name in panel.learner if name == row.get("learner")] or panel.learner
    unpenalised = "learner" in said and said.get("lambda") == "λ = 0"
    if unpenalised and all(getattr(learner_class(each), "is_ridge", False) for each in learners):
        said["learner"] = "least squares" if panel.loss == "squared" else "no penalty"
    if (options or "qf" in said) and not panel.many_inputs and panel.target != "legendre":
        formula = "sin(πx)" if panel.target == "sin" else panel.target
        said["qf"] = (
            f"f = {formula}".replace("-", "−")
            if type(formula) is str and len(formula) < 40
            else "fixed target"
        )
    if "selector" in said:
        said["selector"] = make_selector(row["selector"]).label
    if "relevant" in said:
        said["relevant"] = "" if panel.features == (row["relevant"],) else f"{row['relevant']:.0f} relevant"
    if said.get("degree") and isinstance(panel.basis, tuple):
        said["degree"] = f"basis {said['degree']}"
    for key in OPTIONS if options else ():
        named_with_size = key == "basis" and not basis_class(panel).polynomial
        if getattr(panel, key, None) != getattr(Panel, key, None) and not named_with_size:
            said[key] = setting(key, getattr(panel, key))

    in_title = panel.title.split(", ")
    implied = {"", "λ = 0", "squared loss", *in_title, *(text.replace("-", "−") for text in in_title)}
    implied |= {text for key, text in said.items() if f"{key} = {row.get(key)}" in in_title}
    if panel.many_inputs:
        implied.add("free intercept")
    if isinstance(panel.basis, tuple) and typed_title(panel):
        implied |= {said.get("degree", ""), "no intercept"}  # A title such as h = ax names the terms better.
    if not any(takes_degree(each, panel) for each in learners):
        implied.add("logistic loss")  # Such a learner has its own objective.
    return _typeset(", ".join(text for text in said.values() if text not in implied))


def selection_note(shown: int, count: int, things: str) -> str:
    return f"{shown} of the {count:,} {things} are drawn; the table has them all." if shown < count else ""
