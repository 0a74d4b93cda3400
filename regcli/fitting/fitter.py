"""One learner at one degree on a user's rows, and the fits that it gives."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.candidate import EVERY, Candidate, Fits, Model
from regcli.fitting.design import Block, Statistics, Units
from regcli.fitting.products import coefficients
from regcli.fitting.scaling import ScaledDesign, Scaling
from regcli.fitting.schema import Rows, pieces
from regcli.fitting.splits import Folds
from regcli.fitting.terms import Terms
from regcli.learners.base import BLOCK, Data, Fault, Faults, Path, WeightPath
from regcli.learners.registry import learner_class
from regcli.tables.table import Bools, Floats, Ints


@dataclass(frozen=True)
class Polynomial:
    """Σ weight·term(u). With `slopes`, it goes on as a straight line beyond the training range."""

    terms: Terms
    units: Units
    training: Statistics
    weights: Floats  # (fits, outputs, terms); NaN for a fit that failed
    slopes: Floats | None  # (fits, outputs, inputs)

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        x, weights, training = rows.x, self.weights[at], self.training
        signal = np.empty((len(x), *weights.shape[:2]))
        for piece in pieces(len(x), len(self.terms)):
            u = inside = self.units(training.imputed(x[piece]))
            if self.slopes is not None:
                inside = np.fmax(np.fmin(u, self.units(training.high)), self.units(training.low))
            signal[piece] = weighted_sums(self.terms.expand(inside), weights)
            if self.slopes is not None and (u != inside).any():
                signal[piece] += weighted_sums(u - inside, self.slopes[at])
        return signal

    def is_linear_in(self, block: Block) -> bool:
        """Say whether its signal on these rows is a weighted sum of their terms."""
        own, other = self.training, block.statistics
        extrapolates = self.slopes is not None and ((other.low < own.low) | (other.high > own.high)).any()
        return other is own or not (own.absent or extrapolates)


def weighted_sums(z: Floats, weights: Floats) -> Floats:
    return (z @ weights.reshape(-1, z.shape[1]).T).reshape(len(z), *weights.shape[:2])


@dataclass(frozen=True)
class TermFits:
    """The fits to one set of rows as the learner gave them, and as a polynomial if they have weights."""

    scaled: ScaledDesign
    path: Path  # one trial for each output
    polynomial: Polynomial | None

    @property
    def fault(self) -> Faults:
        return np.asarray(self.path.fault.max(axis=0))

    @property
    def weights(self) -> Floats | None:
        """The learner's own weights, (fits, outputs, terms), with 0 for an intercept that it lacks."""
        return _padded(self.path, self.scaled).swapaxes(0, 1) if isinstance(self.path, WeightPath) else None

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        if self.polynomial:
            return self.polynomial.signal(rows, at)
        failed = (self.path.fault > Fault.SINGULAR)[..., None]
        return np.where(failed, np.nan, self.path.predict(self.scaled.further(rows.x))).T[:, at]


def _padded(path: WeightPath, scaled: ScaledDesign) -> Floats:
    return np.pad(path.weights, ((0, 0), (0, 0), (1, 0))) if scaled.first else path.weights


