"""The command line as a user meets it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from regcli import __version__
from regcli.cli.commands import build, dispatch
from regcli.cli.flags import flag
from regcli.config.experiments import EXPERIMENTS
from regcli.config.layers import settings_taken_by
from regcli.experiments.resolve import resolve

SMALL = ["--degree", "1,2", "--n", "30", "--qf", "3", "--sigma2", "0.5", "--trials", "64", "--jobs", "1"]
CONFIG = "experiment: heatmap\ndegree: [1, 2]\nn: 30\nqf: 3\nsigma2: 0.5\ntrials: 64\n"


def refused(done, *words, status=2):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert [word for word in words if word not in done.stderr] == [], done.stderr


@pytest.fixture
def in_process(tmp_path, monkeypatch, capsys):
    """Run a command like the `regcli` fixture, for tests that are not about the process itself."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["regcli", *arguments])
        return subprocess.CompletedProcess(arguments, dispatch(), *capsys.readouterr())

    return run


def test_version(regcli):
    assert regcli("--version").stdout == f"regcli {__version__}\n"


@pytest.mark.parametrize("command", build().list_commands(None))
def test_help_has_every_flag_and_an_example(command):
    assert f"\n  {command} " in CliRunner().invoke(build(), ["--help"]).output
    text = CliRunner().invoke(build(), [command, "--help"]).output
    settings = settings_taken_by(command) if command in EXPERIMENTS else {}
    keys = {key for key in settings if settings[key].kind.has_flag} - {"experiment", "file"}
    assert [key for key in keys if f"  {flag(key)} " not in text] == []
    assert f"Examples:\n  regcli {command}" in text


@pytest.mark.parametrize("command", EXPERIMENTS)
def test_help_leads_with_a_few_flags_and_groups_the_rest(command):
    text = CliRunner().invoke(build(), [command, "--help"]).output
    first, _, rest = text.partition("The data:")
    assert 4 <= first.count("\n  --") <= 8
    assert {"The learner:", "Figures:", "The run:"} <= set(rest.splitlines())


def test_help_shows_defaults(in_process):
    assert "[default: 60:130]" in " ".join(in_process("heatmap", "-h").stdout.split())


