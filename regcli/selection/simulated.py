"""Run selectors on a batch of simulated data sets, and measure the fits that they deliver."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from regcli.selection.base import Selector
from regcli.selection.batch import Batch
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Error, Score
from regcli.selection.splits import Split
from regcli.tables.table import Arrays, Floats


class SimulatedCandidates(Candidates):
    """With `leak`, screening and scaling are learnt once, from the held-out rows too."""

    def __init__(self, batches: Sequence[Batch], e_out: Floats, leak: bool = False) -> None:
        self.batches = [each.leaked() for each in batches] if leak else batches
        super().__init__(self.batches)
        self.judged_by_loss = batches[0].error != "error-rate"
        self._e_out = e_out
        self._held_out: dict[Split, Score] = {}

    def held_out(self, split: Split) -> Score:
        if split not in self._held_out:
            self._held_out[split] = Score.joined([each.held_out(split) for each in self.batches])
        return self._held_out[split]

    def training_loss(self) -> Floats:
        loss: Error = "log-loss" if self.logistic else "squared"
        return np.hstack([each.training_errors(loss) for each in self.batches])

    def training_error(self) -> Floats:
        return np.hstack([each.training_errors(each.error) for each in self.batches])

    def effective_parameters(self) -> Floats:
        return np.hstack([each.effective_parameters for each in self.batches])

    def true_error(self) -> Floats:
        return self._e_out


def outcomes(
    selectors: Sequence[Selector],
    batches: Sequence[Batch],
    measure: Callable[[Sequence[Batch]], Arrays],
    leak: bool = False,
) -> Arrays:
    """Return the measures of the fit that each selector delivers, as (trials, selectors).

    `measure` is given one batch for each candidate. It returns `e_out`, `fault` and any further measures of
    all their fits, as (trials, fits). These are added:

    index       the place of the chosen fit
    e_val       the selector's own estimate of its error, or NaN
    optimism    e_out − e_val
    regret      e_out less that of the best fit to all the rows, which is the oracle's
    """

    @cache
    def measured(without: Split | None) -> Arrays:
        return measure([each.without(without) for each in batches] if without else batches)

    whole = measured(None)
    candidates = SimulatedCandidates(batches, whole["e_out"], leak)
    best = np.where(whole["fault"] > 0, np.inf, whole["e_out"]).min(axis=1)
    columns = []
    for selector in selectors:
        choice = selector.choose(candidates)
        every = whole if selector.refits else measured(selector.split)
        chosen = {name: values[np.arange(len(best)), choice.index] for name, values in every.items()}
        e_out = chosen["e_out"]
        chosen["index"] = choice.index
        chosen["e_val"] = choice.estimate
        chosen["optimism"] = e_out - choice.estimate
        # A fit to fewer rows can be lucky and beat the oracle, so its regret can be negative.
        chosen["regret"] = e_out - np.where(chosen["fault"] > 0, np.minimum(best, e_out), best)
        columns.append(chosen)
    return {name: np.stack([each[name] for each in columns], axis=1) for name in columns[0]}
