"""Gaussian bumps exp(−(x − c)²/(2·width²)), whose centres c are evenly spaced over the domain."""

import numpy as np

from regcli.bases.base import Basis, Domain
from regcli.config.learner import LearnerSettings
from regcli.tables.table import Floats


class Gaussian(Basis):
    """Both ends have a bump, and a single one is in the middle. The default width is their spacing."""

    unit = "bump"

    def __init__(self, settings: LearnerSettings, size: int, domain: Domain) -> None:
        super().__init__(settings, size, domain)
        low, high = domain.quantiles[0], domain.quantiles[-1]
        self.centres = np.array([domain.middle]) if size == 1 else np.linspace(low, high, size)
        self.width = settings.width or (high - low) / max(size - 1, 1)
        self.orders = np.minimum(self.terms, 1)  # no bump is more complex than another
        self.row_bound = float(len(self.terms))

    def expand(self, x: Floats) -> Floats:
        return np.exp(-np.square((x[..., None] - self.centres) / self.width) / 2)
