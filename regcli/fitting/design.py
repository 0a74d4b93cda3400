"""A user's rows as terms, in blocks from which any union of them can be fitted.

A block is the matrix [Z y] of some rows. For a learner that `needs_only_gram`, it is reduced to the R of its
QR factorisation, which has the same ZᵀZ and Zᵀy. The R of stacked factors is the R of their rows together,
so the rows are read once, and every fold, degree and scaling is derived from the factors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from operator import add

import numpy as np

from regcli.bases.registry import basis_class
from regcli.config.fit import FitSettings
from regcli.fitting.expansion import learn_expansion
from regcli.fitting.products import select_products
from regcli.fitting.schema import Rows, Schema, pieces
from regcli.fitting.splits import Folds
from regcli.learners.base import Learner, LinearModel
from regcli.tables.table import Bools, Floats, Ints

FEW = 16  # rows, columns or blocks, up to which a NumPy call costs more than its arithmetic; for speed only


@dataclass(frozen=True)
class Statistics:
    """The sum, number and range of each input's values in some rows, from which missing ones are imputed."""

    total: Floats
    count: Floats
    low: Floats
    high: Floats
    categories: Sequence[slice]  # the indicators of each column of labels

    @classmethod
    def of(cls, x: Floats, categories: Sequence[slice]) -> "Statistics":
        x = np.asfortranarray(x) if x.shape[1] < FEW else x  # short rows are slow to reduce
        total, count = x.sum(axis=0), np.full(x.shape[1], float(len(x)))
        if (gaps := np.isnan(total)).any():
            total[gaps], count[gaps] = np.nansum(x[:, gaps], axis=0), np.isfinite(x[:, gaps]).sum(axis=0)
        return cls(total, count, np.fmin.reduce(x), np.fmax.reduce(x), categories)

    def __add__(self, other: "Statistics") -> "Statistics":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Statistics(self.total + other.total, self.count + other.count, low, high, self.categories)

    @cached_property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.count, 1)

    @cached_property
    def absent(self) -> list[tuple[slice, Bools]]:
        """The categories of which these rows lack a level, and which levels, the baseline first."""
        shares = ((span, np.append(1 - self.mean[span].sum(), self.mean[span])) for span in self.categories)
        # One row has a share above 1e-9, and the baseline's is rounded by under 1e-15 a level.
        return [(span, each < 1e-12) for span, each in shares if each.min() < 1e-12]

    def imputed(self, x: Floats) -> Floats:
        """Put the mean for a missing value, and the average level for a level that these rows lack."""
        gaps = np.isnan(x)
        for span, absent in self.absent:
            gaps[np.c_[1 - x[:, span].sum(axis=1), x[:, span]] @ absent == 1, span] = True
        return np.where(gaps, self.mean, x) if gaps.any() else x


