"""Fit the candidates, cross-validate them under each question, choose one fit, and answer the questions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regcli.fitting.choice import FileCandidates, geometric_mean
from regcli.fitting.job import MOST_STRENGTHS, Job, candidates
from regcli.fitting.questions import SHOWN
from regcli.fitting.schema import Rows
from regcli.fitting.trials import (
    EXACT,
    Answer,
    Fitted,
    Trial,
    answer_of,
    constant_signal,
    fit_all,
    on_folds,
    run_trial,
)
from regcli.selection.scores import Score
from regcli.selection.splits import Holdout, LeaveOneOut
from regcli.tables.table import Floats

WANDERING = 2.3  # times the standard error of independent rows, which four folds pass once in 1,000


@dataclass(frozen=True, eq=False)
class Search:
    """Every fit's errors, the fit that was chosen, and its error on new rows."""

    job: Job
    fitted: list[Fitted]
    scores: Score  # held-out errors as the selector takes them, (measures, fits)
    constant: Floats  # the same for a constant, (measures,)
    compared: Floats  # what the selector minimised, (fits,)
    index: int  # the chosen fit's place among all the fits
    answers: list[Answer]  # to each of the job's questions
    deciding: list[Answer]  # to those by which the fit was chosen

    @property
    def places(self) -> list[tuple[Fitted, int]]:
        """Each fit, as its candidate and its place among that one's strengths."""
        return [(each, at) for each in self.fitted for at in range(each.learner.fits)]

    @property
    def chosen(self) -> tuple[Fitted, int]:
        return self.places[self.index]

    @property
    def shown(self) -> list[Answer]:
        return list(dict.fromkeys([self.answers[0], *self.deciding]))

    def worst(self, answers: Sequence[Answer]) -> Answer:
        return max(answers, key=lambda each: np.nan_to_num(each.errors[self.job.measure].mean(), nan=np.inf))

    @property
    def main(self) -> Answer:
        """The answer that the figures show."""
        return self.worst(self.deciding)

    def signal(self, rows: Rows, index: int) -> Floats:
        """Return one fit's signal, (rows, 1, outputs)."""
        fitted, at = self.places[index]
        return fitted.fits.signal(rows, slice(at, at + 1))


def run_search(job: Job, most_strengths: int = MOST_STRENGTHS) -> Search:
    fitted = fit_all(job, candidates(job, most_strengths))
    trials = [run_trial(job, fitted, question) for question in job.questions]
    deciding = [each for each in trials if each.question in job.asked] or _differing(job, fitted, trials)
    scores, constants = zip(*(_selector_scores(job, fitted, each) for each in deciding), strict=True)

    offered = FileCandidates(job, fitted, deciding, scores)
    by_output = job.selector.score(
        offered
    )  # the evidence has a score for each output, and they are independent
    compared = Score(by_output.mean.mean(axis=0, keepdims=True), by_output.se[:1])
    index = int(job.selector.pick(offered, compared)[0])

    answers = {each: answer_of(each, offered.for_folds(each, index)) for each in trials}
    mean = geometric_mean([each.mean for each in scores])
    se = geometric_mean([each.se for each in scores])
    return Search(
        job,
        fitted,
        scores=Score(mean, se),
        constant=geometric_mean(constants),
        compared=compared.mean[0],
        index=index,
        answers=list(answers.values()),
        deciding=[answers[each] for each in deciding],
    )


def _differing(job: Job, fitted: list[Fitted], trials: list[Trial]) -> list[Trial]:
    """Return the trial of shuffled rows, and those under which the fit that it chooses does worse."""
    if len(trials) == 1:
        return trials
    shuffled = trials[0]
    best = FileCandidates(job, fitted, [shuffled], []).best([shuffled.totals.sum(axis=0, keepdims=True)])
    answers = [answer_of(each, best.repeat(len(each.totals))) for each in trials]
    differing = [each.trial for each in answers[1:] if _differs(each, answers[0], job.measure)]
    # Once the answers differ, a reader wants that for later dates too, even if it is no worse.
    if differing and job.data.time and job.data.time.format.kind == "dates":
        differing += [each for each in trials if each.question.kind == "time"]
    return [each for each in trials if each is shuffled or each in differing]


def _differs(answer: Answer, shuffled: Answer, measure: int) -> bool:
    """Compare the two answers on the rows that both have scored."""
    errors = answer.errors[measure]
    rounding = EXACT * answer.constant[measure].mean()
    _, in_answer, in_shuffled = np.intersect1d(
        answer.rows, shuffled.rows, assume_unique=True, return_indices=True
    )
    if errors[in_answer].mean() > SHOWN * shuffled.errors[measure, in_shuffled].mean() + rounding:
        return True
    if answer.question.kind != "time":
        return False
    # An error that wanders from one period to the next has a wider range than shuffled rows suggest.
    se_if_independent = errors.std() / np.sqrt(len(errors))
    return bool(answer.mean(measure).se > WANDERING * se_if_independent + rounding)


def _selector_scores(job: Job, fitted: list[Fitted], trial: Trial) -> tuple[Score, Floats]:
    """Return every fit's errors on the rows that the selector holds out, and a constant's."""
    split = job.selector.split
    held, constant = trial.held, trial.constant
    if job.data.validation is None and isinstance(split, Holdout | LeaveOneOut):
        if isinstance(split, Holdout):
            folds = job.splitter.holdout(held.folds, split.held(len(job.data.train)))
        else:
            folds = held.folds.one_at_a_time()
        held = on_folds(job, fitted, folds)
        constant = constant_signal(job, folds)
    score = held.score
    if len(held.folds.held) == 1:  # its rows, and not its one fold, give the standard error
        rows = held.rows[held.folds.held[0]]
        signals = (each if isinstance(each, np.ndarray) else each.signal(rows) for each in held.kept[0])
        score = Score.joined([Score.of(held.scorer.errors(each, rows.y)) for each in signals])
    scored = held.folds.labels >= 0
    constant_errors = held.scorer.errors(constant[scored, None], held.rows.y[scored])
    return score, constant_errors.mean(axis=(1, 2))
