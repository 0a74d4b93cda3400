"""From settings to a problem."""

from regcli.config.errors import InputError
from regcli.config.settings import Panel
from regcli.problems.base import Problem
from regcli.problems.many_inputs import ManyInputs
from regcli.problems.one_input import OneInput


def make_problem(panel: Panel, target_sizes: tuple[int, ...]) -> Problem:
    """Return the panel's problem, for targets of these sizes."""
    kind: object = ManyInputs if panel.many_inputs else OneInput
    if panel.problem is not None:
        kind = getattr(panel.problem, "object", None)
    if not (isinstance(kind, type) and issubclass(kind, Problem)):
        raise InputError(f"problem: {panel.problem} is not available; in Python, give a subclass of Problem")
    largest = max(max(each.values(panel.model_key)) for each in panel.contenders or (panel,))
    return kind(panel, target_sizes, int(largest))
