"""The process: how it starts and ends."""

import io
import os
import sys

from regcli.parallel.tuning import skip_last_collection, tune_command

INTERRUPTED = 130


def main() -> None:
    if sys.stdout is None:
        sys.exit(f"regcli: standard output is closed; to discard it, redirect it to {os.devnull}")
    tune_command()
    _write_utf8()
    try:
        from regcli.cli.commands import dispatch  # Imported here, so that an early Ctrl-C is caught too.

        status = dispatch()
    except KeyboardInterrupt:
        print("regcli: interrupted; run the same command to carry on", file=sys.stderr)
        status = INTERRUPTED
    skip_last_collection()
    sys.exit(status)


def _write_utf8() -> None:
    """What goes to a file or a pipe is UTF-8, whatever the console uses, and paths keep their own bytes."""
    for stream, errors in (sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            if stream.isatty():
                stream.reconfigure(errors="backslashreplace")
            else:
                stream.reconfigure(encoding="utf-8", errors=errors, newline="")


if __name__ == "__main__":
    # `python -m` has put the working folder first on the path, which the installed command does not do.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
