"""The two selectors that the others are measured against: the naive one and the ideal one."""

from regcli.selection.base import Selector
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score


class InSample(Selector):
    """Choose by the training error, which always favours the most flexible fit."""

    label = "in-sample"
    estimates_error = True
    yardstick = True

    def score(self, candidates: Candidates) -> Score:
        return Score.exact(candidates.training_error())


class Oracle(Selector):
    """Choose by E_out itself."""

    label = "oracle"
    fallible = False
    sees_target = True
    yardstick = True

    def score(self, candidates: Candidates) -> Score:
        return Score.exact(candidates.true_error())
