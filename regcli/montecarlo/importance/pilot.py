"""Fits the proposal to the learner, by a pilot run whose designs are then thrown away.

The pilot averages E_out = f(design) exactly, for a linear learner itself or else for the ridge fits that a
learner declares to be like it. The mixture's shares π then minimise E[(f − min f)²/r_π], the second
moment of the weighted terms, which is convex in π (He and Owen, 2014, Optimal mixture weights in multiple
importance sampling). A poor choice costs precision, but cannot bias a mean.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from regcli.learners.base import Learner
from regcli.learners.processing import processed
from regcli.learners.ridge import Ridge
from regcli.montecarlo.exact.averaging import exact_means, fits_to_functions
from regcli.montecarlo.importance.proposal import BINS, EDGES, WIDTHS, Mixture, Proposal
from regcli.montecarlo.intervals import LEAST_TRIALS, RESOLUTION
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.tally import Groups
from regcli.montecarlo.theory import Theory
from regcli.problems.draws import Draws
from regcli.selection.registry import training_rows
from regcli.tables.table import Bools, Floats, Ints

# The least share of uniform designs. Drawn targets and noise vary in any design, so they need more.
EXACT_UNIFORM, DRAWN_UNIFORM = 0.1, 0.4
UNIFORM_DESIGNS = 64  # that a short run keeps, since the fits with light tails rest on them
PILOT_START = 1 << 40  # the pilot's trials are numbered beyond any run's
ROUND, ROUNDS = 128, (3, 8)  # the limit on rounds follows the run's own trials, within this range
# Rounds go on until each large second moment rests on so many designs; on too few, a fit whose plain
# variance is infinite is out of reach.
ENOUGH, TOO_FEW = 40, 25
STEPS = 6  # of the minimisation, which stops early so as not to fit the pilot's own noise
LEAST_GAIN = 1.5  # in a second moment, below which all designs stay uniform
# The laws: how much is emptied, the part of that at the far end, and the range's Beta shapes.
DEPTHS, FAR_PARTS, SHAPES = 24, (0.0, 0.1, 0.4), (0.5, 1.0, 2.0, 4.0, 8.0)


class Pilot:
    """One block's pilot. It runs once for all the scenarios, so that they share designs."""

    def __init__(self, job: Job, trials: int) -> None:
        self._job, self._trials = job, trials  # of the run that it serves
        self._due = job.importance and job.regression and trials >= LEAST_TRIALS
        self.proposal: Proposal | None = None  # None if uniform designs will do
        self.unreached = np.zeros(1, bool)  # the fits whose tail it could not settle

    def run(self) -> None:
        if self._due:
            with np.errstate(all="ignore"):
                self.proposal, self.unreached = _proposal(self._job, self._trials)
            self._due = False