@dataclass(frozen=True, eq=False)
class Fitter(Candidate):
    """A learner on the terms that regcli builds from the inputs."""

    scaled: ScaledDesign
    seed: int
    straight: bool  # whether the curve goes on as a line beyond the training range
    start: Floats | None = None  # weights from which a solver may start, (outputs, strengths, terms)

    def fit(self, rows: Ints | None = None) -> TermFits:
        scaled = self.scaled
        if rows is not None:
            design = replace(scaled.design, rows=self.train[rows], folds=None)
            scaled = ScaledDesign(design, self.degree, scaled.settings, self.learner.takes_inputs)
            return replace(self, scaled=scaled).fit()
        self.learner.check(scaled.gamma, scaled.whole.points, None)
        path = self._path(scaled.data)
        if not isinstance(path, WeightPath):
            return TermFits(scaled, path, None)
        return TermFits(scaled, path, next(self._polynomials(path, scaled.scaling, [scaled.whole])))

    def oscillates(self, fits: Fits) -> Bools:
        """Say which curves of a degree that regcli chose oscillate in a gap in x."""
        if not (self.straight and self.degree > 2):
            return np.zeros(self.learner.fits, bool)
        design = self.scaled.design
        x = np.pad(design.widest_gaps.reshape(-1, 1), ((0, 0), (0, len(design.schema.gaps))))
        signal = fits.signal(Rows(x, x)).reshape(*design.widest_gaps.shape, self.learner.fits, -1)
        values = np.tanh(signal / 2) if self.learner.loss == "logistic" else signal
        ends = values[[0, -1]]
        beyond = np.maximum(values - ends.max(axis=0), ends.min(axis=0) - values)
        return np.asarray(beyond.max(axis=(0, 1, 3)) > design.rows.y.std() / 2)

    def starting_from(self, whole: Fits, at: slice = EVERY) -> "Fitter":
        """Return the fitter whose refits start from the fits to all the rows, if they share terms."""
        assert isinstance(whole, TermFits)
        if isinstance(whole.path, WeightPath) and not self.scaled.settings.products:
            return replace(self, start=whole.path.weights[:, at])
        return self

    def on_folds(self, folds: Folds, whole: Fits) -> Iterator[Model]:
        design, warm = self.scaled.design, self.starting_from(whole)
        if design.shares_blocks:
            return warm.on_blocks(design.training_blocks(folds, len(self.scaled.terms)))
        refits = (warm.fit(folds.training(part)) for part in folds.held)
        return (each.polynomial or each for each in refits)

    def on_blocks(self, blocks: Iterable[Block]) -> Iterator[Polynomial]:
        """Fit each block. Small ones share a call of the solver."""
        whole = self.scaled.whole
        numbers = max(len(whole.matrix), self.learner.fits) * len(self.scaled.terms) * whole.outputs
        for _, alike in groupby(blocks, key=lambda block: block.points):
            while batch := list(islice(alike, max(1, BLOCK // numbers))):
                data, scaling = self.scaled.batch(batch)
                path = self._path(data)
                assert isinstance(path, WeightPath)
                yield from self._polynomials(path, scaling, batch)

    def _path(self, data: Data) -> Path:
        start = None if self.start is None else np.tile(self.start, (len(data.z) // len(self.start), 1, 1))
        data = replace(data, seeds=np.full(len(data.z), self.seed % 2**32), start=start)
        design, settings, framed = self.scaled.design, self.scaled.settings, None
        if design.framing and self.learner.takes_inputs and settings.scale == "none" and not settings.screen:
            framed = replace(data, frame=partial(design.schema.frame, design.framing))
            # It would accept an array too, in which indicators have moved the columns.
            if _picks_columns(next(name for name in settings.learner if str(name) == str(self.learner.name))):
                return self.learner.path(framed)
        try:
            return self.learner.path(data)
        except InputError as error:
            if framed:
                with suppress(InputError):
                    return self.learner.path(framed)
            elif "dataframe" in str(error).lower():
                remedy = "it gets a frame only if X is one, and without screen and scale"
                raise InputError(f"{error}; {remedy}") from None
            raise

    def _polynomials(self, path: WeightPath, scaling: Scaling, blocks: list[Block]) -> Iterator[Polynomial]:
        terms, units = self.scaled.terms, self.scaled.design.units
        batch = scaling.restore(_padded(path, self.scaled).reshape(len(blocks), -1, len(terms)))
        batch[(path.fault > Fault.SINGULAR).reshape(len(blocks), -1)] = np.nan
        for block, flat in zip(blocks, batch, strict=True):
            weights = np.ascontiguousarray(flat.reshape(block.outputs, -1, len(terms)).swapaxes(0, 1))
            slopes, linear = None, 1 + len(units.scale)
            if self.straight and terms.degree > 1:
                # The slopes of the curve's own least-squares line, which are those of the fit of degree 1.
                trend = coefficients(block.z[:, :linear], block.z[:, linear:])[1:]
                slopes = weights[..., 1:linear] + weights[..., linear:] @ trend.T
            yield Polynomial(terms, units, block.statistics, weights, slopes)


def _picks_columns(name: str) -> bool:
    """Say whether an estimator has a step such as scikit-learn's ColumnTransformer."""
    kind = learner_class(name)
    return any(key.endswith("__transformers") for key in (kind.parameters(name) if kind else ()))
