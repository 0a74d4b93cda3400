"""A real Dask scheduler and workers, on loopback."""

import json
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import regcli
from regcli.experiments.base import prepare
from regcli.experiments.resolve import resolve
from regcli.parallel.schedule import Progress, run_plans

distributed = pytest.importorskip("distributed")

SETTINGS = {"degree": "1,3", "n": "30", "qf": "4", "sigma2": "0.5", "trials": "256"}
PRIVATE = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def scheduler(start):
    return start("-m", "dask", "scheduler", *PRIVATE, "--port=0", "--scheduler-file=scheduler.json", **SILENT)


@pytest.fixture
def address(scheduler, wait_for):
    file = Path("scheduler.json")
    wait_for(lambda: file.exists() and file.read_text().endswith("}"))
    return json.loads(file.read_text())["address"]


@pytest.fixture
def workers(address, start):
    def add(count, **env):
        command = [
            "-m",
            "dask",
            "worker",
            address,
            *PRIVATE,
            "--no-nanny",
            "--nthreads=1",
            "--local-directory=.",
        ]
        with distributed.Client(address, set_as_default=False) as client:
            wanted = len(client.nthreads()) + count
            started = [start(*command, env=os.environ | env, **SILENT) for _ in range(count)]
            client.wait_for_workers(wanted, timeout=120)
        return started

    return add


def by_field(results):
    """NumPy takes NaN to equal NaN in a comparison of plain arrays, but not in one of records."""
    arrays = [array for result in results for array in result.values()]
    return [[array[name] for name in array.dtype.names] if array.dtype.names else array for array in arrays]


def test_a_cluster_gives_the_local_numbers_though_a_worker_dies_and_refuses_other_versions(address, workers):
    victim, _ = workers(2)
    (plan,) = prepare(resolve("heatmap", None, SETTINGS)).plans
    plans = [plan] * 80

    def kill(progress):
        if len(progress.results) == 2:
            victim.send_signal(signal.SIGKILL)

    progress = Progress()
    remote = run_plans(plans, scheduler=address, progress=progress, watchers=[kill])
    assert victim.wait() == -9
    np.testing.assert_equal(by_field(remote), by_field(run_plans(plans[:1], 1) * 80))
    assert not progress.mixed

    with pytest.raises(regcli.RunError, match=r"has scikit-learn [\d.]+ and not 0\.1;"):
        run_plans(plans, scheduler=address, libraries={"scikit-learn": "0.1"})

    Path("old/regcli").mkdir(parents=True)
    Path("old/regcli/__init__.py").write_text('__version__ = "0.0.1"')
    workers(1, PYTHONPATH=str(Path("old").absolute()))
    with pytest.raises(regcli.RunError, match=r"has regcli 0\.0\.1 .*; install the same versions"):
        regcli.run("heatmap", scheduler=address, **SETTINGS)


def test_a_lambda_runs_on_the_cluster_and_what_cannot_be_sent_runs_here(address, workers, capsys):
    workers(1)
    settings, lock = {"degree": "1,3", "n": 30, "sigma2": 0.5, "trials": 64}, threading.Lock()
    local = regcli.run("heatmap", target=lambda x: np.abs(x), jobs=1, **settings).tables
    for target, here in (lambda x: np.abs(x), False), (lambda x, _=lock: np.abs(x), True):
        remote = regcli.run("heatmap", target=target, scheduler=address, **settings).tables
        np.testing.assert_equal(remote, local)
        assert ("are run here" in capsys.readouterr().err) == here


def test_a_worker_with_another_python_is_named_before_it_is_sent_code(address, workers, monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(
        "import distributed.versions as versions\n"
        "real = versions.get_system_info\n"
        "versions.get_system_info = lambda: real() | {'python': '3.99.1.final.0'}\n"
    )
    workers(1, PYTHONPATH=str(Path("site").absolute()))
    for sender in "run", "submit":
        monkeypatch.delattr(distributed.Client, sender)
    with pytest.raises(regcli.RunError, match=r"the worker .* has Python 3\.99, but this is Python 3\."):
        regcli.run("heatmap", scheduler=address, **SETTINGS)


def test_a_scheduler_that_dies_gets_one_message(scheduler, address, workers, start, wait_for):
    workers(1)
    run = start("-m", "regcli", "heatmap", "--n=60", "--qf=5", "--trials=1e9", "--scheduler", address)
    wait_for(lambda: list(Path().glob("results/.*/checkpoint-*/tally.npz")))
    scheduler.kill()
    (message,) = run.communicate(timeout=120)[1].splitlines()
    assert (run.returncode, f"lost contact with {address}" in message) == (1, True)


def test_a_scheduler_that_does_not_answer_gets_a_message(monkeypatch):
    monkeypatch.setattr("regcli.parallel.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(regcli.RunError, match=f"no Dask scheduler answered at {address}"):
            regcli.run("heatmap", scheduler=address, **SETTINGS)
