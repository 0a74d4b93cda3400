"""Imports point only down, and each library stays in its place."""

import ast
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from regcli.learners.registry import LEARNERS

PACKAGE = Path(__file__).parent.parent / "regcli"
LAYERS = """
    __main__ cli __init__ api runs page plots experiments fitting montecarlo parallel selection
    learners problems bases tables config
"""
RANK = {layer: rank for rank, layer in enumerate(LAYERS.split())}
HOMES = {"click": {"cli"}, "matplotlib": {"plots"}, "yaml": {"config"}, "distributed": {"parallel"}}
INSTALLED_BY = {
    "sklearn": "scikit-learn",
    "dateutil": "python-dateutil",
    "cycler": "matplotlib",
    "yaml": "pyyaml",
    "pydantic_core": "pydantic",
    "PIL": "matplotlib",
    "contourpy": "matplotlib",
}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def run_time_nodes(node):
    """Walk into functions too, since a late import hides a cycle, but not into `if TYPE_CHECKING`."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from run_time_nodes(child)


def imported(path, walk=ast.walk):
    for node in walk(ast.parse(path.read_text(encoding="utf-8"))):
        # Any layer may read the package's version.
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name != "regcli")
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "import_module":
            names = (each.value for each in node.args if isinstance(each, ast.Constant))
            yield from (name for name in names if not name.startswith("regcli"))
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}:{node.lineno}: write the import in full"
            for alias in node.names:
                full = f"{node.module}.{alias.name}"
                if full != "regcli.__version__":
                    yield full if full in MODULES else node.module


MODULES = {module_name(path): path for path in sorted(PACKAGE.rglob("*.py"))}


def layer(module):
    return [*module.split("."), "__init__"][1]


def imports(of_regcli, walk=ast.walk):
    pairs = ((module, name) for module, path in MODULES.items() for name in imported(path, walk))
    return [(module, name) for module, name in pairs if (name.split(".")[0] == "regcli") == of_regcli]


def test_imports_point_down():
    upward = [(module, name) for module, name in imports(True) if RANK[layer(name)] < RANK[layer(module)]]
    assert not upward


def test_only_the_version_is_taken_from_the_package_itself():
    nodes = (node for path in MODULES.values() for node in ast.walk(ast.parse(path.read_bytes())))
    names = {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "regcli"
    }
    assert names <= {"__version__"}


def test_no_module_imports_itself_through_others():
    graph = TopologicalSorter()
    for module, name in imports(True, run_time_nodes):
        graph.add(module, *{name} - {module})
    assert "regcli.config.errors" in list(graph.static_order())


@pytest.mark.parametrize("library", HOMES)
def test_library_stays_in_its_layer(library):
    users = {
        layer(module) for module, name in imports(False, run_time_nodes) if name.split(".")[0] == library
    }
    assert users == HOMES[library]


def test_libraries_are_those_declared(root):
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [
        each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra
    ]
    required, optional = ({each.split(">")[0] for each in kind} for kind in (project["dependencies"], extras))
    optional.add("pandas")  # A user's own estimator gets a file's columns as a frame, if they have pandas.
    used = {name.split(".")[0] for _, name in imports(False)} - sys.stdlib_module_names
    assert {INSTALLED_BY.get(name, name) for name in used} - optional == required


def test_outside_their_folder_only_defaults_and_help_name_a_learner():
    naming = {
        module.removeprefix("regcli.")
        for module, path in MODULES.items()
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and node.value in LEARNERS and layer(module) != "learners"
        # There "descent" is the direction −∇E_in, a part of two-weights.csv.
        if not (node.value == "descent" and module.endswith("weight_paths"))
    }
    assert naming == {"config.experiments", "config.fit", "config.learner", "experiments.defaults"}
