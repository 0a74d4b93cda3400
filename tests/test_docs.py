"""The commands that the manual and the help show really run, and the manual's links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from regcli.cli.commands import build
from regcli.cli.help import examples
from regcli.config.experiments import Trait, names_with
from regcli.experiments.resolve import resolve

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FEW_TRIALS = "64"
SIMULATIONS = names_with(Trait.SIMULATES)


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("regcli ")]


def shortcut(words, folder):
    """Return flags that make a command cheap without changing what it exercises."""
    if "--scheduler" in words:
        return ["--dry-run"]
    if "--help" in words or {"--trials", "--max-se", "--trial"} & set(words):
        return []
    if words[1] == "run":
        configs = [resolve(None, folder / word, {}) for word in words if word.endswith(".yaml")]
        experiments = {
            config.experiment if config.trial is config.max_se is None else "" for config in configs
        }
    else:
        experiments = {words[1]}
    return (
        ["--trials", FEW_TRIALS] if experiments and experiments <= set(SIMULATIONS) - {"weight-paths"} else []
    )


def supply_runs(words, folder):
    """Copy in a committed run that a command reads, unless the page has made it."""
    if words[1] in ("plot", "verify", "predict") and words[2].startswith("results"):
        run = "results/heatmap" if words[2].rstrip("/*") == "results" else words[2]
        if not (folder / run).exists():
            shutil.copytree(ROOT / run, folder / run)


def run_here(words):
    """Run a command in this process, which spares its imports, and return what it printed."""
    done = CliRunner().invoke(build(), words, catch_exceptions=False)
    assert done.exit_code == 0, f"{shlex.join(words)}\n{done.output}"
    return done.stdout


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_manuals_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "configs", "configs")
    for line in commands(page):
        command, _, output = line.partition(" > ")
        words = shlex.split(command, comments=True)
        supply_runs(words, tmp_path)
        printed = run_here(words[1:] + shortcut(words, tmp_path))
        if output:
            Path(output).write_text(printed, encoding="utf-8")


@pytest.mark.parametrize("experiment", SIMULATIONS)
def test_the_helps_examples_pass_every_check(experiment):
    for example in examples(experiment):
        assert f"experiment: {experiment}" in run_here([*shlex.split(example)[1:], "--dry-run"])


def test_the_readmes_transcript_is_what_the_command_prints():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command, printed = re.search(r"^\$ regcli (.*?)\n(.*?)^```", readme, re.DOTALL | re.MULTILINE).groups()
    manifest = json.loads((ROOT / "results" / command / "manifest.json").read_bytes())
    assert printed.removesuffix("…\n").strip() in "\n\n".join(manifest["finding"])


def anchors(page):
    """Return the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_examples_of_extensions_run(tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert len(blocks) == 3 and all("\nassert " in block for block in blocks)
    (tmp_path / "examples.py").write_text("\n".join(blocks), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stderr) == (0, "")
