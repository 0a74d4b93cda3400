"""All the ways in which regcli adjusts the processes that it runs in, each with its reason.

Each gain is the extra CPU time that `regcli heatmap` takes without that adjustment (a median
of seven runs).
"""

import gc
import os
from functools import cache

# Libraries read these when they are loaded, and child processes inherit them.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Without this, a new Python process imports from the working folder, which may be someone else's.
SAFE_IMPORTS = {"PYTHONSAFEPATH": "1"}


def tune_command() -> None:
    """Adjust a process that runs one command and ends. A user's own program is left as it is."""
    os.environ.update(SAFE_IMPORTS)
    # All arithmetic runs on one thread, so that it is repeatable, and a pool of threads would only idle.
    # The gain is 4 % on two cores.
    os.environ.update(ONE_THREAD | dict(os.environ))
    # Imports make many objects and no garbage. The gain is 11 %.
    gc.set_threshold(200_000)


def skip_last_collection() -> None:
    """Spare a command that is about to end the search for garbage among all that it has imported.

    The gain is 27 %.
    """
    gc.freeze()


@cache  # once is enough for a process
def keep_freed_memory() -> None:
    """Have glibc reuse the memory of large arrays, instead of asking the system for each one anew.

    It maps each block above a threshold, and raises that threshold, up to 32 MB, to the size of any such
    block that is freed. See "dynamic mmap threshold" in mallopt(3). The gain is 9 %.
    """
    bytes(31 << 20)
