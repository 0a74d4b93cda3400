"""The four sweeps, as presets of one: the key that each sweeps, and what it measures."""

from dataclasses import dataclass

from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments.cells import extras

PARTS = ("bias", "variance")
FURTHER_MEANS = {
    "lambda-sweep": ("e_aug", *PARTS, "d_eff", "nonzero"),
    "learning-curve": PARTS,
    "degree-sweep": PARTS,
    "early-stopping": (*PARTS, "d_eff"),
}
SWEPT = {"learning-curve": "n", "degree-sweep": "degree", "early-stopping": "steps"}


@dataclass(frozen=True)
class Sweep:
    """One panel of a sweep."""

    experiment: str
    panel: Panel

    @property
    def along(self) -> str:
        if self.experiment in SWEPT:
            return SWEPT[self.experiment]
        if self.panel.budget:
            return "budget"
        return "subset_size" if self.panel.learner == ("subset",) else "lambda"

    @property
    def measure(self) -> str:
        """The column that `status` describes."""
        return "e_out_median" if self.panel.statistic == "median" else "e_out"

    @property
    def e_in(self) -> str:
        return self.measure.replace("out", "in")

    @property
    def further(self) -> tuple[str, ...]:
        """The measures beside E_in and E_out."""
        if self.panel.statistic == "median":
            return tuple(name for name in extras(self.panel) if name == "separable")
        names = FURTHER_MEANS[self.experiment] + extras(self.panel)
        if self.experiment == "degree-sweep":
            names = ("e_out_median", *names)  # for where the mean is infinite
        return tuple(name for name in names if name not in PARTS or self.panel.task == "regression")

    def column(self, shown: str) -> str | None:
        """Return the column that `--show` means by a name, if this panel has it."""
        return self.e_in if shown == "e_in" else shown if shown in self.further else None


def check_shown(config: Config) -> None:
    sweeps = [Sweep(config.experiment, panel) for panel in config.panels]
    for name in config.drawing.show:
        if not any(sweep.column(name) for sweep in sweeps):
            known = dict.fromkeys(["e_in", *(column for sweep in sweeps for column in sweep.further)])
            raise InputError(f'show: this run has no column "{name}"; choose from {", ".join(known)}')
