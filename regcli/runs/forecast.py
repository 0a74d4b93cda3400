"""What `--dry-run` says of a run: a count of its fits, with a rough time and memory."""

from regcli.config.experiments import EXPERIMENTS
from regcli.config.settings import Config
from regcli.experiments.checks import count_cells
from regcli.parallel.machine import usable_cores
from regcli.parallel.workers import START_AFTER_SECONDS
from regcli.runs.execute import Options, study_of
from regcli.runs.inputs import spooled

# These were measured with `benchmarks/speed.py`, which also holds the forecasts to real runs.
_START_SECONDS, _START_BYTES = 1.2, 100e6  # for starting and drawing
_WORKER_BYTES = 50e6
_ROW_SECONDS, _ROW_BYTES = 3e-6, 250  # for one row of a table, from its estimate to its CSV and figure


def forecast(config: Config, options: Options) -> str:
    """Check and plan a run, and describe its size in a sentence or two. Nothing is fitted."""
    with spooled(config) as (config, _):
        study = study_of(config, options)
    plans = study.plans
    rows = sum(count_cells(EXPERIMENTS[config.experiment], panel) for panel in config.panels)
    fits = study.workload.fits + sum(plan.workload.fits for plan in plans)
    shared_seconds = sum(plan.workload.seconds for plan in plans)
    processes = 1
    if shared_seconds > START_AFTER_SECONDS:
        processes = min(options.jobs or usable_cores(), sum(plan.chunks for plan in plans))

    seconds = _START_SECONDS + study.workload.seconds + rows * _ROW_SECONDS
    seconds += shared_seconds / min(processes, usable_cores())
    memory = _START_BYTES + study.workload.memory + rows * _ROW_BYTES + (processes - 1) * _WORKER_BYTES
    memory += processes * max((plan.workload.memory for plan in plans), default=0)
    memory += sum(plan.footprint for plan in plans)

    sentence = f"This run makes {fits:,} fits" if fits else "This run fits one data set"
    sentence += f", and needs roughly {_duration(seconds)} and {_space(memory)} of memory."
    if config.max_se is not None:
        sentence += " It goes on for longer if it has not reached its precision by then."
    return sentence


def _duration(seconds: float) -> str:
    """Use the largest unit of which there are two, and one significant digit, as the figure is rough."""
    for size, unit in (86400, "days"), (3600, "hours"), (60, "minutes"), (1, "seconds"):
        if seconds >= 2 * size:
            return f"{float(f'{seconds / size:.1g}'):,.0f} {unit}"
    return "a second or two"


def _space(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{round(size / 1e6, -1):.0f} MB"
