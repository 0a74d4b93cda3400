"""The register of selectors and bases: one line for each.

A line holds only what `--help` and the reading of a config need, so that neither imports NumPy. Everything
else is declared by the class that the line names.
"""

from typing import NamedTuple


class Registered(NamedTuple):
    place: str  # "module.Class", in `regcli.selection` or `regcli.bases`
    reads: str = ""  # a setting that has an effect only with it
    in_fit: bool = True  # whether `regcli fit` offers it


SELECTORS = {
    "holdout": Registered("validation.Validation", "validation_size"),
    "holdout-no-refit": Registered("validation.ValidationWithoutRefit", "validation_size", in_fit=False),
    "cv": Registered("validation.CrossValidation", "folds"),
    "loo": Registered("validation.LeaveOneOutValidation"),
    "one-se": Registered("validation.OneStandardError", "folds"),
    "evidence": Registered("evidence.Evidence"),
    "aic": Registered("criteria.Akaike"),
    "bic": Registered("criteria.Schwarz"),
    "gcv": Registered("criteria.GeneralisedCrossValidation"),
    "in-sample": Registered("yardsticks.InSample", in_fit=False),
    "oracle": Registered("yardsticks.Oracle", in_fit=False),
}
BASES = {
    "legendre": Registered("polynomials.Legendre", in_fit=False),
    "monomial": Registered("polynomials.Monomial"),
    "gaussian": Registered("gaussian.Gaussian", "width"),
    "spline": Registered("spline.Spline"),
}


def reading(register: dict[str, Registered], key: str, fit: bool = False) -> tuple[str, ...]:
    """Return the names that read this setting; with `fit`, only those that `regcli fit` offers."""
    return tuple(name for name, each in register.items() if each.reads == key and (each.in_fit or not fit))


def offered_in_fit(register: dict[str, Registered]) -> tuple[str, ...]:
    return tuple(name for name, each in register.items() if each.in_fit)
