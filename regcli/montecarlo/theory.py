"""What theorems say of each cell before any trial: is a moment of its E_out infinite, or its error zero?

The problem states the theorems for least squares, and the learner says how its fits relate to least
squares. Where either is silent, nothing is claimed.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regcli.learners.base import TailTheory
from regcli.montecarlo.exact.wishart import has_closed_form
from regcli.montecarlo.job import Job, Model
from regcli.tables.table import Bools, Ints

# A penalty λ caps a fit's error near σ²/λ. A thousand plain trials cannot tell so high a cap from none.
NEGLIGIBLE = 1e-4
# A variance that diverges only as a logarithm leaves a mean normal, so intervals need just under two moments.
MOMENTS = 1.99


class Known(NamedTuple):
    """What theorems say of one measure, in arrays that broadcast to (sizes, fits, scenarios)."""

    no_variance: ArrayLike = False  # its terms have, or may have, an infinite variance as they are sampled
    infinite: ArrayLike = 0  # ±1 where its mean is ±∞, and else 0
    zero: ArrayLike = False


def deterministic(job: Job) -> bool:
    """Say whether the means have nothing left to draw: the inputs are fixed, or formulas give the means."""
    return job.all_exact and (job.problem.fixed_inputs or all(has_closed_form(job, m) for m in job.models))


def _most_terms(model: Model, theory: TailTheory) -> NDArray[Any]:
    """Return how many of the penalised terms each fit may use."""
    most = np.full(model.fits, np.count_nonzero(model.gamma))
    return most if theory.most_terms is None else np.minimum(most, theory.most_terms).astype(int)


def _keeps_all(model: Model, theory: TailTheory) -> Bools:
    return np.asarray(_most_terms(model, theory) == np.count_nonzero(model.gamma))


def _unshrunk(model: Model, n: int, negligible: float) -> Iterator[tuple[Ints, Bools]]:
    """Yield sets of terms, each with the fits that can err as much as least squares on those terms does."""
    learner, terms, theory = model.learner, model.basis.terms, model.inner_theory(n)
    if theory is None:
        return
    screen, unpenalised = (
        learner.settings.screen,
        theory.effective_lambda * model.gamma.max(initial=0) <= negligible,
    )
    always = terms == 0 if screen else model.gamma == 0  # the terms that no fit leaves out
    most, others = np.minimum(_most_terms(model, theory), screen or len(terms)), terms[~always]
    yield terms[always & (model.gamma == 0)], np.ones(model.fits, bool)
    # A penalty that holds some terms down may still be negligible on those with smaller weights.
    for weight in sorted(set(model.gamma.tolist()) - {0})[:-1]:
        slight = ~unpenalised & (theory.effective_lambda * weight <= negligible)
        if slight.any():
            yield terms[model.gamma <= weight], slight
    for count in sorted(set(most[unpenalised].tolist())):
        # A fit that chooses its terms can take the lowest or the highest, unless all choices tie.
        if count >= len(others) or count + always.sum() < n:
            for chosen in others[:count], others[::-1][:count]:
                yield np.union1d(terms[always], chosen), unpenalised & (most == count)
    # Scaling makes a term that hardly varies look ordinary, so that no finite penalty holds its weight down.
    if learner.settings.standardises and n > 1 and terms[-1] > 0:
        for term in 1, terms[-1]:
            yield np.append(terms[terms == 0], term), np.isfinite(theory.effective_lambda) & (most > 0)


class Theory:
    """Arrays are (sizes, fits, scenarios), over every fit of every model."""

    def __init__(self, job: Job, importance_sampled: bool = False, unreached: Bools | None = None) -> None:
        """`unreached` marks the fits whose tail the sampler's pilot could not settle, if it judged them."""
        self.job, self._piloted = job, unreached is not None
        self._unreached = np.reshape(False if unreached is None else unreached, (-1, 1))
        self.importance_sampled = importance_sampled
        self._degrees = self._by_fit([model.size for model in job.models])
        self._terms = self._by_fit([len(model.basis.terms) for model in job.models])
        self._polynomial = self._by_fit([model.basis.polynomial for model in job.models])
        self._infinite: dict[tuple[float, bool], Bools] = {}

    def of(self, measure: str) -> Known:
        if measure in ("e_out", "variance"):
            return Known(self.no_variance() & self._sampled, self.infinite() * 1, self.perfect)
        if measure == "bias":  # the average fit, and the product of two errors, have the tail of √E_out
            doubtful = self.infinite(MOMENTS / 2, cautious=not self.job.importance) & self._sampled
            no_average = self.infinite(power=0.5)
            return Known(doubtful | no_average | self._unreached, zero=self.unbiased & ~no_average)
        if measure in ("e_in", "e_aug"):
            return Known(zero=self.interpolates)
        if measure == "e_out_sd":
            return Known(infinite=self.infinite(power=2), zero=self.perfect)
        return Known()

    def infinite(self, power: float = 1, cautious: bool = False) -> Bools:
        """Where E[E_out^power] is infinite or, if `cautious`, may be or is as good as infinite.

        Caution ignores a negligible penalty, and gives a basis that has no theorem the tail of polynomials.
        It also distrusts p terms of one input on fewer than p² points, which is about where least squares
        on uniform inputs becomes stable (Cohen, Davenport and Leviatan, 2013). For polynomials, the points
        that a lower moment needs fall with the square of its power.
        """
        if (power, cautious) not in self._infinite:
            job, negligible = self.job, NEGLIGIBLE if cautious else 0.0
            noise = self._by_fit([job.problem.acts_as_noise(m.basis)[job.columns] for m in job.models])
            found = self._diverges(power, negligible, noisy=True)
            noiseless = job.sigma2 + noise == 0
            if noiseless.any() and (job.problem.smooth_targets or not cautious):  # a jump may act as noise
                without = self._diverges(power, negligible, noisy=False)
                if cautious:  # a target in the model is missed by the square of the penalty's effect
                    squared = self._diverges(2 * power, negligible**0.5, noisy=True)
                    without = without | squared & self.recoverable
                else:  # a fit that chooses or scales its terms may avoid the one that errs
                    without = without & self._uses_every_term[..., None]
                found = np.where(noiseless, without, found)
            self._infinite[power, cautious] = found & np.full(job.scenarios, job.regression)
        return self._infinite[power, cautious]

    def _diverges(self, power: float, negligible: float, noisy: bool) -> Bools:
        """Ask the problem about every set of terms that a fit leaves unshrunk: (sizes, fits, 1)."""
        problem = self.job.problem

        def of(model: Model, n: int) -> Bools:
            found = np.zeros(model.fits, bool)
            basis = model.basis
            one_input = basis.polynomial or not basis.nested
            wary = negligible > 0 and one_input and not problem.fixed_inputs and n >= 2
            # Without noise, what such terms miss of the target acts like it. Powers have their own theorem.
            lacks_theorem = not basis.nested and (noisy or basis.powers is None)
            for terms, fits in _unshrunk(model, n, negligible):
                like_polynomials = lacks_theorem and n <= 2 * power * (len(terms) - 1) + 1
                share = min(power / MOMENTS, 1) ** 2 if basis.polynomial else 1
                # Up to three terms, p² points are within the theorems' own range, so they decide.
                unstable = len(terms) > 3 and n < share * len(terms) ** 2
                suspect = wary and (like_polynomials or unstable)
                if suspect or problem.infinite_moment(basis, terms, n, power, noisy):
                    found |= fits
            return found

        return self._each(of)[..., None]

    @cached_property
    def _sampled(self) -> Bools:
        """Which fits have no closed form for their means: (fits, 1)."""
        return self._by_fit([not has_closed_form(self.job, model) for model in self.job.models])[:, None]

    @property
    def recoverable(self) -> Bools:
        """Where the target uses no function beyond the model's size, and there is a point for every term."""
        job = self.job
        within = job.problem.tops[job.columns] <= self._degrees[:, None]
        return np.asarray(within & (self._terms <= job.sizes[:, None])[..., None])

    def infinite_difference(self) -> Ints:
        """Return ±1 where the second fit's mean E_out less the first's is ±∞: (sizes, 1, scenarios)."""
        infinite, degrees = self.infinite(), self._degrees
        finite = self.finite if infinite.any() else infinite
        # Among nested least-squares fits with N above both degrees, the higher degree has the larger error.
        nested = (self.least_squares.all(axis=1) & (self.job.sizes > degrees.max()))[:, None, None]
        larger = infinite & (finite[:, ::-1] | nested & (degrees > degrees[::-1])[:, None])
        sign: Ints = np.diff(larger.astype(int), axis=1)
        return sign

    def no_variance(self, power: int = 1) -> Bools:
        """Where E_out^power, as it is sampled, has an infinite variance or one that no run could measure."""
        # Importance sampling gives a finite mean a finite variance, as far as it reaches.
        needed = power * (1 if self.importance_sampled else MOMENTS)
        if not (self.job.importance and self._piloted):
            return self.infinite(needed, cautious=True)
        # The pilot's verdict replaces caution, but its stand-ins are too rough for a fit that chooses terms.
        judged = self.infinite(needed) | self._unreached
        chooses = self._declared(lambda model, theory, _: ~_keeps_all(model, theory))[..., None]
        return np.where(chooses, self.infinite(needed, cautious=True), judged) if chooses.any() else judged

    @property
    def finite(self) -> Bools:
        """Where the mean exists. Without noise, a polynomial fit to a smooth target stays bounded."""
        problem = self.job.problem

        def of(model: Model, theory: TailTheory, n: int) -> Bools:
            penalised = problem.finite_mean(model.basis, model.basis.terms[model.gamma == 0], n)
            unpenalised = problem.finite_mean(model.basis, model.basis.terms, n)
            return np.where(theory.effective_lambda > 0, penalised, unpenalised)

        whole = self._uses_every_term & self._polynomial & (self._terms > self._degrees)
        bounded = whole[..., None] & (self.job.sigma2 == 0) & problem.smooth_targets
        finite: Bools = self._declared(of)[..., None] | bounded | (not self.job.regression)
        return finite

    @cached_property
    def least_squares(self) -> Bools:
        """Which fits are least squares on the problem's functions, with a constant if a target has one."""
        job = self.job
        nested = self._by_fit([model.basis.nested for model in job.models])
        needs_no_constant = ~self._polynomial & (not job.problem.squares[0].any())
        whole = (self._terms > self._degrees) | needs_no_constant
        return np.asarray(self._unpenalised & nested & whole & job.problem.known_covariance)

    @cached_property
    def unbiased(self) -> Bools:
        """Where the fit to the noiseless target is the target itself."""
        unbiased: Bools = self.least_squares[..., None] & self.recoverable
        return unbiased

    @property
    def perfect(self) -> Bools:
        perfect: Bools = self.unbiased & (self.job.sigma2 == 0)
        return perfect

    @cached_property
    def interpolates(self) -> Bools:
        """Where E_in is 0. Polynomials with no constant can be dependent only at fixed inputs."""
        at_random = self._unpenalised & self._polynomial & self.job.problem.uniform_inputs
        through: Bools = (self.least_squares | at_random) & (self.job.sizes[:, None] <= self._terms)
        return through[..., None] | self.perfect

    def settled(self) -> list[Model]:
        """Return the models that need no trials: they interpolate, and their mean E_out is infinite."""
        models = self.job.models
        if self.job.model_size + 1 < self.job.sizes[-1]:
            return []
        known = (self.infinite() & self.interpolates).all(axis=(0, 2))
        unsettled = set(self._by_fit(range(len(models)))[~known].tolist())
        return [model for place, model in enumerate(models) if place not in unsettled]

    @cached_property
    def _uses_every_term(self) -> Bools:
        return self._declared(lambda model, theory, _: _keeps_all(model, theory))

    @cached_property
    def _unpenalised(self) -> Bools:
        unpenalised = self._declared(lambda _, theory, n: theory.effective_lambda == 0)
        return unpenalised & self._uses_every_term & self.job.regression

    def _by_fit(self, of_models: ArrayLike) -> NDArray[Any]:
        return np.repeat(of_models, [model.fits for model in self.job.models], axis=0)

    def _each(self, of: Callable[[Model, int], Bools]) -> Bools:
        """Ask this of every model at every size: (sizes, fits)."""
        job = self.job
        return np.array([np.concatenate([of(model, n) for model in job.models]) for n in job.sizes.tolist()])

    def _declared(self, of: Callable[[Model, TailTheory, int], Bools]) -> Bools:
        """Do the same with each learner's theory. Where a learner declares none, the answer is false."""

        def answer(model: Model, n: int) -> Bools:
            theory = model.tail_theory(n)
            return of(model, theory, n) if theory else np.zeros(model.fits, bool)

        return self._each(answer)
