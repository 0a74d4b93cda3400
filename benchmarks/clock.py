"""Time and memory of whole processes, their workers included."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass

# A process inherits its parent's peak memory, so a bare interpreter starts the one that is measured.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
wall = time.perf_counter() - start
print(json.dumps([os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, wall, megabytes]))
"""
REGCLI = [sys.executable, "-m", "regcli"]


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float  # of the largest process


def cost_of(command, status=0, repeats=3):
    """Return the least of each cost over a few runs, each in an empty folder; slow commands run once."""
    costs = []
    while len(costs) < repeats and sum(wall for _, wall, _ in costs) < 4:
        with tempfile.TemporaryDirectory() as folder:
            launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
            done = subprocess.run(launch, cwd=folder, capture_output=True, text=True, check=True)
        found, *cost = json.loads(done.stdout)
        if found != status:
            raise RuntimeError(f"{command} exited with {found}: {done.stderr}")
        costs.append(cost)
    return Cost(*map(min, zip(*costs, strict=True)))
