"""The learning curve of the chosen fit, on the same folds. The strength stays fixed."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.job import seconds_to_fit
from regcli.fitting.search import Search
from regcli.parallel.progress import tracked
from regcli.selection.scores import Score
from regcli.tables.table import Table

SHARES = (0.05, 0.125, 0.25, 0.5, 1)  # of the rows that can train, which are the default sizes
MOST_ROWS = 20_000  # of a default size, and of the rows that score it


def learning_curve(search: Search) -> Table:
    """Hold out each of the last few folds, and train on ever more of the rows that precede it."""
    (fitted, at), job, folds = search.chosen, search.job, search.main.question.folds
    candidate, train, scorer = fitted.candidate.alone(at), job.data.train, job.scorer
    is_slow = (
        seconds_to_fit(job.data, replace(job.settings, basis=fitted.basis, degree=(candidate.degree,)), 1)
        > 0.02
    )
    turns = 2 if folds.by == "time" or is_slow else 4
    parts, orders = folds.held[-turns:], []
    for part in parts:
        # In the order of their ranks, groups stay together and the latest times come first.
        rows = folds.training(part)
        orders.append(
            rows[np.argsort((folds.rank[part].min() - folds.rank[rows]) % len(train), kind="stable")]
        )
    available = min(map(len, orders))
    default = [round(share * min(available, MOST_ROWS)) for share in SHARES]
    sizes = job.given.n or [size for size in default if size >= min(8, available)]
    found = {}
    for size in tracked(sorted({min(size, available) for size in sizes}), "sizes"):
        with suppress(InputError):  # a learner that suits all the rows need not suit a few
            errors = []
            for order, part in zip(orders, parts, strict=True):
                fits = candidate.fit(rows := np.sort(order[:size]))
                errors.append([scorer.mean(fits, train[each])[:, 0] for each in (rows, part[:MOST_ROWS])])
            found[size] = errors
    shape = (len(found), len(parts), 2, len(scorer.measures))
    trained, held = np.reshape(list(found.values()), shape).transpose(2, 3, 1, 0)
    table: Table = {"n": np.array(list(found), np.intp)}
    e_in, e_val = trained.mean(axis=1), Score.of(held)
    on_parts = np.isin(search.main.rows, np.hstack(parts)) | (job.data.validation is not None)
    for at, name in enumerate(scorer.columns):
        table |= {f"{name}_in": e_in[at], f"{name}_val": e_val.mean[at], f"{name}_val_se": e_val.se[at]}
        table[f"{name}_constant"] = np.full(len(found), search.main.constant[at, on_parts].mean())
    return table
