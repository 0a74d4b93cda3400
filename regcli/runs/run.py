"""A finished run in memory, and the files that it becomes."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from hashlib import sha256
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import catch_warnings, warn

import numpy as np

from regcli.config.declaration import declared
from regcli.config.drawing import Drawing
from regcli.config.dump import dump
from regcli.config.entries import from_python
from regcli.config.errors import InputError
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.layers import arguments, read_layer
from regcli.config.settings import Config
from regcli.experiments import chart
from regcli.experiments.base import Report
from regcli.parallel.machine import steady_arithmetic
from regcli.parallel.progress import tracked
from regcli.runs.folder import Claim, claim
from regcli.runs.hashes import same_text, text_hash
from regcli.runs.inputs import data_name, input_paths, python_objects, run_identity, with_inputs
from regcli.runs.manifest import CONFIG, FORMAT, MODEL, PAGE, SUMMARY, Manifest, read_manifest
from regcli.runs.saved import saved_config, training_data, unchanged
from regcli.runs.setup import this_setup
from regcli.runs.summary import summary_text
from regcli.tables.saved import csv_blocks, read_csv, read_text
from regcli.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regcli.fitting.model import FittedModel
    from regcli.tables.sheet import Sheet


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """The result of an experiment or a fit, as `regcli.run`, `regcli.fit` and `regcli.load` return it.

    Nothing is written to disk until `save` is called.

    Attributes
    ----------
    config : Config
        The resolved settings.
    tables : dict
        For each CSV file, by its name without the ending, a dict of column arrays. An empty number is NaN.
    summary : str
        The finding, as plain text.
    warnings : tuple of str
        The warnings that the run gave.
    figures : mapping
        The matplotlib figures by name.
    model : FittedModel
        The model that a fit chose. A simulation has none.

    Examples
    --------
    >>> import regcli
    >>> run = regcli.run("lambda-sweep", sigma2=0.5, lambda_=[0.1, 1, 10])
    >>> run.tables["optimum"]["lambda"].tolist()
    [1.0]
    >>> folder = run.save("results/sweep")
    """

    config: Config
    tables: dict[str, Table]
    _texts: dict[str, str]
    _manifest: Manifest
    # Finds a fit's data, if its model must be refitted.
    _training: Callable[[], tuple[Config, "Sheet | None"]]
    # By setting, the inputs that came from a pipe or from arrays. The folder keeps them, for `verify`.
    _data: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, config: Config, report: Report, hashes: dict[str, str], save_trials: bool, mixed: bool
    ) -> "Run":
        """Wrap a fresh report. `hashes` are those of the input files."""
        manifest = Manifest(
            experiment=config.experiment,
            identity=run_identity(config, hashes),
            setup=this_setup(config, mixed),
            save_trials=save_trials,
            inputs=hashes,
            contenders=[rival.title for panel in config.panels for rival in panel.contenders],
            finding=list(report.finding),
            details=list(report.details),
            warnings=list(report.warnings),
            tables=list(report.tables),
            texts=list(report.files),
        )
        training = partial(training_data, Path.cwd(), config, manifest)
        return cls(config, report.tables, report.files, manifest, training)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        """Read a folder, and refuse one whose results or settings have been edited."""
        manifest = read_manifest(folder)
        config = saved_config(folder, manifest)
        tables = {name: read_csv(unchanged(folder, f"{name}.csv", manifest)) for name in manifest.tables}
        texts = {name: read_text(unchanged(folder, name, manifest)) for name in manifest.texts}
        # An older version may have hashed the same settings in another way.
        manifest = replace(manifest, format=FORMAT, identity=run_identity(config, manifest.inputs))
        training = partial(training_data, folder.absolute(), config, manifest)
        return cls(config, tables, texts, manifest, training)

    @property
    def summary(self) -> str:
        """The finding, as plain text."""
        return "\n\n".join((*self._manifest.finding, *self.drawn_numbers))

    @cached_property
    def drawn_numbers(self) -> tuple[str, ...]:
        """A paragraph with the main figure's numbers if the user has chosen what it draws, or else none."""
        paragraph = chart.drawn_table(self.config, self._titled())
        return (paragraph,) if paragraph else ()

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._manifest.warnings)

    @cached_property
    def figures(self) -> Mapping[str, "Figure"]:
        """The figures by name. Each is drawn when it is first asked for."""
        return _Figures(self._painters())

    @cached_property
    def model(self) -> "FittedModel":
        """The model that a fit chose."""
        from regcli.experiments.fit import load_model

        if MODEL not in self._texts:
            raise AttributeError(f"only a fit has a model, and this run is {self.config.experiment}")
        return load_model(self._texts[MODEL], MODEL, self._training)

    def plot(self, **drawing: object) -> "Figure":
        """Draw the main figure again with other drawing settings, as `regcli plot` does.

        Parameters
        ----------
        **drawing
            Settings such as `x_axis`, `y_axis`, `by`, `log`, `style` and `size`. The run keeps its own.
        """
        layer = read_layer(from_python(drawing), self.config.experiment)
        if others := [key for key in layer if key not in declared(Drawing)]:
            raise InputError(f"{others[0]}: this is not a drawing setting; give it to regcli.run")
        config = replace(self.config, drawing=replace(self.config.drawing, **arguments(layer, Drawing)))
        config.drawing.check()
        chart.check(config, self.tables)
        return next(iter(replace(self, config=config).figures.values()))

    def save(self, folder: str | PathLike[str], *, force: bool = False) -> Path:
        """Write the folder that the command line would, and return its path.

        Parameters
        ----------
        folder : str or path
            The run's own folder, which is made if need be.
        force : bool, default False
            Whether to replace another run that is in the folder. The user's own files are always kept.
        """
        run, path = self._with_data_read(), Path(folder).expanduser()
        identity = run._manifest.identity
        # Two Python objects may share a name, so only its numbers show that a folder holds this very run.
        if python_objects(self.config):
            name, table = next(iter(self.tables.items()))
            if not same_text(path / f"{name}.csv", text_hash("".join(csv_blocks(table)))):
                identity = ""
        with claim(identity, run.config.name, path, force) as place:
            run.write(place)
        for message in place.warnings:
            warn(message, stacklevel=2)
        return place.folder

    def write(self, place: Claim, redraw: bool = False) -> list[str]:
        """Fill the folder, and return the figures' names. A `redraw` leaves the results as they are."""
        from regcli.plots.slide import render

        if not redraw:
            for name, table in self.tables.items():
                place.stage(f"{name}.csv", map(str.encode, csv_blocks(table)))
            for name, text in self._texts.items():
                place.stage(name, [text.encode()])
        for key, content in self._data.items():
            place.stage(data_name(key), [content()])
        config = with_inputs(
            self.config, {key: place.folder.resolve() / data_name(key) for key in self._data}
        )
        names = []
        with steady_arithmetic(), catch_warnings(record=True) as caught:
            painters = self._painters()
            for stem in tracked(painters, "figures"):
                figure = painters[stem]()
                for ending in config.drawing.format:
                    names.append(f"{stem}.{ending}")
                    place.stage(names[-1], [render(figure, ending)])
        if EXPERIMENTS[config.experiment].has(Trait.WRITES_PAGE):
            names.append(PAGE)
            place.stage(PAGE, [import_module("regcli.page.build").page(config, self._titled()).encode()])
        place.warnings += dict.fromkeys(str(each.message) for each in caught)
        place.stage(CONFIG, [dump(config, place.folder).encode()])
        place.stage(
            SUMMARY, [summary_text(config, self._manifest, list(painters), self.drawn_numbers).encode()]
        )
        manifest = replace(self._manifest, matplotlib=sys.modules["matplotlib"].__version__)
        place.commit(manifest, input_paths(config).values(), redraw)
        return names

    def _with_data_read(self) -> "Run":
        """Arrays become text, and so get a hash, only when their run is saved."""
        if not self._data:
            return self
        data = {key: cache(content) for key, content in self._data.items()}
        hashes = {key: sha256(content().replace(b"\r\n", b"\n")).hexdigest() for key, content in data.items()}
        hashes = self._manifest.inputs | hashes
        config = with_inputs(self.config, {key: Path(data_name(key)) for key in data})
        manifest = replace(
            self._manifest, identity=run_identity(config, hashes), inputs=hashes, from_arrays=True
        )
        return replace(self, config=config, _manifest=manifest, _data=data)

    def _painters(self) -> dict[str, Callable[[], "Figure"]]:
        from regcli.plots.catalogue import figures  # matplotlib takes longer to import than most runs take

        return figures(self.config, self._titled())

    def _titled(self) -> dict[str, Table]:
        """Tables keep the titles that the run had, and config.yaml may have been given others since."""
        saved = panel_titles(next(iter(self.tables.values())))
        wanted = [panel.title for panel in self.config.panels]
        if len(saved) != len(wanted):
            raise InputError(f"{CONFIG}: it has {len(wanted)} panels, but the tables have {len(saved)}")
        titles = dict(zip(saved, wanted, strict=True))
        tables = {
            name: table | {"panel": np.array([titles[title] for title in table["panel"].tolist()], str)}
            for name, table in self.tables.items()
            if saved != wanted and "panel" in table
        }
        return self.tables | tables

    def _repr_png_(self) -> bytes:
        from regcli.plots.slide import render

        return render(next(iter(self.figures.values())), "png")

    def __repr__(self) -> str:
        return f"<regcli.Run {self.config.name!r} with the tables {', '.join(self.tables)}>"


class _Figures(Mapping[str, "Figure"]):
    def __init__(self, painters: dict[str, Callable[[], "Figure"]]) -> None:
        self._painters = painters
        self._drawn: dict[str, Figure] = {}

    def __getitem__(self, name: str) -> "Figure":
        if name not in self._drawn:
            self._drawn[name] = self._painters[name]()
        return self._drawn[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._painters)

    def __len__(self) -> int:
        return len(self._painters)

    def __repr__(self) -> str:
        return f"<the figures {', '.join(self)}>"


def panel_titles(main: Table) -> list[str]:
    """Return the titles by which a run's main table tells its panels apart, in order."""
    return list(dict.fromkeys(main["panel"].tolist())) if "panel" in main else []
