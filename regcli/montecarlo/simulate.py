"""The literal experiment: draw targets and noise, fit, and score every trial."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice

import numpy as np

from regcli.learners.base import BLOCK, Data, Learner, LinearModel, LinearSmoother, Path, WeightPath
from regcli.learners.solvers.algebra import count_true
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.linear import LinearFits
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.posterior import Posterior
from regcli.problems.base import Fits, TestPoints
from regcli.problems.draws import NOISES, Draws, Stream
from regcli.problems.tasks import Classification, Errors, Regression, Task, make_task
from regcli.tables.table import Arrays, Floats, Ints

OF_WEIGHTS = frozenset({"e_aug", "d_eff", "nonzero", "lambda"})


@dataclass(frozen=True)
class DataSets:
    """One data set for each trial and scenario; a smaller N takes the first points."""

    job: Job
    x: Floats  # (trials, points, …)
    targets: Floats  # (trials, functions, target sizes)
    noise: Floats  # (trials, points)
    flips: Floats  # (trials, points or 1): −1 where a label is flipped
    seeds: Ints
    test_points: Callable[[], TestPoints]

    @classmethod
    def draw(cls, job: Job, draws: Draws, x: Floats | None = None) -> "DataSets":
        """Draw these trials, on the designs x if they are given."""
        problem, panel, n = job.problem, job.panel, int(job.sizes[-1])
        if x is None:
            x = problem.inputs(draws, n)
        noise = draws.take(Stream.NOISE, n, NOISES[panel.noise].draw)
        flips = np.ones((draws.count, 1))
        if panel.flip:
            flips = np.where(draws.take(Stream.FLIPS, n) < panel.flip, -1.0, 1.0)
        (first_seed,) = np.random.SeedSequence(job.seed, spawn_key=(Stream.LEARNER,)).generate_state(1)
        seeds = (int(first_seed) + draws.start + np.arange(draws.count)) % 2**32
        test_points = cache(partial(problem.test_points, draws))
        return cls(job, x, problem.targets(draws), noise, flips, seeds, test_points)

    @cached_property
    def with_twins(self) -> "DataSets":
        """These and then twins: each even trial's target and test points, with the next trial's data."""
        every = np.arange(len(self.x))
        even, odd = np.append(every, every[0::2]), np.append(every, every[1::2])
        own_points = self.test_points  # a closure over `self` would be a cycle, which keeps the batch alive

        @cache
        def test_points() -> TestPoints:
            x, shares = own_points()
            return TestPoints(x[even] if len(x) > 1 else x, shares)

        drawn = self.noise[odd], self.flips[odd], self.seeds[odd]
        return DataSets(self.job, self.x[odd], self.targets[even], *drawn, test_points)

    @cached_property
    def linear(self) -> LinearFits:
        return LinearFits(Columns(self.job, self.x, self.targets, self.noise))

    @cached_property
    def noiseless(self) -> Floats:
        """The targets at the inputs: (trials, target sizes, points)."""
        columns = self.linear.columns
        return np.dstack([columns.values(points).mT for points in columns.slabs(self.x.shape[1])])[:, :-1]

    def scenarios(self) -> Iterator[tuple[Task, Floats]]:
        """Yield each scenario's task and its y."""
        job = self.job
        for column, sigma2 in zip(job.columns, job.sigma2, strict=True):
            task = make_task(job.problem, self.targets[..., column], sigma2, self.test_points)
            yield task, task.observe(self.noiseless[:, column], self.noise, self.flips)


def _interleaved(arrays: Sequence[Floats]) -> Floats:
    """Turn an array (trials, …) for each scenario into one that runs over each trial's scenarios in turn."""
    return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])


class Scenarios:
    """The tasks of scenarios that are scored together. Fits at several sizes share the work on them."""

    def __init__(self, *tasks: Task) -> None:
        self.tasks = tasks

    @cached_property
    def as_one(self) -> Regression:
        return self.with_targets([task.target for task in self.tasks])

    def with_targets(self, targets: Sequence[Floats]) -> Regression:
        """Return one task whose trials run over each trial's scenarios in turn."""
        return Regression(self.tasks[0].problem, _interleaved(targets), 0.0, self.tasks[0].test_points)


