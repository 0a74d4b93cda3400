"""The shipped configs, the committed runs and the reference agree with the code."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from regcli.cli.flags import default_text
from regcli.config import document, grids, kinds
from regcli.config.declaration import declared
from regcli.config.drawing import Drawing
from regcli.config.dump import dump
from regcli.config.errors import listing
from regcli.config.experiments import EXPERIMENTS, Trait, names_with
from regcli.config.fit import FitSettings
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Config, Panel
from regcli.experiments.checks import MAX_CELLS
from regcli.experiments.resolve import resolve
from regcli.experiments.simulation import MOST_KEPT_TRIALS, MOST_SAVED_TRIALS

SIMULATIONS = names_with(Trait.SIMULATES)
ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "docs/settings.md"


@pytest.mark.parametrize("experiment", SIMULATIONS)
def test_each_commands_config_is_its_defaults(experiment):
    assert resolve(None, ROOT / f"configs/{experiment}.yaml", {}) == resolve(experiment, None, {})


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_every_config_resolves_and_round_trips(path, load):
    config = resolve(None, path, {})
    assert load(dump(config), None) == config


def test_every_experiment_has_a_committed_run_and_each_matches_its_config():
    runs = {path.parent.name: resolve(None, path, {}) for path in ROOT.glob("results/*/config.yaml")}
    assert set(SIMULATIONS) - {"explore"} <= set(runs)  # its tables are too large to keep
    for name, run in runs.items():
        assert run == replace(resolve(None, ROOT / f"configs/{name}.yaml", {}), name=name)


def row(key, setting, section):
    commands = [name for name in setting.commands if (name == "fit") == (section is FitSettings)]
    if section not in (Panel, FitSettings):
        commands = setting.commands
    everywhere = {Panel: SIMULATIONS, FitSettings: ("fit",)}.get(section, EXPERIMENTS)
    others = [name for name in everywhere if name not in commands]
    notes = [setting.help, f"Needs {setting.need.words}." if setting.need else ""]
    if others:
        notes.append(
            f"Not in {listing(others)}." if len(others) < 3 else f"Only in {listing(commands, 'and')}."
        )
    blank = getattr(section, key, None)
    default = "" if blank in (None, (), "") else f"`{setting.kind.write(blank)}`"
    cells = [f"`{key}`", setting.kind.describe(), default, " ".join(filter(None, notes)).replace("|", "\\|")]
    return f"| {' | '.join(cells)} |"


def table(*sections, leave_out=()):
    rows = [
        row(key, setting, section)
        for section in sections
        for key, setting in declared(section).items()
        if key not in leave_out
    ]
    return "\n".join(["| key | values | default | meaning |", "|---|---|---|---|", *rows]) + "\n"


def defaults_table():
    main = ["degree", "n", "qf", "sigma2", "lambda"]
    lines = [f"| command | {' | '.join(f'`{key}`' for key in main)} | other |", "|---" * 7 + "|"]
    for name in SIMULATIONS:
        cells = [" and ".join(f"`{text}`" for text in default_text(key, name).split(" | ")) for key in main]
        other = [f"`{key}: {text}`" for key, text in EXPERIMENTS[name].defaults.items() if key not in main]
        lines.append(f"| `{name}` | {' | '.join(cells)} | {', '.join(other)} |")
    return "\n".join(lines) + "\n"


TABLES = {
    "Defaults": defaults_table(),
    "The run": table(Config, Drawing),
    "The simulation": table(Panel, leave_out=declared(LearnerSettings)),
    "The learner": table(LearnerSettings),
    "Fitting a file": table(FitSettings, leave_out=declared(LearnerSettings)),
}


@pytest.mark.parametrize("heading", TABLES)
def test_the_reference_is_that_of_the_declarations(heading):
    text = REFERENCE.read_text(encoding="utf-8")
    found = re.search(rf"^#+ {heading}\n.*?((?:^\|[^\n]*\n)+)", text, re.DOTALL | re.MULTILINE)
    assert found[1] == TABLES[heading], f"the table should read:\n{TABLES[heading]}"


def test_the_reference_states_the_limits():
    limits = REFERENCE.read_text(encoding="utf-8").partition("## Limits")[2]
    counts = (
        MAX_CELLS,
        MOST_KEPT_TRIALS,
        MOST_SAVED_TRIALS,
        grids.MAX_VALUES,
        document.MAX_NODES,
        kinds.MAX_TEXT,
    )
    for figure in (*(f"{count:,}" for count in counts), f"{document.MAX_BYTES // 10**6} MB"):
        assert f"| {figure} |" in limits


def test_the_references_configs_resolve(load):
    blocks = re.findall(r"```yaml\n(.*?)```", REFERENCE.read_text(encoding="utf-8"), re.DOTALL)
    assert [len(load(block, None).panels) for block in blocks] == [2, 1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_every_config_opens_with_its_question(path):
    assert re.match(r"# .*?([.?])(\s|$)", path.read_text(encoding="utf-8"))[1] == "?"
