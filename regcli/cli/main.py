"""The process: how it starts and ends."""

import gc
import io
import os
import sys

INTERRUPTED = 130


def main() -> None:
    _tune_process()
    try:
        from regcli.cli.group import dispatch  # here, so that an early Ctrl-C is caught too

        status = dispatch()
    except KeyboardInterrupt:
        print("regcli: interrupted; run the same command to carry on", file=sys.stderr)
        status = INTERRUPTED
    # Spares the interpreter a last sweep over everything that matplotlib has loaded.
    gc.freeze()
    sys.exit(status)


def _tune_process() -> None:
    # Workers use one BLAS thread each, so starting a pool of them would be wasted.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
