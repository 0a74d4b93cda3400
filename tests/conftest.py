"""Fixtures that every test folder shares."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# The thread count changes last digits, and threads only slow small batches down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The test runner already keeps every core busy, so a run starts workers only if a test gives `jobs`.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
# A shell ignores Ctrl-C for a job in the background, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def regcli(tmp_path):
    """Run the real command line in `tmp_path`; `env` adds variables, other keywords go to subprocess.run."""

    def run(*arguments, env=None, **options):
        command = [sys.executable, "-m", "regcli", *map(str, arguments)]
        defaults = {"cwd": tmp_path, "capture_output": True, "encoding": "utf-8", "timeout": 280}
        return subprocess.run(command, env=os.environ | (env or {}), **defaults | options)

    return run