@dataclass(frozen=True)
class Units:
    """u = (x − centre)/scale, one basis for the whole file. No fit depends on it, only its rounding."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, x: Floats, statistics: Statistics, centred: bool) -> "Units":
        """Bring x into [−1, 1], by a power of two, which divides exactly.

        The median, even of a sample, lies inside the bulk of every training set, whatever the outliers, so
        that moving to a fold's own mean loses no digits.
        """
        sample = np.sort(statistics.imputed(x[:: max(1, len(x) // 1000)]), axis=0)
        centre = sample[len(sample) // 2] * centred
        half_reach = np.maximum(statistics.high / 2 - centre / 2, centre / 2 - statistics.low / 2)
        return cls(centre, np.ldexp(1.0, np.minimum(np.frexp(half_reach)[1] + 1, 1023)))

    def __call__(self, x: Floats) -> Floats:
        u = x - self.centre
        u /= self.scale
        return u


@dataclass(frozen=True)
class Block:
    matrix: Floats  # (rows, terms + outputs), with the whole design's mean for missing values
    outputs: int
    points: int  # the rows that it stands for
    statistics: Statistics

    @property
    def z(self) -> Floats:
        return self.matrix[:, : -self.outputs]

    @property
    def y(self) -> Floats:
        return self.matrix[:, -self.outputs :]

    def leading(self, terms: int) -> "Block":
        """Return the block of a lower degree."""
        if terms == self.z.shape[1]:
            return self
        return replace(self, matrix=np.hstack([self.matrix[:, :terms], self.y]))


class Design:
    """One training set, with all that is learnt from its inputs before any fit: its terms and their units."""

    def __init__(
        self,
        source: Rows,
        schema: Schema,
        settings: FitSettings,
        kinds: Sequence[type[Learner]],
        folds: Folds | None = None,
    ) -> None:
        """If the rows will be cut into `folds`, the block of them all is joined from the folds' blocks."""
        self.source, self.source_schema, self.settings, self.kinds = source, schema, settings, kinds
        self.expansion, derived = learn_expansion(schema, source.x, settings)
        self.rows = rows = Rows(self.expansion.apply(schema, source.x), source.y)
        self.schema = schema = self.expansion.schema(schema)
        some = (rows.x[piece] for piece in pieces(len(rows), rows.x.shape[1], fewest=4096))
        self.statistics = reduce(add, (Statistics.of(x, schema.categories) for x in some))
        most = settings.products
        loss = str(settings.loss)
        polynomial = basis_class(settings).polynomial
        products = select_products(rows, schema.partners, most, loss) if most else ()
        self.terms = schema.terms(max(1, *settings.degree) if polynomial else 1, products)
        # The standard deviation that each term is to have once it is standardised.
        self.spreads = np.ones(len(self.terms))
        self.spreads[1 + len(schema.partners) - len(derived) : 1 + len(schema.partners)] = derived
        self.units = Units.of(rows.x, self.statistics, centred=settings.intercept != "none")
        plain = loss == "squared" and not settings.processed
        self.reducible = plain and all(kind.needs_only_gram for kind in kinds)
        # Blocks serve another training set if its terms are linear in theirs, and if the order of the rows
        # does not matter, as it does to a forest.
        linear = polynomial and not most and (self.terms.degree == 1 or not len(schema.gaps))
        self.shares_blocks = linear and all(issubclass(kind, LinearModel) for kind in kinds)
        self._blocks: dict[Folds, list[Block]] = {}
        self.whole = (
            self.union(self.blocks(folds))
            if folds and self.shares_blocks
            else self.block(np.arange(len(rows)))
        )

    def blocks(self, folds: Folds) -> list[Block]:
        """Return one for each part of the folds."""
        if folds not in self._blocks:
            self._blocks[folds] = list(map(self.block, folds.parts))
        return self._blocks[folds]

    def block(self, rows: Ints) -> Block:
        terms, outputs, blocks = len(self.terms), self.schema.outputs, []
        for piece in pieces(len(rows), terms + outputs, fewest=8 * terms):
            some = self.rows[rows[piece]]
            x = self.statistics.imputed(some.x) if len(self.schema.gaps) else some.x
            matrix = self.terms.expand(self.units(x), spare=outputs)
            matrix[:, terms:] = some.y
            statistics = Statistics.of(some.x, self.schema.categories)
            blocks.append(Block(self._reduced(matrix), outputs, len(x), statistics))
        return self.union(blocks)

    def union(self, blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        matrix = self._reduced(np.concatenate([each.matrix for each in blocks]))
        statistics = reduce(add, (each.statistics for each in blocks))
        return Block(matrix, blocks[0].outputs, sum(each.points for each in blocks), statistics)

    def imputed(self, block: Block, training: Statistics) -> Block:
        """Put a training set's mean for the missing values, which adds a multiple of their indicator."""
        gaps, units = self.schema.gaps, self.units
        if not len(gaps) or block.z.shape[1] == 1:
            return block
        matrix, inputs = block.matrix.copy(), len(self.schema.partners) + np.arange(len(gaps))
        indicators = matrix[:, 1 + inputs] * units.scale[inputs] + matrix[:, :1] * units.centre[inputs]
        matrix[:, 1 + gaps] += indicators * ((training.mean - self.statistics.mean) / units.scale)[gaps]
        return replace(block, matrix=matrix)

    def training_blocks(self, folds: Folds, terms: int) -> Iterator[Block]:
        """Yield the rows that train for each fold."""
        blocks = [block.leading(terms) for block in self.blocks(folds)]
        if folds.by == "time":
            return accumulate(blocks[:-1], lambda earlier, block: self.union([earlier, block]))
        return self._complements(blocks[folds.first :], blocks[: folds.first])

    def _complements(self, blocks: list[Block], outside: list[Block]) -> Iterator[Block]:
        """Yield for each block the union of all the others. Halving takes k·log k reductions, not k²."""
        if len(blocks) == 1:
            yield self.union(outside)
            return
        if len(outside) > FEW or (outside and self.reducible and len(outside[0].matrix) > FEW):
            outside = [self.union(outside)]
        left, right = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
        yield from self._complements(left, outside + right)
        yield from self._complements(right, outside + left)

    def _reduced(self, matrix: Floats) -> Floats:
        shrinks = self.reducible and len(matrix) > matrix.shape[1] + FEW
        return np.asarray(np.linalg.qr(matrix, mode="r")) if shrinks else matrix
