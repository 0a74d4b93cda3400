"""The values of formulas, and the basis that is a list of them."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from regcli.bases.base import Basis, Domain
from regcli.config.formula import CONSTANTS, Formula, Operation, parse
from regcli.config.learner import LearnerSettings
from regcli.tables.table import Floats

# The step at which a limit is taken: about √ε, where the errors of truncation and rounding are equal.
LIMIT_STEP = 1e-8


def value_of(formula: Formula, variables: Mapping[str, Floats]) -> Floats:
    """Compute a parsed formula, with NaN where it is undefined. A variable hides a constant's name."""
    if isinstance(formula, Operation):
        operands = [value_of(each, variables) for each in formula.operands]
        with np.errstate(all="ignore"):
            return np.asarray(getattr(np, formula.name)(*operands), float)
    if isinstance(formula, str):
        return np.asarray(variables[formula] if formula in variables else CONSTANTS[formula], float)
    return np.asarray(formula, float)


def with_limits(function: Callable[..., Floats], *inputs: Floats) -> Floats:
    """Return a function's values, with its limit at an isolated undefined point, as in sin(x)/x."""
    values = np.broadcast_to(function(*inputs), inputs[0].shape)
    undefined = np.isnan(values)
    if not undefined.any():
        return values
    points = np.array([each[undefined] for each in inputs])
    step = LIMIT_STEP * np.maximum(np.abs(points), 1)
    below, above = function(*(points - step)), function(*(points + step))
    values = values.copy()
    # fmin and fmax pass over NaN, so at the end of the function's domain the one side that exists counts.
    with np.errstate(invalid="ignore"):
        values[undefined] = (np.fmin(below, above) + np.fmax(below, above)) / 2
    return values


class Formulas(Basis):
    """Exactly the terms that the setting `basis` lists."""

    def __init__(self, settings: LearnerSettings, size: int, domain: Domain) -> None:
        super().__init__(settings, size, domain)
        matches = [re.fullmatch(r"x(?:\^(\d{1,3}))?", text) for text in self.names()]
        if all(matches):
            self.powers = np.array([0, *(int(match[1] or 1) for match in matches if match)])

    def expand(self, x: Floats, *others: Floats) -> Floats:
        """Take one array for each of the domain's variables. A term is not finite where it is undefined."""
        return np.stack([with_limits(self._function(text), x, *others) for text in self.names()], axis=-1)

    def names(self) -> list[str]:
        return list(self.settings.basis)

    def describe(self) -> str:
        listed = ", ".join(self.names())
        return listed if len(listed) <= 20 else super().describe()

    def _function(self, text: str) -> Callable[..., Floats]:
        formula = parse(text, columns=not self.settings.simulated)
        return lambda *inputs: value_of(formula, dict(zip(self.domain.variables, inputs, strict=True)))
