"""Long runs, stopped in every way, as real processes."""

import os
import resource
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from regcli.experiments.resolve import resolve
from regcli.parallel.interrupts import interruptible
from regcli.parallel.schedule import Progress
from regcli.runs.checkpoint import Checkpoint
from regcli.runs.execute import Options, execute

SETTINGS = {"n": "60:130:10", "qf": "20", "sigma2": "0.5", "trials": "8192"}
FLAGS = [f"--{key}={value}" for key, value in SETTINGS.items()]
# The command line, but it starts its workers at once, and pauses after its first checkpoint until the
# file "go" exists. It gives up waiting by itself, so that it cannot outlive a test run that is killed.
PAUSING = """
import os, time
import regcli.__main__, regcli.parallel.workers as workers, regcli.runs.checkpoint as checkpoint

workers.START_AFTER_SECONDS = checkpoint._SECONDS_APART = 0
save, send, results = checkpoint.Checkpoint.__call__, workers.LocalPool._send, []

def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)

def send_and_pause(pool, task):
    if results:
        wait_until(lambda: os.path.exists("go") or pool._closing.is_set())
    results.append(send(pool, task))
    return results[-1]

def save_and_pause(self, progress):
    save(self, progress)
    wait_until(lambda: results)
    open("paused", "w").close()
    wait_until(lambda: os.path.exists("go"))

workers.LocalPool._send, checkpoint.Checkpoint.__call__ = send_and_pause, save_and_pause
regcli.__main__.main()
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def whole(tmp_path_factory, contents):
    out = tmp_path_factory.mktemp("whole")
    return contents(execute(resolve("heatmap", None, SETTINGS), Options(out, jobs=1)).folder)


@pytest.fixture
def midway(start, wait_for):
    """A run that has saved a checkpoint and has a worker, and that goes no further for now."""
    process = start("-c", PAUSING, "heatmap", *FLAGS, "--jobs=2")
    wait_for(Path("paused").exists)
    process.children = psutil.Process(process.pid).children()
    (process.worker,) = [child for child in process.children if "--process-name" in child.cmdline()]
    return process


@pytest.mark.parametrize(("how", "status"), [("ctrl-c", 130), ("kill", -9), ("dead worker", 1)])
def test_the_same_command_resumes_and_ends_with_the_same_bytes(
    midway, regcli, whole, contents, wait_for, how, status
):
    if how == "ctrl-c":
        os.killpg(midway.pid, signal.SIGINT)
    elif how == "kill":
        midway.kill()
    else:
        midway.worker.kill()
        Path("go").touch()
    _, errors = midway.communicate(timeout=120)
    assert midway.returncode == status
    assert "Traceback" not in errors
    wait_for(lambda: all(map(has_ended, midway.children)))
    assert not Path("results/heatmap").exists()

    again = regcli("heatmap", *FLAGS)
    assert "Resuming" in again.stderr
    assert contents(Path("results/heatmap")) == whole
    assert [path.name for path in Path("results").iterdir()] == ["heatmap"]


def test_a_folder_in_use_is_refused_and_other_settings_never_resume(midway, regcli, capsys):
    second = regcli("heatmap", *FLAGS)
    assert (second.returncode, "in use by another run" in second.stderr) == (2, True)
    os.killpg(midway.pid, signal.SIGINT)
    midway.wait(120)
    execute(resolve("heatmap", None, SETTINGS | {"trials": "128"}), Options(jobs=1))
    assert "Resuming" not in capsys.readouterr().err
    # The interrupted run has lost its folder, but not its work.
    execute(resolve("heatmap", None, SETTINGS), Options(jobs=1))
    assert "Resuming" in capsys.readouterr().err


@pytest.mark.parametrize("caught", [KeyboardInterrupt, BaseException])
def test_ctrl_c_is_not_lost_in_a_library_that_catches_it(caught):
    with pytest.raises(KeyboardInterrupt), interruptible(), suppress(caught):
        signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_inside_a_neural_network_ends_the_run_and_saves_nothing(start):
    network = [
        "--learner=sklearn.neural_network.MLPRegressor",
        "--param=alpha=0.1,1",
        "--param=max_iter=9999",
    ]
    flags = ["--qf=3", "--sigma2=0.1", "--param=n_iter_no_change=9999", "--param=verbose=true", "--jobs=1"]
    process = start("-m", "regcli", "lambda-sweep", *network, *flags, "--trials=2")
    assert process.stdout.readline().startswith("Iteration 1,")
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, errors.strip()) == (
        130,
        "regcli: interrupted; run the same command to carry on",
    )
    assert not list(Path().rglob("*.*"))


def test_a_full_disk_gets_one_message_and_spares_the_earlier_run(save, regcli, contents):
    save(out=Path("runs/a"))
    before = contents(Path("runs"))
    done = regcli(
        *("heatmap", "--n=60", "--trials=64", "--out=runs/a", "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert done.returncode == 1
    assert "could not be saved (File too large)" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(Path("runs/a")) == {name.removeprefix("a/"): data for name, data in before.items()}


def test_what_is_damaged_in_a_checkpoint_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr("regcli.runs.checkpoint._SECONDS_APART", 0)
    monkeypatch.setattr("regcli.runs.checkpoint._WORK_PER_SAVE", 0)
    checkpoint, results = Checkpoint(tmp_path, "a"), [{"a/b": np.arange(3)}, {"c": np.ones(2)}]
    checkpoint(Progress(results[:1]))
    checkpoint(Progress(results, 5, {"sum:trials": np.array(7)}, True, Counter(slow=2)))
    restored = Checkpoint(tmp_path, "a").restore()
    np.testing.assert_equal(vars(restored), vars(Progress(results, 5, {"sum:trials": 7}, True, {"slow": 2})))
    assert Checkpoint(tmp_path, "b").restore() == Progress()

    (second,) = tmp_path.glob("*/results-1.npz")
    second.write_bytes(second.read_bytes()[:-9])
    restored = Checkpoint(tmp_path, "a").restore()
    assert (len(restored.results), restored.merged, restored.tally) == (1, 0, {})
