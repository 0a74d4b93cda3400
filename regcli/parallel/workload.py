"""How much work a run is, as counted from its settings."""

from typing import NamedTuple


class Workload(NamedTuple):
    """What `--dry-run` reports. The time and the memory are rough, and nothing else depends on them."""

    fits: int = 0
    seconds: float = 0.0  # of CPU time
    memory: float = 0.0  # bytes that one process needs, beyond the interpreter and its libraries
