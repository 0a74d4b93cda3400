"""The group of commands, and how each kind of failure ends."""

import io
import sys

import click

from regcli import __version__
from regcli.cli.experiments import experiment_command, run_command
from regcli.cli.flags import respell
from regcli.cli.folders import folder_commands
from regcli.cli.help import ABOUT, Group
from regcli.config.declaration import EXPERIMENTS
from regcli.config.errors import InputError, RunError

FAILED, BAD_INPUT = 1, 2


def build() -> click.Group:
    settings = {
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": respell,
        "max_content_width": 110,
    }
    commands = [*map(experiment_command, EXPERIMENTS), run_command(), *folder_commands()]
    group = Group("regcli", commands=commands, help=ABOUT, context_settings=settings)
    return click.version_option(__version__, message="regcli %(version)s")(group)


def dispatch() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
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
    except click.Abort:
        raise KeyboardInterrupt from None


def _fail(message: str, status: int) -> int:
    click.echo(f"regcli: {message}", err=True)
    return status
