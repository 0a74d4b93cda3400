"""The commands, and how each kind of failure ends. Findings go to stdout, warnings to stderr."""

import io
import os
import shutil
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from regcli import __version__
from regcli.cli.flags import PATH, given, respell, run_flags, setting_flags, worker_flags
from regcli.cli.help import ABOUT, Command, Group
from regcli.config.declaration import Setting, declared
from regcli.config.drawing import Drawing
from regcli.config.dump import dump
from regcli.config.entries import YAML_ENDINGS, from_python
from regcli.config.errors import InputError, RunError
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.fit import READING, FitSettings
from regcli.config.layers import arguments, read_layer, settings_taken_by
from regcli.config.settings import Config
from regcli.experiments.resolve import resolve

FAILED, BAD_INPUT = 1, 2


def build() -> click.Group:
    settings = {
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": respell,
        "max_content_width": 110,
    }
    group = Group(_command, name="regcli", help=ABOUT, context_settings=settings)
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
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause, FAILED)
    except click.Abort:
        raise KeyboardInterrupt from None


def _fail(message: str, status: int) -> int:
    click.echo(f"regcli: {message}", err=True)
    return status


def _command(name: str) -> Command:
    if name in EXPERIMENTS:
        return _experiment_command(name)
    return _run_command() if name == "run" else _folder_command(name)


def _experiment_command(experiment: str) -> Command:
    simulates = EXPERIMENTS[experiment].has(Trait.SIMULATES)

    def start(config: tuple[Path, ...], file: str | None = None, **values: Any) -> int:
        if len(config) > 1:
            raise InputError("--config: given more than once; to run several files, write regcli run FILE...")
        if file and file.endswith(YAML_ENDINGS):
            raise InputError(f"{file}: these are settings, not data; write regcli fit --config {file}")
        return _start(
            [_resolve(experiment, next(iter(config), None), given(values) | {"FILE": file})], values
        )

    about = "Settings in YAML; flags override them."
    params = [
        click.Option(["--config"], type=PATH, metavar="FILE", multiple=True, help=about),
        *setting_flags(settings_taken_by(experiment), experiment),
        *run_flags(simulates),
    ]
    if not simulates:
        params.append(click.Argument(["file"], type=click.Path(readable=False), required=False))
    if EXPERIMENTS[experiment].has(Trait.WRITES_PAGE):
        params.append(click.Option(["--open"], is_flag=True, help="Show the page in a browser."))
    return Command(experiment, callback=start, params=params)


def _run_command() -> Command:
    def start(files: tuple[Path, ...], **values: Any) -> int:
        if len(files) > 1 and values["out"]:
            raise InputError(
                f"--out: names the folder of one run, not {len(files)}; run the files one by one"
            )
        configs = [_resolve(None, file, given(values)) for file in files]
        if len(files) > 1:
            _prepare_all(files, configs, values["save_trials"])
        return _start(configs, values)

    settings: dict[str, Setting] = {}
    for experiment in EXPERIMENTS:
        settings |= {
            key: setting for key, setting in settings_taken_by(experiment).items() if key not in settings
        }
    files = click.Argument(["files"], type=PATH, nargs=-1, required=True, metavar="FILE...")
    return Command(
        "run", callback=start, params=[files, *setting_flags(settings), *run_flags(simulates=True)]
    )


def _resolve(experiment: str | None, file: Path | None, flags: Mapping[str, object]) -> Config:
    needs_data = experiment and not EXPERIMENTS[experiment].has(Trait.SIMULATES)
    no_source = needs_data and not (file or flags["FILE"])
    config = None if no_source else resolve(experiment, file, flags)
    if config is None or (config.fit and not config.fit.file):
        raise InputError(f'{file or "fit"}: no data; write regcli fit FILE, or set "file:" in a config')
    return config


def _prepare_all(files: Sequence[Path], configs: Sequence[Config], save_trials: bool) -> None:
    """Bring forward the checks that only the planner and the learners can make."""
    from regcli.experiments.base import prepare

    for file, config in zip(files, configs, strict=True):
        try:
            prepare(config, save_trials)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None