@pytest.mark.parametrize("arguments", ["--help", "heatmap --help", "heatmap --n 0", "run absent.yaml", "fit"])
def test_help_and_errors_load_nothing_heavy(regcli, arguments):
    report = regcli(*arguments.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "matplotlib", "pydantic"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("heatmpa", ['"heatmap"']),
        ("heatmap --n 12.5", ["--n", "12.5"]),
        ("heatmap --sigma2 -1", ["--sigma2", "-1"]),
        ("heatmap --sigma 1", ['"--sigma2"']),
        ("heatmap --folds 3", ["--folds", "select"]),
        ("heatmap --noise 0.5", ["--noise", "sigma2"]),
        ("heatmap --target cos", ["--target", "formula"]),
        ("heatmap --learner tree", ["--learner", "sklearn."]),
        ("heatmap --basis x,x^2", ["--basis", "contenders"]),
        ("heatmap --contenders 3", ["config file"]),
        ("heatmap --n 10 --n 20", ["--n 10,20"]),
        ("heatmap --jobs 0", ["--jobs", '"0"']),
        ("heatmap --n", ["--n", "requires"]),
        ("heatmap my.yaml", ["--config my.yaml"]),
        ("heatmap --n 10 20", ["20", "commas"]),
        ("heatmap n=10", ["--n"]),
        ("heatmap --config a.yaml --config b.yaml", ["--config", "regcli run"]),
        ("my.yaml", ["regcli run my.yaml"]),
        ("fit my.yaml", ["--config my.yaml"]),
        ("fit", ["regcli fit FILE"]),
        ("run", ["FILE"]),
        ("run a.yaml b.yaml --out x", ["--out"]),
        ("early-stopping --rate 100 --dry-run", ["rate"]),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(in_process, tmp_path, arguments, words):
    refused(in_process(*arguments.split()), *words)
    assert not list(tmp_path.iterdir())


def test_dry_run_prints_a_config_that_repeats_the_run(regcli, tmp_path):
    flags = ["--Q_f", "7", "--N=20:30", "--λ", "0.5", "--title", "σ² = ?"]
    done = regcli("heatmap", *flags, "--dry-run", env={"PYTHONIOENCODING": "cp1252"})
    assert not list(tmp_path.iterdir())
    (tmp_path / "saved.yaml").write_text(done.stdout, encoding="utf-8")
    expected = resolve("heatmap", None, {"qf": 7, "n": range(20, 31), "lambda": 0.5, "title": "σ² = ?"})
    assert resolve(None, tmp_path / "saved.yaml", {}) == expected


def test_params_are_given_one_flag_each(in_process):
    tree = [
        "--learner=sklearn.tree.DecisionTreeRegressor",
        "--param=max_depth=1:2",
        "--param=splitter=random",
    ]
    done = in_process("lambda-sweep", *tree, "--trials=4", "--dry-run")
    assert "params: {max_depth: [1, 2], splitter: random}" in done.stdout, done.stderr


def test_run_plot_and_verify(in_process, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.yaml").write_text(CONFIG)
    done = in_process("run", "a.yaml", "b.yaml", "--seed", "3", "--quiet", "--jobs", "1")
    assert (done.returncode, done.stdout.split()) == (0, ["results/a", "results/b"]), done.stderr
    assert resolve(None, tmp_path / "results/b/config.yaml", {}).seed == 3

    assert in_process("plot", "results/a", "--format", "svg").stdout.splitlines()[-1] == "results/a"
    assert (tmp_path / "results/a/heatmap.svg").exists()
    assert in_process("verify", "results").returncode == 0
    (tmp_path / "results/b/heatmap.csv").unlink()
    done = in_process("verify", "results")
    assert done.returncode == 1
    assert "results/b: FAILED" in done.stdout
    assert "results/a: FAILED" not in done.stdout


@pytest.mark.parametrize("fault", ["n: 0", "rate: 100"])
def test_run_checks_every_file_before_running_any(in_process, tmp_path, fault):
    (tmp_path / "good.yaml").write_text(CONFIG)
    (tmp_path / "bad.yaml").write_text(f"experiment: early-stopping\n{fault}")
    refused(in_process("run", "good.yaml", "bad.yaml"), "bad.yaml", fault.split(":")[0])
    assert not (tmp_path / "results").exists()


def test_a_missed_precision_fails_but_keeps_the_run(in_process, tmp_path):
    done = in_process("heatmap", *SMALL, "--max-se", "1e-9")
    assert done.returncode == 1, done.stderr
    assert (tmp_path / done.stdout.splitlines()[-1] / "heatmap.csv").exists()


def test_piped_output_is_utf8_whatever_the_console_uses(regcli, tmp_path):
    greek = {"env": {"PYTHONIOENCODING": "cp1252"}}
    done = regcli("heatmap", *SMALL, "--name", "../λé", **greek)
    assert done.stdout.splitlines()[-1] == str(Path("results/λé")), done.stderr
    refused(regcli("heatmap", "--n", "λé", **greek), "λé")


POINTS = "x,y\n" + "".join(f"{x},{x * x % 17}\n" for x in range(3000))


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
@pytest.mark.parametrize("pipe", ["-", "/dev/stdin"])
def test_fit_and_predict_read_pipes_and_the_run_verifies(regcli, in_process, tmp_path, pipe):
    done = regcli("fit", pipe, "--degree=1", "--lambda=1", input=POINTS)
    assert done.stdout.splitlines()[-1:] == ["results/fit"], done.stderr
    assert (tmp_path / "results/fit/data.csv").read_text() == POINTS
    assert in_process("verify", "results").stdout == "results/fit: identical\n"
    assert len(regcli("predict", "results/fit", pipe, input=POINTS).stdout.splitlines()) == 3001
    refused(regcli("fit", pipe, input="x,y\n"), "stdin")


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="needs links, and any bytes in names")
def test_odd_paths_and_a_closed_stdout_get_messages(regcli, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    refused(regcli("heatmap", *SMALL, "--out", "loop"), "loop", "symbolic links")
    (tmp_path / "caf\udce9.csv").write_text(POINTS)
    refused(regcli("fit", "caf\udce9.csv"), "not UTF-8")
    (tmp_path / "caf\udce9.yaml").write_text(CONFIG)
    refused(regcli("run", "caf\udce9.yaml"), "not UTF-8")
    refused(regcli("heatmap", *SMALL, preexec_fn=lambda: os.close(1)), "output is closed", status=1)


def test_examples_are_copied_and_overwrite_nothing(in_process, tmp_path, root):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/sin.yaml").write_text("mine")
    listed = in_process("examples").stdout
    assert (tmp_path / "configs/sin.yaml").read_text() == "mine"
    for path in (root / "configs").iterdir():
        assert path.name in listed
        assert path.name == "sin.yaml" or (tmp_path / "configs" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("regcli heat", "plain,heatmap"),
        ("regcli heatmap --statistic med", "plain,median"),
        ("regcli lambda-sweep --learner ridge,la", "plain,ridge,lasso"),
        ("regcli fit da", "file,da"),
        ("regcli fit a.csv --test da", "file,da"),
    ],
)
def test_the_shell_completes_values_and_files(regcli, words, offered):
    asked = {"_REGCLI_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert regcli(env=asked).stdout.split() == [offered]


def test_a_folder_that_cannot_be_made(in_process, tmp_path):
    (tmp_path / "file").touch()
    done = in_process("heatmap", *SMALL, "--out", "file/run")
    refused(done, "file", status=done.returncode or 1)


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="needs /dev/full and POSIX pipes")
@pytest.mark.parametrize("arguments", ["--help", "heatmap --dry-run"])
def test_output_that_cannot_be_written(regcli, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    buffered = {"env": {"PYTHONUNBUFFERED": ""}, "capture_output": False, "stderr": subprocess.PIPE}
    closed = regcli(*arguments.split(), stdout=writer, **buffered)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (1, "")
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = regcli(*arguments.split(), stdout=full, **buffered)
    assert (done.returncode, done.stderr) == (1, "regcli: No space left on device\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_ctrl_c_exits_130(tmp_path):
    os.mkfifo(tmp_path / "slow.yaml")
    command = [sys.executable, "-m", "regcli", "run", "slow.yaml"]
    with (
        subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process,
        (tmp_path / "slow.yaml").open("w"),  # returns once the command is reading
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].strip().startswith("regcli: interrupted")
    assert process.returncode == 130


def test_the_completion_script_is_printed_with_success(regcli):
    done = regcli(env={"_REGCLI_COMPLETE": "bash_source"})
    assert (done.returncode, "complete -o" in done.stdout) == (0, True)
