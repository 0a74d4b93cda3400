"""What a selector does and declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import Learner
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.selection.splits import Split
from regcli.tables.table import Floats, Ints


@dataclass(frozen=True)
class Choice:
    index: Ints  # (trials,): the place of the chosen fit among all the fits
    estimate: Floats  # (trials,): the selector's own estimate of that fit's error; NaN if it makes none
    score: Score  # what it compared


@dataclass(frozen=True)
class Selector(ABC):
    """A way of choosing one fit from many, in `select` and in `regcli fit` alike.

    A subclass gives a `score` for every fit, and the simplest fit with the lowest score is chosen. To add
    one, put it in a file of this folder, and give it a line in `SELECTORS` in `config/catalogue.py`.

    Parameters
    ----------
    name
        Its name in settings and tables.
    size
        The value of the setting that it reads, such as the number of folds. None is the default.

    Examples
    --------
    Akaike's final prediction error is E_in·(N + d)/(N − d)::

        class FinalPredictionError(Selector):
            label = "FPE"
            phrase = "the final prediction error"
            estimates_error = True

            def score(self, candidates):
                n, d = candidates.points, candidates.effective_parameters()
                return Score.exact(candidates.training_loss() * (n + d) / np.where(d < n, n - d, np.nan))
    """

    name: str
    size: int | None = None

    label = ""  # its name in a figure
    phrase = ""  # completes "It was chosen by …"
    column = ""  # names its scores in the table of `regcli fit`, if they are not held-out errors
    why_pessimistic = ""  # a sentence for a finding in which its own estimate is clearly too high
    estimates_error = False  # its score estimates the error of a fit on new rows
    refits = True  # it delivers the fit to all the rows, and not the fit to its split's training rows
    fallible = True  # noise can lead it to any candidate, so its E_out has the tail of the worst one
    sees_target = False  # it reads the true error, so its choice is not a function of the data alone
    yardstick = False  # it is shown for comparison, and nobody should or could use it

    @property
    def split(self) -> Split | None:
        """The rows that it holds out, if any."""
        return None

    def refusal(self, settings: LearnerSettings, learners: Sequence[type[Learner]]) -> str:
        """Say why it cannot choose among these learners, with a remedy, or return "" if it can."""
        return ""

    @abstractmethod
    def score(self, candidates: Candidates) -> Score:
        """Return what it minimises, as (trials, fits). A fit whose score is NaN cannot be chosen."""

    def choose(self, candidates: Candidates) -> Choice:
        """Choose one fit for each trial."""
        with np.errstate(over="ignore", invalid="ignore"):  # a score beyond float64 simply loses
            score = self.score(candidates)
            index = self.pick(candidates, score)
        # A refit may fail by chance. Any other score that is never a number does not apply to these fits.
        if self.split is None and np.isnan(score.mean).all() and candidates.valid.any():
            raise InputError(
                f"selector: {self.name} can score none of these candidates, as happens when they all "
                "interpolate; add a simpler one, or use cv"
            )
        estimate = np.full(len(index), np.nan)
        if self.has_estimate(candidates):
            estimate = score.mean[np.arange(len(index)), index]
        return Choice(index, estimate, score)

    def pick(self, candidates: Candidates, score: Score) -> Ints:
        """Return the place of each trial's choice, given the scores."""
        return candidates.simplest_best(score.mean, candidates.rounding if self.estimates_error else 0.0)

    def has_estimate(self, candidates: Candidates) -> bool:
        """Say whether its score estimates the error by which these candidates are judged."""
        return self.estimates_error

    def tabulated(self, score: Floats, chosen: int, points: int) -> Floats:
        """Return the values of `column`, given one data set's scores, (fits,), and its choice."""
        return score
