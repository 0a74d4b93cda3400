"""regcli from Python: the command line's experiments and fits, kept in memory until they are saved."""

import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from regcli.config.entries import YAML_ENDINGS, Supplied
from regcli.config.errors import InputError
from regcli.config.settings import Config
from regcli.experiments.base import Report
from regcli.experiments.resolve import resolve
from regcli.parallel.interrupts import interruptible
from regcli.parallel.machine import steady_arithmetic
from regcli.parallel.progress import showing_progress
from regcli.parallel.schedule import Progress
from regcli.runs.execute import Options, compute, study_of
from regcli.runs.inputs import data_name, input_hashes, spooled
from regcli.runs.run import Run

__all__ = ["Run", "fit", "load", "run"]

Source = str | PathLike[str] | Mapping[str, object] | None


def run(
    experiment: str | None = None,
    /,
    config: Source = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    save_trials: bool = False,
    **settings: object,
) -> Run:
    """Run an experiment, as the command line does, and keep its results in memory.

    Parameters
    ----------
    experiment : str, optional
        The command, such as "heatmap". It may be left out if `config` names it.
    config : str, path or dict, optional
        A YAML file of settings, or the same as a dict.
    jobs : int, optional
        The most processes to use; by default one for each core. No number depends on it.
    scheduler : str, optional
        The address of a Dask scheduler that is to do the work.
    quiet : bool, default False
        Whether to hide the progress bar that a terminal gets.
    save_trials : bool, default False
        Whether to add the table "trials", with each trial's E_in and E_out.
    **settings
        Any settings, which override those of `config`. Write `lambda_` for `lambda`. A grid may be a
        number, a list, a range, an array or text such as "0:2:0.1". None leaves a setting unset.

    Returns
    -------
    Run
        The tables, the finding and the figures. Nothing is written until `Run.save` is called.

    Raises
    ------
    InputError
        If a setting is wrong. The message gives its name, its value and the remedy.
    RunError
        If the run cannot finish, as when a worker dies.

    Examples
    --------
    >>> import regcli
    >>> run = regcli.run("heatmap", n=[60, 120], qf=20, sigma2=0.5)
    >>> (run.tables["heatmap"]["overfit"] > 0).tolist()  # H10 loses to H2 only with few points
    [True, False]
    """
    if str(experiment).endswith(YAML_ENDINGS):
        raise InputError(f"experiment: this is a file; write regcli.run(config={str(experiment)!r})")
    options = Options.read(
        {"jobs": jobs, "scheduler": scheduler, "quiet": quiet, "save_trials": bool(save_trials)}
    )
    with spooled(resolve(experiment, config, settings)) as (resolved, copies):
        resolved.drawing.check()
        hashes, progress = input_hashes(resolved), Progress()
        report = compute(resolved, study_of(resolved, options), options, progress)
        data = {key: partial(bytes, copy.read_bytes()) for key, copy in copies.items()}
    _warn(report)
    return replace(Run.of(resolved, report, hashes, options.save_trials, progress.mixed), _data=data)


def fit(X: Any, y: Any = None, config: Source = None, **settings: object) -> Run:
    """Choose, fit and judge a model of your own data, as `regcli fit` does.

    Parameters
    ----------
    X : array, sparse matrix, data frame, dict of columns or path
        The inputs, with one row for each example. A path is read as the command line reads it.
    y : array or str, optional
        One value for each row, or the name of a column of `X`. By default it is the last column.
    config : str, path or dict, optional
        A YAML file of settings, or the same as a dict.
    **settings
        Any settings of `regcli fit`, which override those of `config`. `learner` may be an estimator
        with scikit-learn's interface, which is given the rows of `X` and `y` as they are, or a dict of
        estimators by the names that tables are to use. `test` and `validation` may be data like `X`
        that includes y, or pairs (X, y).

    Returns
    -------
    Run
        The verdict is in its `summary`, and the chosen model is its `model`.

    Raises
    ------
    InputError
        If a setting is wrong, or the data cannot be fitted. The message gives the cause.

    Examples
    --------
    >>> import regcli
    >>> x = list(range(30))
    >>> run = regcli.fit(x, [2 * each + each % 2 for each in x], degree=1)
    >>> run.model.predict([10]).round().tolist()
    [20.0]
    """
    from regcli.experiments.fit import prepare
    from regcli.tables.frames import sheet_like, sheet_text, sheet_with

    frames = [
        key for key in ("validation", "test") if not isinstance(settings.get(key), str | PathLike | None)
    ]
    if isinstance(X, str | PathLike):
        if frames:
            raise InputError(f"{frames[0]}: X is a file, so give a file here too, or give both as frames")
        return run("fit", config, **settings, file=X, **({} if y is None else {"y": y}))  # type: ignore[arg-type]
    sheet, target = sheet_with(X, y)
    given = settings | {key: data_name(key) for key in frames} | ({"y": target} if target else {})
    resolved = _of_sheet(resolve("fit", config, given), sheet.categorical)
    assert resolved.fit
    if any(isinstance(name, Supplied) for name in resolved.fit.learner):
        # The model is fitted from these objects when it is first used, and by then they may have changed.
        sheet = replace(sheet, given=deepcopy(sheet.given))
    further = {key: sheet_like(settings[key], sheet, key, resolved.fit.y) for key in frames}
    hashes = input_hashes(resolved, but=frames)
    resolved.drawing.check()
    with interruptible(), steady_arithmetic(), showing_progress(True):
        report = prepare(resolved, sheet, further).report([])
    _warn(report)
    data: dict[str, Callable[[], bytes]] = {
        key: partial(lambda rows: sheet_text(rows).encode(), rows)
        for key, rows in ({"file": sheet} | further).items()
    }
    return replace(
        Run.of(resolved, report, hashes, False, False), _data=data, _training=lambda: (resolved, sheet)
    )


def load(folder: str | PathLike[str]) -> Run:
    """Read back a run that the command line or `Run.save` wrote, in this version or an earlier one.

    Parameters
    ----------
    folder : str or path
        The run's folder. Nothing in it is executed.

    Returns
    -------
    Run

    Raises
    ------
    InputError
        If the folder holds no run, or if its results have been edited.

    Examples
    --------
    >>> import regcli
    >>> folder = regcli.run("heatmap", n=60, qf=20, sigma2=0.5).save("results/cell")
    >>> regcli.load(folder).tables["heatmap"]["n"].tolist()
    [60]
    """
    return Run.load(Path(folder).expanduser())


def _of_sheet(config: Config, categorical: tuple[str, ...]) -> Config:
    """A file has no dtypes, so the settings must name the categories for a saved run to repeat."""
    assert config.fit
    if config.fit.file:
        raise InputError("file: regcli.fit takes its data from X and y; leave this setting out")
    categories = tuple(dict.fromkeys((*config.fit.categories, *categorical)))
    return replace(config, fit=replace(config.fit, categories=categories))


def _warn(report: Report) -> None:
    for message in report.warnings:
        warnings.warn(message, stacklevel=3)
    if not report.precise:
        warnings.warn("max_se was not reached; raise trials, which is its cap", stacklevel=3)
