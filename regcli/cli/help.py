"""What each command says about itself, and how its help is laid out."""

from collections.abc import Callable
from typing import Any

import click

from regcli.cli.flags import SettingFlag
from regcli.config.entries import YAML_ENDINGS
from regcli.config.errors import InputError, find, quote, suggest
from regcli.config.experiments import EXPERIMENTS, Description
from regcli.config.layers import experiments_taking, settings_taken_by, why_refused

ABOUT = """Experiments on overfitting and regularisation.

Each experiment prints its finding, and saves its tables and figures in a folder under results/. E_in is the
error on the training points, and E_out is the error on new ones.

Start with `regcli heatmap`, or with `regcli fit data.csv`. Every command has its own --help."""

_GRIDS = (
    "A GRID is one number, a list such as 2,10, a range such as 1:10 or 0:1:0.1, "
    "or a logarithmic range such as log:0.01:100:41 (41 values)."
)
_PANELS = "A default such as 2 | 10 has one value for each of two panels. Setting that flag gives one panel."
_HEADINGS = ("The data", "Reading the file", "The learner", "Choosing and testing", "Figures", "The run")

_OTHER_COMMANDS = (
    Description(
        name="run",
        summary="Run one or more config files. A flag overrides the setting in all of them.",
        usual_flags="seed trials format style dry_run",
        examples=("configs/heatmap.yaml configs/select.yaml --seed 1",),
    ),
    Description(
        name="predict",
        summary="Apply a saved fit to a file, and print its rows with their predictions as CSV.",
        examples=("results/data new.csv > out.csv",),
    ),
    Description(
        name="plot",
        summary="Redraw a run's figures from its tables.",
        examples=("results/heatmap --limit 0.5 --format svg,pdf",),
    ),
    Description(
        name="verify",
        summary="Check that saved runs are intact, and that running them again gives the same tables.",
        examples=("results",),
    ),
    Description(
        name="examples",
        summary="List the example configs, and copy them to configs/ or DIR.",
        examples=("", "lecture"),
    ),
)
_COMMANDS = {command.name: command for command in (*EXPERIMENTS.values(), *_OTHER_COMMANDS)}


class Command(click.Command):
    allow_extra_args = True  # so that `parse_args` can give a remedy

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(_COMMANDS[str(self.name)].summary)
        with formatter.section("Examples"):
            for example in examples(str(self.name)):
                formatter.write(f"  {example}\n")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the usual flags first, in their declared order, and the others under their headings."""
        usual = _COMMANDS[str(self.name)].usual_flags.split()
        if not usual:
            super().format_options(ctx, formatter)
            return
        flags = {param.name: param for param in self.get_params(ctx) if isinstance(param, click.Option)}
        sections = {"Most used": [flags.pop(name) for name in (*usual, "out") if name in flags]}
        for heading in _HEADINGS:
            sections[heading] = [flag for flag in flags.values() if _heading(flag) == heading]
        for heading, members in sections.items():
            if records := list(filter(None, (flag.get_help_record(ctx) for flag in members))):
                with formatter.section(heading):
                    formatter.write_dl(records)
            if heading == "Most used":
                formatter.write_paragraph()
                formatter.write_text(_GRIDS)
                if any(" | " in text for _, text in records):
                    formatter.write_text(_PANELS)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            extra = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise InputError(f"{error.option_name}: {self._why_not(error.option_name, ctx)}") from None
        if extra and not ctx.resilient_parsing:
            raise InputError(f"unexpected argument {quote(extra[0])}; {self._instead_of(extra[0], ctx)}")
        return extra

    def _instead_of(self, argument: str, ctx: click.Context) -> str:
        if argument.endswith(YAML_ENDINGS) and self.name in EXPERIMENTS:
            return f"write --config {argument}"
        if flag := find(argument.partition("=")[0], self._flags(ctx)):
            return f"write {flag}, with its two hyphens"
        return "join a flag's values with commas, and put text with spaces in quotes"

    def _flags(self, ctx: click.Context) -> list[str]:
        return [flag for param in self.get_params(ctx) for flag in param.opts if flag.startswith("--")]

    def _why_not(self, name: str, ctx: click.Context) -> str:
        if find(name, ("panels", "contenders")):
            return "it nests, so it has no flag; set it in a config file"
        others = experiments_taking(name)
        if self.name in EXPERIMENTS and others and self.name not in others:
            return why_refused(name, self.name, settings_taken_by(self.name))
        return f"unknown flag; {suggest(name, self._flags(ctx), f'see {ctx.command_path} --help')}"


def _heading(flag: click.Option) -> str:
    return flag.heading if isinstance(flag, SettingFlag) else "The run"


class Group(click.Group):
    """Builds only the command that is run, because building the flags of all commands is slow."""

    def __init__(self, make: Callable[[str], Command], **settings: Any) -> None:
        super().__init__(**settings)
        self._make = make

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Command | None:
        return self._make(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.summary) for name, command in _COMMANDS.items()])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = find(args[0], _COMMANDS)
        if name is None and not ctx.resilient_parsing:
            remedy = suggest(args[0], _COMMANDS, "see regcli --help")
            if args[0].endswith(YAML_ENDINGS):
                remedy = f"write regcli run {args[0]}"
            raise InputError(f"unknown command {quote(args[0])}; {remedy}")
        return name, self.get_command(ctx, name or ""), args[1:]


def examples(command: str) -> list[str]:
    return [f"regcli {command} {arguments}".strip() for arguments in _COMMANDS[command].examples]
