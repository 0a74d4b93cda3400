"""Best subset selection: minimise ‖Zw − y‖² with at most `subset_size` penalised weights that are not 0.

Branch and bound (after Furnival and Wilson, 1974), with the open branches of all trials as the vector axis.
A branch has decided the terms before some column, and holds the triangular factor of the later ones and y,
less what its members fit.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import BLOCK, Data, Fault, LinearModel, Strength, TailTheory, WeightPath, faults
from regcli.learners.solvers.algebra import column_norms, reciprocal, times, triangle
from regcli.learners.solvers.quadratic import reduce
from regcli.tables.table import Bools, Floats, Ints

# The limits bound the time where no branch can be cut, as with pure noise.
MOST_TERMS, MOST_SUBSETS = 100, 2**25
LARGEST_DEFAULT = 10  # of the sizes that `regcli fit` tries
# A column of length 1 depends on the members if less than this lies outside them. Two subsets tie if their
# residuals differ by less than this share of ‖y‖.
ROUNDING = 1e-12


class Subset(LinearModel):
    name = "subset"
    strengths = (Strength("subset_size", "Number of terms kept", whole=True),)
    needs_only_gram = True

    @classmethod
    def grids_for(cls, settings: LearnerSettings, data: Data) -> dict[str, tuple[float, ...]]:
        sizes = range(min(int(np.count_nonzero(data.gamma)), LARGEST_DEFAULT) + 1)
        return {} if settings.subset_size else {"subset_size": tuple(sizes)}

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory:
        return TailTheory(np.zeros(self.fits), most_terms=self.grid["subset_size"])

    def cost(self, points: int, terms: int) -> float:
        return 20 + terms**3 / 50 + self.fits * terms / 10

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:
        terms = int(np.count_nonzero(gamma))
        size = int(max((size for size in self.grid["subset_size"] if size < terms), default=0))
        if size and terms > MOST_TERMS:
            raise InputError(
                f"learner: subset chooses among at most {MOST_TERMS} terms, not {terms:,}; "
                "use fewer terms, or learner: lasso"
            )
        counts = np.cumsum([float(comb(terms, members)) for members in range(size + 1)])
        if counts[-1] > MOST_SUBSETS:
            raise InputError(
                f"subset_size: {size} of {terms} terms is past the limit of {MOST_SUBSETS:,} subsets; "
                f"use at most {np.count_nonzero(counts <= MOST_SUBSETS) - 1}, fewer terms, or learner: lasso"
            )

    def fit(self, data: Data) -> WeightPath:
        self.check(data.gamma, data.points, data.row_bound)
        reduced = reduce(data)
        quadratic, zeros = reduced.quadratic, np.zeros(reduced.units.shape)
        sizes = np.minimum(self.grid["subset_size"], len(reduced.gamma)).astype(int)
        members = _best_members(*quadratic.data(), sizes)
        fits = [quadratic.minimum(members[:, size], zeros, zeros) for size in sizes]
        fault = faults(~np.stack([fit.valid for fit in fits], axis=1), Fault.SINGULAR)
        return reduced.restore(np.stack([fit.weights for fit in fits], axis=1), np.zeros(fault.shape), fault)


def _best_members(z: Floats, y: Floats, sizes: Ints) -> Bools:
    """Return the best subset of at most each size, as (trials, sizes from 0, terms)."""
    trials, _, terms = z.shape
    order, errors, independent = _forward_selection(z, y, int(sizes.max()))
    search = _Search(errors, independent, sizes[sizes < terms], terms)
    if ((sizes > 0) & (sizes < terms)).any():
        factor = np.dstack(triangle(np.take_along_axis(z, order[:, None], axis=2), y))
        factor = np.pad(factor, ((0, 0), (0, terms + 1 - factor.shape[1]), (0, 0)))
        none = np.zeros((trials, terms), bool)
        search.run(_Branches(factor.transpose(1, 2, 0), np.arange(trials), np.zeros(trials, int), none))
    return np.take_along_axis(search.winners(), np.argsort(order)[:, None], axis=2)


def _forward_selection(z: Floats, y: Floats, count: int) -> tuple[Ints, Floats, Bools]:
    """Order the terms greedily, which gives good subsets to beat and puts the decisive terms first.

    Also return the residual norm after 0 to `count` terms, and which of those terms added a direction.
    """
    trials, terms = np.arange(len(z)), z.shape[2]
    turn, errors, independent = np.full((len(z), terms), count), [np.linalg.norm(y, axis=1)], []
    for place in range(count):
        norms = column_norms(z)
        units = reciprocal(norms * (norms > ROUNDING))
        # Any column that adds a direction comes before one that does not.
        gains = np.abs(times(z.mT, y)) * units + np.where(units > 0, errors[-1][:, None], 0)
        term = np.where(turn < count, -1, gains).argmax(axis=1)
        direction = z[trials, :, term] * units[trials, term, None]
        z = z - direction[..., None] * (direction[:, None] @ z)
        y = y - direction * np.vecdot(direction, y)[:, None]
        turn[trials, term] = place
        errors.append(np.linalg.norm(y, axis=1))
        independent.append(units[trials, term] > 0)
    added = np.zeros(turn.shape, bool)
    added[:, :count] = np.transpose(independent)
    return np.argsort(turn, axis=1, kind="stable"), np.transpose(errors), added


class _Branches(NamedTuple):
    """Open branches of the search that have decided the same number of terms."""

    factor: Floats  # (undecided terms + 1, undecided terms + 1, branches)
    trial: Ints  # (branches,)
    size: Ints  # (branches,): the number of members
    members: Bools  # (branches, terms)

    @property
    def column(self) -> int:
        """The first term that is undecided."""
        return int(self.members.shape[1]) + 1 - len(self.factor)

    def take(self, some: Ints) -> "_Branches":
        factor, members = self.factor.take(some, axis=2), self.members.take(some, axis=0)
        return _Branches(factor, self.trial[some], self.size[some], members)

    def followed_by(self, other: "_Branches") -> "_Branches":
        factor = np.concatenate([self.factor, other.factor], axis=2)
        trial, size = np.append(self.trial, other.trial), np.append(self.size, other.size)
        return _Branches(factor, trial, size, np.vstack([self.members, other.members]))

    def including(self) -> "_Branches":
        """Make the first undecided term a member, in the branches where it adds a direction."""
        branches = _Branches(self.factor[1:, 1:], self.trial, self.size + 1, self.members.copy())
        branches.members[:, self.column] = True
        able = np.abs(self.factor[0, 0]) > ROUNDING
        return branches if able.all() else branches.take(np.flatnonzero(able))

    def excluding(self) -> "_Branches":
        """Drop the first column, and make the factor triangular again by Givens rotations."""
        old = self.factor[:, 1:]
        new, carried = np.zeros(old[1:].shape), old[0].copy()
        for row in range(len(new)):
            below = old[row + 1, row:]
            length = np.sqrt(carried[0] ** 2 + below[0] ** 2)
            new[row, row] = length
            if row < len(new) - 1:
                cos = np.where(length > 0, carried[0] / length, 1)
                sin, carried = np.where(length > 0, below[0] / length, 0), carried[1:]
                np.multiply(cos, carried, out=new[row, row + 1 :])
                new[row, row + 1 :] += sin * below[1:]
                carried *= sin
                np.subtract(cos * below[1:], carried, out=carried)
        return self._replace(factor=new)


class _Search:
    """The best subset so far and its residual norm, for each trial and size."""

    def __init__(self, errors: Floats, independent: Bools, sizes: Ints, terms: int) -> None:
        self.errors, self.tie = errors.copy(), ROUNDING * errors[:, 0]
        self.members = np.tri(errors.shape[1], terms, -1, bool) & independent[:, None]
        # A branch of k members has had every single addition tried, so it matters from size k + 2 up.
        self.next_size = np.array([min(sizes[sizes >= count + 2], default=-1) for count in range(terms + 1)])

    def run(self, root: _Branches) -> None:
        """Search depth first, halving any set of branches that outgrows the cache."""
        self._try_additions(root)
        stack = [self._promising(root)]
        while stack:
            branches = stack.pop()
            count = len(branches.trial)
            if count > 1 and branches.factor.size > BLOCK:
                stack += [branches.take(half) for half in np.array_split(np.arange(count), 2)]
            elif count and len(branches.factor) > 2:
                grown = branches.including()
                self._try_additions(grown)
                if len(grown.factor) > 2:  # else one term is left, and it has been tried
                    stack.append(self._promising(grown).followed_by(self._promising(branches.excluding())))

    def winners(self) -> Bools:
        """Return the best subsets, where a tie goes to the smaller one."""
        for size in range(1, self.errors.shape[1]):
            tied = self.errors[:, size - 1] <= self.errors[:, size] + self.tie
            self.members[tied, size] = self.members[tied, size - 1]
            self.errors[tied, size] = self.errors[tied, size - 1]
        members: Bools = self.members
        return members

    def _promising(self, branches: _Branches) -> _Branches:
        """Keep the branches that could win if they could use all their undecided terms."""
        size = self.next_size[branches.size]
        bound = np.abs(branches.factor[-1, -1]) + self.tie[branches.trial]
        return branches.take(np.flatnonzero((size >= 0) & (bound < self.errors[branches.trial, size])))

    def _try_additions(self, branches: _Branches) -> None:
        """Record each branch with the one undecided term that helps it most, if that beats the best."""
        columns, y = branches.factor[:, :-1], branches.factor[:, -1]
        squares, products = np.einsum("rqb,rqb->qb", columns, columns), np.einsum("rqb,rb->qb", columns, y)
        slopes = products / np.where(squares > ROUNDING**2, squares, np.inf)
        gains, total = slopes * products, np.einsum("rb,rb->b", y, y)
        trial, size = branches.trial, branches.size + 1
        # This difference cancels, so it only picks the few branches whose residuals are worth forming.
        some = np.flatnonzero(total * (1 - ROUNDING) - gains.max(axis=0) < self.errors[trial, size] ** 2)
        term, trial, size = gains[:, some].argmax(axis=0), trial[some], size[some]
        slopes = slopes[term, some]
        errors = np.linalg.norm(y[:, some] - columns[:, term, some] * slopes, axis=0)
        better = np.flatnonzero(errors + self.tie[trial] < self.errors[trial, size])
        # Several branches may improve on one trial and size, and only the best of them is kept.
        better = better[np.argsort(errors[better], kind="stable")]
        better = better[np.unique(trial[better] * self.errors.shape[1] + size[better], return_index=True)[1]]
        at = (trial[better], size[better])
        self.errors[at], self.members[at] = errors[better], branches.members[some[better]]
        self.members[(*at, branches.column + term[better])] = slopes[better] != 0
