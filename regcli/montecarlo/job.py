"""A block of cells that share their designs: its problem, its models, and the shortcuts that both allow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regcli.bases.base import Basis
from regcli.config.errors import InputError
from regcli.config.settings import Panel
from regcli.learners.base import Data, Learner, LinearSmoother, Path, TailTheory, WeightPath
from regcli.learners.processing import Transformed
from regcli.learners.registry import STRENGTHS, gamma, make_learner
from regcli.montecarlo.posterior import posterior_cost
from regcli.problems.base import Fits
from regcli.problems.registry import make_problem
from regcli.selection.registry import check_points, selectors_of
from regcli.tables.table import Floats, Ints, Table


class Model:
    """A learner on a basis. `name` is the learner's entry in the settings."""

    def __init__(self, learner: Learner, basis: Basis, name: str = "") -> None:
        self.learner, self.basis, self.name = learner, basis, name
        self.size, self.fits = basis.size, learner.fits
        orders = basis.orders[basis.orders > 0] if learner.takes_inputs else basis.orders
        self.gamma = gamma(basis.settings, orders)
        # Whether the weights of the terms are linear in y.
        self.smoother = isinstance(learner, LinearSmoother) and not learner.takes_inputs
        # Whether it is one fit without a penalty, to all of the problem's functions up to its size.
        unpenalised = learner.is_ridge and learner.grid["lambda"].tolist() == [0]
        self.least_squares = unpenalised and basis.nested and 0 in basis.terms
        self._shared: tuple[Floats, Floats] | None = None

    def features(self, x: Floats) -> Floats:
        return self.basis.inputs(x) if self.learner.takes_inputs else self.basis.features(x)

    def _test_features(self, x: Floats) -> Floats:
        """Keep the features of points that all trials share, since every scenario is scored at them."""
        if len(x) > 1:
            return self.features(x)
        if self._shared is None or self._shared[0] is not x:
            self._shared = x, self.features(x)
        return self._shared[1]

    def data(self, z: Floats, y: Floats, points: int, seeds: Ints | None = None) -> Data:
        return Data(z, y, self.gamma, points, self.basis.row_bound, seeds)

    def scorable(self, path: Path) -> Fits:
        """Return fits as a task scores them."""
        fits = Fits(lambda x: path.predict(self._test_features(x)))
        if isinstance(path, WeightPath) and not self.learner.takes_inputs:
            return Fits(fits.predict, path.weights, self.basis)
        return fits

    def tail_theory(self, n: int) -> TailTheory | None:
        return self.learner.tail_theory(self.gamma, n, self.basis.row_bound)

    def inner_theory(self, n: int) -> TailTheory | None:
        """Return the theory of the learner as it is before any scaling or screening."""
        inner = self.learner.inner if isinstance(self.learner, Transformed) else self.learner
        return inner.tail_theory(self.gamma, n, self.basis.row_bound)

    def resembles_ridge(self, n: int) -> bool:
        """Say whether ridge, with the same scaling, errs on the same designs."""
        return self.inner_theory(n) is not None and not self.learner.settings.screen


def models_of(panel: Panel) -> tuple[Model, ...]:
    """Return the models that a panel names, or raise InputError if they, its problem or selectors clash."""
    problem = make_problem(panel, panel.target_sizes)
    problem.check()
    models, n = [], min(panel.n)
    for settings in panel.contenders or (panel,):
        for name in settings.learner:
            learner = make_learner(name, settings, settings.loss or panel.loss or "squared")
            sizes = (
                (1,) if learner.takes_inputs and not panel.many_inputs else settings.values(panel.model_key)
            )
            for basis in (problem.basis(settings, int(size)) for size in sizes):
                if not len(basis.terms):
                    raise InputError(
                        "degree 0 with intercept none has no terms; raise the degree or keep the intercept"
                    )
                models.append(Model(learner, basis, name))
                learner.check(models[-1].gamma, n, basis.row_bound)
    check_points(selectors_of(panel), n)
    return tuple(models)


def fits_table(panel: Panel, models: tuple[Model, ...]) -> Table:
    """Name every fit, one a row. A strength that a learner lacks is NaN."""
    counts = [model.fits for model in models]
    table: Table = {
        "learner": np.repeat([model.learner.name for model in models], counts),
        panel.model_key: np.repeat([model.size for model in models], counts),
    }
    used = dict.fromkeys(["lambda", *(key for model in models for key in model.learner.grid)])
    for key in (key for key in STRENGTHS | used if key in used):
        table[key] = np.concatenate([m.learner.grid.get(key, np.full(m.fits, np.nan)) for m in models])
    return table


