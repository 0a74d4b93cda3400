"""This machine's arithmetic: holding it steady, and naming what can change its last digits."""

import platform
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits  # type: ignore[import-untyped]

from regcli.parallel.tuning import keep_freed_memory


def usable_cores() -> int:
    """Count the cores that this process may use, within its affinity and a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def steady_arithmetic() -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread until the context ends, since thread counts change last digits."""
    keep_freed_memory()
    limits: AbstractContextManager[object] = threadpool_limits(limits=1)
    return limits


@cache
def arithmetic() -> str:
    """Name the system, BLAS, its kernel and the CPU's vector instructions."""
    built: Any = np.show_config(mode="dicts")
    blas = built["Build Dependencies"]["blas"]
    # SciPy may have loaded a BLAS of its own, so those in the process are asked only for their kernel.
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    parts = [
        [platform.system(), platform.machine(), *platform.libc_ver()],
        [blas["name"], blas.get("version", ""), *sorted(kernels)],
        built.get("SIMD Extensions", {}).get("found", []),
    ]
    return "; ".join(" ".join(filter(None, words)) for words in parts)
