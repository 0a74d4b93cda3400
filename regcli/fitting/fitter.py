"""regcli's own candidates: a learner on polynomial terms or a basis, with offsets for labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np

from regcli.fitting.candidate import EVERY, Candidate, Model
from regcli.fitting.design import Block, Design, Statistics, Units
from regcli.fitting.expansion import Expansion
from regcli.fitting.offsets import with_offsets
from regcli.fitting.products import coefficients
from regcli.fitting.scaling import ScaledDesign, Scaling
from regcli.fitting.schema import Rows, Schema, pieces
from regcli.fitting.splits import Folds
from regcli.fitting.terms import Terms
from regcli.learners.base import BLOCK, Data, Fault, Faults, Path, WeightPath
from regcli.tables.table import Floats, Ints


@dataclass(frozen=True)
class Polynomial:
    """Σ weight·term(u), where u is the expanded inputs in the design's units."""

    schema: Schema
    expansion: Expansion
    terms: Terms
    units: Units
    training: Statistics
    weights: Floats  # (fits, outputs, terms); NaN for a fit that failed
    # Terms that regcli chose go on as a line beyond the training range, with these (fits, outputs, inputs).
    slopes: Floats | None = None

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        weights, training = self.weights[at], self.training
        signal = np.empty((len(rows), *weights.shape[:2]))
        for piece in pieces(len(rows), len(self.terms), fewest=4096):
            u = inside = self.units(training.imputed(self.expansion.apply(self.schema, rows.x[piece])))
            if self.slopes is not None:
                inside = np.fmax(np.fmin(u, self.units(training.high)), self.units(training.low))
            signal[piece] = _weighted_sums(self.terms.expand(inside), weights)
            if self.slopes is not None:
                signal[piece] += _weighted_sums(u - inside, self.slopes[at])
        return signal


def _weighted_sums(z: Floats, weights: Floats) -> Floats:
    return (z @ weights.reshape(-1, z.shape[1]).T).reshape(len(z), *weights.shape[:2])


@dataclass(frozen=True)
class Predictor:
    """The fits of a learner that has no weights."""

    scaled: ScaledDesign
    path: Path  # one trial for each output

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        failed = (self.path.fault > Fault.SINGULAR)[..., None]
        return np.where(failed, np.nan, self.path.predict(self.scaled.further(rows.x))).T[:, at]


@dataclass(frozen=True)
class TermFits:
    """The fits to one set of rows: as the learner gave them, and as a model of the file's inputs."""

    scaled: ScaledDesign
    path: Path  # one trial for each output
    model: Model

    @property
    def fault(self) -> Faults:
        return np.asarray(self.path.fault.max(axis=0))

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        return self.model.signal(rows, at)


@dataclass(frozen=True, eq=False)
class Fitter(Candidate):
    scaled: ScaledDesign
    seed: int

    def fit(self, rows: Ints | None = None) -> TermFits:
        scaled = self.scaled
        if rows is not None:
            own = scaled.design
            design = Design(self.train[rows], own.source_schema, own.settings, own.kinds)
            scaled = ScaledDesign(design, scaled.degree, scaled.settings, bool(scaled.collinear.any()))
        self.learner.check(scaled.gamma, scaled.whole.points, None)
        path = self._path(scaled.data)
        model: Model = Predictor(scaled, path)
        if isinstance(path, WeightPath):
            (model,) = _polynomials(scaled, path, scaled.scaling, [scaled.whole])
        return TermFits(scaled, path, self._with_offsets(model, scaled.design.source))

    def on_folds(self, folds: Folds) -> Iterator[Model]:
        design = self.scaled.design
        if not design.shares_blocks:
            yield from (self.fit(folds.training(part)).model for part in folds.held)
            return
        models = self._on_blocks(design.training_blocks(folds, len(self.scaled.terms)))
        for part, model in zip(folds.held, models, strict=True):
            has_offsets = len(design.source_schema.pooled)
            yield self._with_offsets(model, self.train[folds.training(part)]) if has_offsets else model

    def _with_offsets(self, model: Model, rows: Rows) -> Model:
        return with_offsets(
            model, rows, self.scaled.design.source_schema.pooled, self.learner.loss == "logistic"
        )

    def _on_blocks(self, blocks: Iterable[Block]) -> Iterator[Polynomial]:
        """Fit each block. Small ones share a call of the solver."""
        whole = self.scaled.whole
        numbers = max(len(whole.matrix), self.learner.fits) * len(self.scaled.terms) * whole.outputs
        for _, alike in groupby(blocks, key=lambda block: block.points):
            while batch := list(islice(alike, max(1, BLOCK // numbers))):
                data, scaling = self.scaled.batch(batch)
                path = self._path(data)
                assert isinstance(path, WeightPath)
                yield from _polynomials(self.scaled, path, scaling, batch)

    def _path(self, data: Data) -> Path:
        return self.learner.path(replace(data, seeds=np.full(len(data.z), self.seed % 2**32)))


def padded_weights(scaled: ScaledDesign, path: WeightPath) -> Floats:
    """Return the learner's weights, (trials, fits, terms), with 0 for an intercept that it lacks."""
    return np.pad(path.weights, ((0, 0), (0, 0), (1, 0))) if scaled.first else path.weights


def _polynomials(
    scaled: ScaledDesign, path: WeightPath, scaling: Scaling, blocks: list[Block]
) -> Iterator[Polynomial]:
    design, terms = scaled.design, scaled.terms
    batch = scaling.restore(padded_weights(scaled, path).reshape(len(blocks), -1, len(terms)))
    batch[(path.fault > Fault.SINGULAR).reshape(len(blocks), -1)] = np.nan
    for block, flat in zip(blocks, batch, strict=True):
        weights = np.ascontiguousarray(flat.reshape(block.outputs, -1, len(terms)).swapaxes(0, 1))
        slopes, linear = None, 1 + len(design.units.scale)
        if design.settings.products and terms.degree > 1:
            # The slopes of the curve's own least-squares line, which are those of the fit of degree 1.
            trend = coefficients(block.z[:, :linear], block.z[:, linear:])[1:]
            slopes = weights[..., 1:linear] + weights[..., linear:] @ trend.T
        yield Polynomial(
            design.source_schema, design.expansion, terms, design.units, block.statistics, weights, slopes
        )