def _start(configs: Sequence[Config], values: Mapping[str, Any]) -> int:
    from regcli.runs.execute import Options, check_drawing, execute

    options, precise = Options.read(values, "--"), True
    for config in configs:
        check_drawing(config)
    if values["dry_run"]:
        from regcli.runs.forecast import forecast

        forecasts = [forecast(config, options) for config in configs]
        click.echo("---\n".join(map(dump, configs)), nl=False)
        click.echo("\n".join(forecasts), err=True)
        return 0
    for config in configs:
        outcome = execute(config, options)
        _warn(outcome.warnings)
        if not options.quiet:
            for paragraph in outcome.finding:
                click.echo(f"{paragraph}\n")
        if EXPERIMENTS[config.experiment].has(Trait.WRITES_PAGE):
            _show_page(outcome.folder / "index.html", values.get("open", False))
        click.echo(outcome.folder)
        precise &= outcome.precise
    return 0 if precise else FAILED


def _show_page(page: Path, in_browser: bool) -> None:
    import webbrowser

    click.echo(page)
    if in_browser and not webbrowser.open(page.resolve().as_uri()):
        _warn([f"no browser was found; open {page} yourself"])


def _folder_command(name: str) -> Command:
    folder = click.Argument(["folder"], type=PATH, metavar="DIR")
    folders = click.Argument(["folders"], type=PATH, nargs=-1, required=True, metavar="DIR...")
    target = click.Argument(["folder"], type=PATH, default="configs", required=False, metavar="[DIR]")
    reading = setting_flags({key: declared(FitSettings)[key] for key in (*READING, "drop_missing")})
    commands = [
        Command("predict", callback=_predict, params=[folder, click.Argument(["file"], type=PATH), *reading]),
        Command("plot", callback=_plot, params=[folder, *setting_flags(declared(Drawing))]),
        Command("verify", callback=_verify, params=[folders, *worker_flags()]),
        Command("examples", callback=_examples, params=[target]),
    ]
    return next(command for command in commands if command.name == name)


def _predict(folder: Path, file: Path, **values: Any) -> None:
    reading = arguments(read_layer(from_python(given(values)), "fit"), FitSettings)
    from regcli.fitting.predict import predict
    from regcli.runs.saved import saved_model

    with warnings.catch_warnings(record=True) as caught:
        model = saved_model(folder)
    _warn(str(each.message) for each in caught)
    _warn(predict(model, file, sys.stdout, **reading))
    sys.stdout.flush()


def _plot(folder: Path, **values: Any) -> None:
    from regcli.runs.execute import redraw

    outcome = redraw(folder, given(values))
    _warn(outcome.warnings)
    for paragraph in outcome.finding:
        click.echo(f"{paragraph}\n")
    for path in (*outcome.figures, folder):
        click.echo(path)


def _verify(folders: tuple[Path, ...], **values: Any) -> int:
    from regcli.runs.execute import Options
    from regcli.runs.verify import find_runs, verify

    options, failed = Options.read(values, "--"), False
    for folder in find_runs(folders):
        verdict = verify(folder, options)
        if verdict.problems:
            failed = True
            click.echo("\n  ".join([f"{folder}: FAILED", *verdict.problems]))
        elif not options.quiet:
            click.echo(f"{folder}: {verdict.note}")
    return int(failed)


def _examples(folder: Path) -> None:
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a clone beside it.
    shipped = package / "examples" if (package / "examples").is_dir() else package.parent / "configs"
    folder.mkdir(parents=True, exist_ok=True)
    files = sorted(path for path in shipped.iterdir() if path.suffix in (*YAML_ENDINGS, ".csv"))
    width = max(len(str(folder / path.name)) for path in files)
    lines = []
    for path in files:
        first, copy = path.read_text(encoding="utf-8").partition("\n")[0], folder / path.name
        about = first.lstrip("# ") if first.startswith("#") else "Data."
        if not os.path.lexists(copy):
            shutil.copyfile(path, copy)
        elif not copy.is_file() or copy.read_bytes() != path.read_bytes():
            about = "Yours differs, and is left as it is."
        lines.append(f"{copy!s:{width}}  {about}")
    # They are printed last, so that a reader that stops early, such as `head`, does not stop the copying.
    click.echo("\n".join(lines))


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"warning: {message}", err=True)