class Scored:
    """One model's fits to a batch of designs, in one scenario or, for regression, in several at once.

    The first axis of `data.y`, of the path and of every result then runs over each trial's scenarios in turn.
    """

    def __init__(self, model: Model, scenarios: Scenarios, data: Data, path: Path) -> None:
        self.model, self.scenarios, self.data, self.path = model, scenarios, data, path
        self.tasks, self.task = scenarios.tasks, scenarios.tasks[0]

    @cached_property
    def errors(self) -> Errors:
        """The fits less their targets."""
        return self.scenarios.as_one.errors(self._at_test_points)

    @property
    def e_out(self) -> Floats:
        """The squared error of each fit in regression."""
        return self._sigma2 + self.errors.product(self.errors)

    def measures(self, wanted: frozenset[str]) -> Arrays:
        """Return `fault`, E_out and the wanted measures, as (trials, fits); NaN where one does not apply."""
        if isinstance(self.task, Classification):
            measures = self._of_classes(self.task, wanted)
        else:
            measures = {"e_out": self.e_out}
        if wanted & {"e_in", "e_aug"}:
            measures["e_in"] = self.task.e_in(self._fitted, self.data.y)
        for name in wanted & OF_WEIGHTS:
            measures[name] = self._of_weights(name, measures)
        return measures | {"fault": self.path.fault}

    def expected_e_out(self, posteriors: Sequence[Posterior]) -> Floats:
        """Return the mean of E_out given the data, from each scenario's posterior."""
        means, spreads = zip(*posteriors, strict=True)
        errors = self.scenarios.with_targets(means).errors(self._at_test_points)
        return self._sigma2 + errors.product(errors) + _interleaved(spreads)[:, None]

    @cached_property
    def _at_test_points(self) -> Fits:
        """Predicting can be slow, and regression asks only at the test points, so it is done once."""
        fits, test_points = self.model.scorable(self.path), self.task.test_points
        predictions = cache(lambda: fits.predict(test_points().x))
        return fits._replace(predict=lambda _: predictions())

    @property
    def _sigma2(self) -> Floats:
        return np.tile([task.sigma2 for task in self.tasks], len(self.data.z))[:, None]

    @cached_property
    def _fitted(self) -> Floats:
        return self.path.predict(self.data.z)

    def _of_classes(self, task: Classification, wanted: frozenset[str]) -> Arrays:
        fits = self.model.scorable(self.path)
        agreement = task.agreement(fits)
        measures = {"e_out": task.error_rate(agreement)}
        if "balanced_error" in wanted:
            measures["balanced_error"] = task.balanced_error(agreement)
        if "log_loss" in wanted:
            logistic = self.model.learner.loss == "logistic"
            measures["log_loss"] = task.log_loss(fits) if logistic else np.full(self.path.fault.shape, np.nan)
        return measures

    def _of_weights(self, name: str, measures: Arrays) -> Floats:
        learner, path, data = self.model.learner, self.path, self.data
        if not (isinstance(learner, LinearModel) and isinstance(path, WeightPath)):
            return np.full(path.fault.shape, np.nan)
        if name == "d_eff":
            return learner.effective_parameters(data, path)
        if name == "nonzero":
            return count_true(path.weights != 0)
        if name == "lambda":
            return path.lam
        if learner.loss == "logistic":
            loss = 2 * np.logaddexp(0.0, -self._fitted * data.y[:, None]).sum(axis=2)
        elif isinstance(self.task, Classification):
            loss = np.square(self._fitted - data.y[:, None]).sum(axis=2)
        else:
            loss = measures["e_in"] * data.points
        augmented: Floats = (loss + path.lam * learner.omega(path.weights, data.gamma)) / data.points
        return augmented


def scored_fits(model: Model, sets: DataSets, together: bool = False) -> Iterator[list[Scored]]:
    """Yield each scenario's fits at every size. With `together`, one `Scored` may hold several scenarios."""
    job, learner, z = sets.job, model.learner, model.features(sets.x)
    designs = [model.data(z[:, :n], z[:, :n, 0], n, sets.seeds) for n in job.sizes.tolist()]
    if isinstance(learner, LinearSmoother) or not isinstance(learner, LinearModel):
        solvers = [_solver(learner, design) for design in designs]
        for task, y in sets.scenarios():
            batches = [replace(design, y=y[:, : design.points]) for design in designs]
            yield [
                Scored(model, Scenarios(task), data, solve(data))
                for solve, data in zip(solvers, batches, strict=True)
            ]
        return
    # Scenarios can be scored together if that needs only the weights and the targets.
    integrated = job.regression and job.problem.known_covariance and not learner.takes_inputs
    together = together and integrated and not job.measures & {"e_in", *OF_WEIGHTS}
    # They share the work on a design, as many at a time as fit in memory beside their scores.
    (trials, n, terms), scenarios = z.shape, sets.scenarios()
    most = 1 + (8 * BLOCK if together else BLOCK) // (trials * (n + terms * (terms + model.fits)))
    while some := list(islice(scenarios, most)):
        tasks, ys = [task for task, _ in some], np.stack([y for _, y in some], axis=1)
        some.clear()
        paths = [learner.paths(design, ys[..., : design.points]) for design in designs]
        for own in [slice(None)] if together else [slice(at, None, len(tasks)) for at in range(len(tasks))]:
            y = ys.reshape(-1, n)[own]
            # A task holds large arrays once it has scored, so each is let go in turn.
            scoring = Scenarios(*tasks) if together else Scenarios(tasks.pop(0))
            yield [
                Scored(
                    model,
                    scoring,
                    replace(design, y=y[:, : design.points]),
                    WeightPath(path.weights[own], path.lam[own], path.fault[own]),
                )
                for design, path in zip(designs, paths, strict=True)
            ]


def _solver(learner: Learner, design: Data) -> Callable[[Data], Path]:
    """Return what fits any y on this design. A linear smoother factorises it only once."""
    if not isinstance(learner, LinearSmoother):
        return learner.path
    smoother = learner.smoother(design)
    return lambda data: smoother.path(data.y, learner.grid.get("lambda", 0.0))