@dataclass
class Job:
    """Its arrays are (sizes, fits, scenarios), where a scenario is a target size and a noise level."""

    panel: Panel  # for everything but N, the target size and σ²
    models: tuple[Model, ...]
    sizes: Ints
    target_sizes: Ints  # (scenarios,)
    sigma2: Floats  # (scenarios,)
    measures: frozenset[str]
    seed: int

    def __post_init__(self) -> None:
        self.scenarios, self.regression = len(self.sigma2), self.panel.task == "regression"
        self.selectors = selectors_of(self.panel)
        self.candidates = sum(model.fits for model in self.models)
        self.fits = len(self.selectors) or self.candidates
        self.cells = len(self.sizes) * self.fits * self.scenarios
        self.model_size = max(model.size for model in self.models)
        self.all_smoothers = all(isinstance(model.learner, LinearSmoother) for model in self.models)
        # Bias needs two independent data sets for one target, so neighbouring trials pair up.
        self.paired = "bias" in self.measures
        # `columns` is each scenario's place among the problem's target sizes.
        sizes, self.columns = np.unique(self.target_sizes, return_inverse=True)
        self.problem = make_problem(self.panel, tuple(sizes.tolist()))

    @cached_property
    def refits(self) -> int:
        """How often each model is fitted to a data set: once, and again for each part that is held out."""
        splits = {selector.split for selector in self.selectors if selector.split}
        # Ridge leaves one out in closed form, which is no more work than a dozen folds.
        most = 12 if self.all_smoothers else np.inf
        return 1 + sum(int(min(len(split.parts(int(self.sizes[-1]))), most)) for split in splits)

    @cached_property
    def scenario_cost(self) -> float:
        """A guess at the microseconds that each scenario adds to a trial."""
        n, cost = int(self.sizes[-1]), 0.0
        for model in self.models:
            terms = model.size + 1
            if self.exact(model):
                cost += model.fits * 0.01
            elif self.linear(model):
                cost += model.fits * (0.01 + terms / 500)
            else:
                cost += model.fits * terms * n / 3000 + model.learner.cost(n, terms)
            if not self.regression:
                cost += model.fits * 4
        share = 0.2 if all(model.learner.is_ridge for model in self.models) else 1  # refits in closed form
        return cost * len(self.sizes) * (1 + share * (self.refits - 1))

    # Each shortcut is allowed here, and only where the problem and the learner both declare it.

    def linear(self, model: Model) -> bool:
        """Say whether this model's E_out is a quadratic form in the target and the noise."""
        return model.smoother and self.problem.known_covariance and self.regression and not self.selectors

    def exact(self, model: Model) -> bool:
        """Say whether this model's means are averaged exactly over targets and noise."""
        return self.linear(model) and self.panel.method == "auto"

    @cached_property
    def all_exact(self) -> bool:
        return all(map(self.exact, self.models))

    def nested(self, model: Model) -> bool:
        """Say whether this model is fitted in each design's own orthogonal polynomials."""
        return model.least_squares and model.basis.polynomial and model.size < self.sizes[0]

    @cached_property
    def importance(self) -> bool:
        """Whether designs may be importance sampled. The pilot needs polynomials that are fitted linearly."""
        n = int(self.sizes[0])
        known = all(m.basis.polynomial and (m.smoother or m.resembles_ridge(n)) for m in self.models)
        return known and self.problem.uniform_inputs and self.panel.method == "auto"

    @cached_property
    def controls_draws(self) -> bool:
        """Whether the sizes of the drawn targets and noise serve as control variates."""
        return self.problem.known_covariance and self.panel.method == "auto" and not self.all_exact

    def ridge_controls(self, model: Model) -> bool:
        """Say whether a ridge fit, whose mean is known exactly, is a control variate for this model."""
        n = int(self.sizes[0])
        theory = model.tail_theory(n)
        like_ridge = theory is not None and theory.most_terms is None and len(model.gamma) < n
        return like_ridge and self.controls_draws and self.regression and not self.exact(model)

    @cached_property
    def averages_posterior(self) -> bool:
        """Whether E_out is averaged over the target's posterior.

        That divides the variance by up to about six, so it is done unless it would triple the time.
        """
        problem = self.problem
        allowed = problem.gaussian_targets and problem.known_covariance and self.panel.method == "auto"
        cost = posterior_cost(int(self.sizes[-1]), problem.last + 1) * len(self.sizes)
        return allowed and not self.all_exact and "e_out" in self.measures and cost < 2 * self.scenario_cost
