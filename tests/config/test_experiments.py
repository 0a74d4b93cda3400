"""Every declared experiment has its code, usable defaults and a help page about itself alone."""

import re
from importlib import import_module

import pytest
from click.testing import CliRunner

from regcli.cli.commands import build
from regcli.config.experiments import EXPERIMENTS
from regcli.config.layers import settings_taken_by

every_experiment = pytest.mark.parametrize("experiment", EXPERIMENTS.values(), ids=EXPERIMENTS)


@every_experiment
def test_its_modules_have_its_code(experiment):
    assert callable(import_module(f"regcli.experiments.{experiment.module}").prepare)
    assert callable(import_module(f"regcli.plots.{experiment.module}").figures)


@every_experiment
def test_it_names_only_settings_that_it_takes(experiment):
    named = {*experiment.flag_help, *experiment.defaults, *experiment.many_input_defaults([5])}
    assert named.union(*experiment.panels) <= settings_taken_by(experiment.name).keys()


@every_experiment
def test_its_help_lists_its_usual_flags_first_and_names_no_other_command(experiment):
    page = CliRunner().invoke(build(), [experiment.name, "--help"], terminal_width=10_000).output
    flags = [flag.replace("-", "_") for flag in re.findall(r"^  --([\w-]+)", page, re.MULTILINE)]
    usual = experiment.usual_flags.split()
    assert flags[: len(usual)] == usual
    # "Fit" and "select" are ordinary words too.
    others = EXPERIMENTS.keys() - {experiment.name, "fit", "select"}
    assert [name for name in others if name in page] == []
    assert not re.search(r"\bin (fit|select|most commands)\b", page)
