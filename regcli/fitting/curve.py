"""The learning curve of the chosen fit, on the same folds. The strength stays fixed.

Each turn holds out one part, and trains on some rows of the next part and then on ever more parts.
By time, the next part is the one before.
"""

import math
from contextlib import suppress
from itertools import zip_longest

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.design import Block, Design
from regcli.fitting.search import Search
from regcli.fitting.splits import FOLDS
from regcli.parallel.schedule import tracked
from regcli.selection.selectors import Score
from regcli.tables.table import Ints, Table

SHARES, MULTIPLES = (100, 30, 10, 3), (1, 2, 3, 5, 9)  # the sizes, as fractions and as multiples of a part
# Where refits are quick, turns are added until the held-out rows give a squared error to √(2/2000) = 3 %,
# or hold so many numbers that they no longer are.
ENOUGH_ROWS, ENOUGH_NUMBERS = 2000, 50_000

Part = tuple[Ints, Block | None]  # some rows, and their block if the design shares them


def learning_curve(search: Search) -> Table:
    (chosen, at), design, folds, scorer = (
        search.chosen,
        search.chosen[0].fits.scaled.design,
        search.job.folds,
        search.job.scorer,
    )
    fitter = chosen.candidate.alone(at).starting_from(chosen.fits, slice(at, at + 1))
    terms, by_time = len(fitter.scaled.terms), folds.by == "time"
    blocks = [each.leading(terms) for each in design.blocks(folds)] if design.shares_blocks else []
    parts: list[Part] = list(zip_longest(folds.parts, blocks))[0 if by_time else folds.first :]
    merged = np.array_split(np.arange(len(parts)), min(FOLDS + by_time, len(parts)))  # if there are more
    parts = [_joined(design, [parts[at] for at in group]) for group in merged][:: -1 if by_time else 1]
    smallest, turns = min(len(rows) for rows, _ in parts), 3
    if blocks and not by_time:
        wanted = math.ceil(min(ENOUGH_ROWS, ENOUGH_NUMBERS / terms) / smallest)
        turns = 2 if wanted == 1 else max(turns, wanted)  # a standard error takes two
    turns = max(1, min(turns, len(parts) - 2 * by_time))
    sizes = _sizes(smallest, len(parts) - (turns if by_time else 1), terms)

    def training(turn: int, size: int) -> Part:
        following = parts[turn + 1 :] + parts[:turn]
        if size >= smallest:
            return _joined(design, following[: size // smallest])
        rows = following[0][0][np.arange(size) * smallest // size]
        return rows, design.block(rows).leading(terms) if blocks else None

    counts, found = [], []
    for size in tracked(sizes, "sizes"):
        sets = [training(turn, size) for turn in range(turns)]
        shared = [block for _, block in sets if block]
        refits = fitter.on_blocks(shared) if shared else (fitter.fit(rows) for rows, _ in sets)
        with suppress(InputError):  # a learner that suits all the rows need not suit a few
            sides = zip(refits, sets, parts, strict=False)
            found.append([[scorer.mean_on(fits, design, *side) for side in both] for fits, *both in sides])
            counts.append(round(np.mean([len(rows) for rows, _ in sets])))
    trained, held = np.reshape(found, (len(counts), turns, 2, len(scorer.measures))).transpose(2, 3, 1, 0)
    table: Table = {"n": np.array(counts, np.intp)}
    e_in, e_val = trained.mean(axis=1), Score.of(held)
    for at, name in enumerate(scorer.columns):
        table |= {f"{name}_in": e_in[at], f"{name}_val": e_val.mean[at], f"{name}_val_se": e_val.se[at]}
        table[f"{name}_constant"] = np.full(len(counts), search.new.constant[at].mean())
    return table


def _sizes(part: int, most: int, terms: int) -> list[int]:
    """Return the numbers of rows, up to `most` parts. Too few for the terms would only show noise."""
    shares = [part // each for each in SHARES if part // each >= max(4, min(2 * terms, part // 2))]
    multiples = sorted({min(each, most) for each in MULTIPLES})
    return shares + [each * part for each in multiples if each * part >= 3 or each == most] if most else []


def _joined(design: Design, parts: list[Part]) -> Part:
    blocks = [block for _, block in parts if block]
    return np.concatenate([rows for rows, _ in parts]), design.union(blocks) if blocks else None
