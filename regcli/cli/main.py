"""The process: start-up, the group of commands, and how each kind of failure ends."""

import gc
import io
import os
import sys

import click

from regcli import __version__
from regcli.cli.experiments import experiment_command, run_command
from regcli.cli.flags import respell
from regcli.cli.folders import folder_commands
from regcli.cli.help import ABOUT, Group
from regcli.config.declaration import EXPERIMENTS
from regcli.config.errors import InputError, RunError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def build() -> click.Group:
    settings = {
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": respell,
        "max_content_width": 110,
    }
    commands = [*map(experiment_command, EXPERIMENTS), run_command(), *folder_commands()]
    group = Group("regcli", commands=commands, help=ABOUT, context_settings=settings)
    return click.version_option(__version__, message="regcli %(version)s")(group)


def main() -> None:
    _tune_process()
    status = _outcome()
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


def _outcome() -> int:
    try:
        return int(build().main(prog_name="regcli", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_INPUT
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "regcli"
        return _fail(f"{error.format_message()} See {command} --help.", BAD_INPUT)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except RunError as error:
        return _fail(str(error), FAILED)
    except MemoryError:
        return _fail("out of memory; use coarser grids or fewer --jobs", FAILED)
    except OSError as error:
        # Output that could not be written would otherwise fail once more at exit.
        sys.stdout = io.StringIO()
        return _fail(f"{error.filename}: " * bool(error.filename) + (error.strerror or str(error)), FAILED)
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted; run the same command to carry on", INTERRUPTED)


def _fail(message: str, status: int) -> int:
    click.echo(f"regcli: {message}", err=True)
    return status