def _proposal(job: Job, trials: int) -> tuple[Proposal | None, Bools]:
    linear, places = _linear_job(job)
    n, rounds = int(job.sizes[0]), int(np.clip(trials // ROUND, *ROUNDS))
    mixture, unreached = _adapted(job, linear, rounds, best=False)
    mixtures = [mixture] if mixture else []
    # A selector's own estimate is the error of the best candidate, trained on fewer rows.
    for splits in training_rows(job.selectors, n).values():
        fewer = min(map(len, splits))
        if fewer == n - 1:  # the laws let an input stray, which covers leaving one out
            continue
        mixture, _ = _adapted(job, replace(linear, sizes=np.array([fewer])), rounds, best=True)
        if mixture:
            mixtures += [replace(mixture, shares=mixture.shares / len(splits), rows=rows) for rows in splits]
    if not mixtures:
        return None, unreached[places]
    uniform = np.clip(UNIFORM_DESIGNS / trials, EXACT_UNIFORM if job.all_exact else DRAWN_UNIFORM, 0.5)
    scale = min(1, (1 - uniform) / sum(each.shares.sum() for each in mixtures))
    return Proposal(tuple(replace(each, shares=each.shares * scale) for each in mixtures)), unreached[places]


def _linear_job(job: Job) -> tuple[Job, Ints]:
    """Return the pilot's job, at the least N and the extreme scenarios, and each fit's stand-in there."""
    models: list[Model] = []
    places = []
    for model in job.models:
        own, place = _stand_ins(job, model)
        places.append(place + sum(each.fits for each in models))
        models += own
    targets, enough = np.array([job.target_sizes.min(), job.target_sizes.max()]), 2 * job.model_size + 2
    # Higher orders cost more and have much the same tail, unless only their smoothness keeps a mean finite.
    if job.sigma2.all() or job.sizes[0] >= enough:
        targets = np.minimum(targets, enough)
    sizes, sigma2 = np.transpose(sorted(set(product(targets, (job.sigma2.min(), job.sigma2.max())))))
    panel, cells = replace(job.panel, selector=()), (job.sizes[:1], sizes.astype(int), sigma2)
    return Job(panel, tuple(models), *cells, frozenset(), job.seed), np.hstack(places)


def _stand_ins(job: Job, model: Model) -> tuple[list[Model], Ints]:
    """Return linear models whose tails are like this one's, and each fit's stand-in among theirs."""
    theory, settings = model.inner_theory(int(job.sizes[0])), model.basis.settings
    if theory is None or (model.smoother and not model.learner.is_ridge):
        return [model], np.arange(model.fits)

    def ridge(*strengths: float) -> Learner:
        return processed(Ridge.make(replace(settings, lambda_=strengths, budget=()), "squared"))

    strengths = np.minimum(theory.effective_lambda, 1e100)
    if theory.most_terms is None:
        # Within a factor of 2 in λ the errors differ by a factor of 4 at most, so the least λ stands for all.
        octaves, places = np.unique(np.floor(np.log2(strengths)), return_inverse=True)
        least = [float(strengths[places == each].min()) for each in range(len(octaves))]
        return [Model(ridge(*least), model.basis)], places
    # k terms that are chosen from many err like all the terms up to about degree 2k.
    sizes = np.minimum(2 * (theory.most_terms + np.sum(model.gamma == 0)), model.size)
    bases = [job.problem.basis(settings, int(size)) for size in sizes]
    return list(map(Model, map(ridge, strengths.tolist()), bases)), np.arange(model.fits)


def _adapted(job: Job, linear: Job, most_rounds: int, best: bool) -> tuple[Mixture | None, Bools]:
    """Fit the shares to every fit that has a mean or, with `best`, to each design's lowest error.

    Return the mixture, or None if uniform designs will do, and which fits are out of its reach.
    """
    n, degree, theory = int(linear.sizes[0]), linear.model_size, Theory(linear)
    skipped, no_fit = (theory.infinite() | theory.perfect)[0], np.zeros(linear.fits, bool)
    if best:
        skipped = skipped & skipped.all(axis=0)
    # The gap at an end is about 1/N, and a polynomial changes over 1/d² there.
    if n < 2 or n > 4 * degree**2 + 32 or skipped.all():
        return None, no_fit
    # Without noise a mean exists even where noise would make it infinite, but is seldom within reach.
    noisy = Theory(replace(linear, sigma2=linear.sigma2 + 1))
    hopeless = no_fit if best else noisy.infinite()[0, :, 0]
    laws = starting_laws(n, degree)
    shares, rounds = laws.shares, []
    for count in range(most_rounds):
        draws = Draws(job.seed, PILOT_START + count * ROUND, ROUND)
        x, _ = Proposal((replace(laws, shares=shares),)).inputs(draws, linear.sizes, ROUND, paired=False)
        errors = _errors(linear, x, skipped)
        if best:
            errors = errors.min(axis=1, keepdims=True)
        rounds.append(
            (shares[None], laws.ratios((1 + x) / 2, linear.sizes, np.eye(len(shares)))[:, 0], errors)
        )
        used, ratios, errors = map(np.concatenate, zip(*rounds, strict=True))
        # All rounds count as draws from their average proposal (the balance heuristic).
        weights = 1 / (ratios @ used.mean(axis=0))
        squares = _squares(job, linear, errors, weights / weights.sum())
        if not squares.any():
            return None, no_fit
        shares = _minimised(laws, ratios, squares)
        support = _support(ratios @ shares, squares)
        # The first round's shares are too rough to keep, so it is the last only if they are not needed.
        rough = count == 0 and _gains(ratios @ shares, squares)
        if not rough and ((support > ENOUGH) | hopeless).all():
            break
    unreached = no_fit if best else (support < TOO_FEW) & noisy.infinite(power=2, cautious=True)[0, :, 0]
    if (unreached & hopeless).any():  # spend no designs on them
        squares = np.where((unreached & hopeless)[:, None], 0.0, squares)
        shares = _minimised(laws, ratios, squares) if squares.any() else shares
    if not _gains(ratios @ shares, squares):
        return None, unreached
    # Shares keep few digits, so that another machine's rounding gives the same proposal.
    mantissa, exponent = np.frexp(np.where(shares > 1e-4, shares, 0.0))
    mantissa[0] = 0.0
    return replace(laws, shares=np.ldexp(np.floor(mantissa * 64) / 64, exponent)).used(), unreached


def _gains(density: Floats, squares: Floats) -> bool:
    """Say whether a proposal with this density at the pilot's designs lowers any second moment enough."""
    return bool((squares.sum(axis=0) > LEAST_GAIN * np.tensordot(1 / density, squares, 1)).any())


def _support(density: Floats, squares: Floats) -> Floats:
    """Return, for each fit, the fewest designs on which one of its large second moments rests."""
    moments = np.tensordot(1 / density, squares, 1)
    support = np.where(moments > 1, moments**2 / np.tensordot(density**-2, squares**2, 1), np.inf)
    return np.asarray(support.min(axis=1))


def _errors(linear: Job, x: Floats, skipped: Bools) -> Floats:
    """Return each design's mean E_out, (trials, fits, scenarios); 0 where skipped or lost in rounding."""
    fitted, each = fits_to_functions(linear, x), Groups(np.ones((len(x), 1)), 1)
    errors, first = np.zeros((len(x), *skipped.shape)), 0
    for model in linear.models:
        fits = slice(first, first + model.fits)
        first += model.fits
        if not skipped[fits].all():
            errors[:, fits] = next(exact_means(model, fitted, each))["e_out"][:, 0]
    return np.where(np.isfinite(errors) & (errors > RESOLUTION) & ~skipped, errors, 0.0)


def _squares(job: Job, linear: Job, errors: Floats, weights: Floats) -> Floats:
    """Return each design's part in E[((f − min f)/E f)²]: (trials, fits, scenarios)."""
    # Drawn noise varies in proportion to all of the error above σ².
    floor = errors.min(axis=0) if job.all_exact else linear.sigma2
    if job.paired:  # the average fit, and so the bias, has the tail of √f
        errors, floor = (np.concatenate([each, np.sqrt(each)], axis=-1) for each in (errors, floor))
    means = np.tensordot(weights, errors, 1)
    squares: Floats = np.square(np.maximum(errors - floor, 0.0) / np.where(means > 0, means, np.inf))
    squares *= weights[:, None, None]
    return squares


def _minimised(laws: Mixture, ratios: Floats, squares: Floats) -> Floats:
    """Lower the second moments by multiplicative steps, in which none counts for more than 1."""
    shares, squares = laws.shares, squares.reshape(len(squares), -1)
    for _ in range(STEPS):
        inverse = 1 / (ratios @ shares)
        pooled = squares @ (1 / np.maximum(inverse @ squares, 1.0))
        shares = _defended(shares * np.sqrt(pooled * inverse**2 @ ratios))
    # A pilot seldom meets the rarest designs, so a tenth of each share goes to all laws as deep or deeper.
    table = shares[1 : len(laws.densities)].reshape(DEPTHS, -1)
    kernel = np.tril(0.5 ** np.subtract.outer(np.arange(DEPTHS), np.arange(DEPTHS)))
    table += ((kernel / kernel.sum(axis=0) @ table.mean(axis=1))[:, None] - table) / 10
    return shares


def _defended(shares: Floats) -> Floats:
    """Scale the shares to add up to 1, with at least the least share for the first, uniform law."""
    shares = shares * ((1 - EXACT_UNIFORM) / float(shares.sum()))
    shares[0] += EXACT_UNIFORM
    return shares


def starting_laws(n: int, degree: int) -> Mixture:
    """Return the uniform law and those that nearly empty one end or both, with the pilot's first shares.

    A stretch is empty with probability exp(−r²), and the error then grows as exp(4·r·d/√N). That puts the
    mean near r = 2d/√N, and further when N is near 2d.
    """
    rarity = np.linspace(0.0, 2.5 + 3 * degree / np.sqrt(n), DEPTHS + 1)[1:, None, None]
    emptied = np.minimum(-np.expm1(-(rarity**2) / n), 1 - 4 / BINS)
    far, middles = np.array(FAR_PARTS)[:, None], EDGES[1:] - WIDTHS / 2

    def thinned(gap: Floats, strays: float, spread: bool) -> Floats:
        """Keep about so many inputs in a gap at the left end: spread over it, or close to the rest."""
        gap = np.maximum(gap, 1e-12)
        level, place = np.minimum(strays * (1 - emptied) / (n * gap), 1.0), np.minimum(middles / gap, 1.0)
        inside = 3 * level * place**2 if spread else np.exp(np.maximum((1 / level - 1) * np.log(place), -20))
        return np.where(place < 1, np.clip(inside, 1e-9, 1.0), 1.0)

    kinds = [
        thinned(emptied * (1 - far), strays, spread) * thinned(emptied * far, 0.3, spread)[..., ::-1]
        for strays, spread in ((0.3, False), (1.5, True))
    ]
    densities = np.vstack([np.ones(BINS), np.stack(kinds, axis=2).reshape(-1, BINS)])
    shapes = np.array([a for a in SHAPES if a < n - 1])
    shares = np.concatenate([np.ones(len(densities)), np.full(len(shapes), len(densities) / DEPTHS)])
    return Mixture(densities / (densities @ WIDTHS)[:, None], shapes, _defended(shares))
