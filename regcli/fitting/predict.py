"""`regcli predict`: a file's rows, with a saved model's predictions beside them."""

from itertools import count
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from regcli.config.fit import FitSettings
from regcli.fitting.model import FittedModel, fitted_value
from regcli.fitting.scores import log_probabilities
from regcli.tables.extend import write_extended
from regcli.tables.read import read_sheet
from regcli.tables.table import Floats


def predict(
    model: FittedModel, file: Path, out: TextIO, drop_missing: bool = False, **reading: Any
) -> tuple[str, ...]:
    """Write the table to `out` once every row has been predicted, and return the warnings.

    `reading` holds the keywords of `read_sheet`.
    """
    sheet, target = read_sheet(file, **reading), model.schema.target
    taken, x, signal = model.read(sheet, drop_missing)
    added = {"prediction": model.decide(signal)}
    if model.saved.loss == "logistic":
        keys = (
            ["probability"]
            if model.schema.outputs == 1
            else [f"probability_{each}" for each in target.labels]
        )
        added |= dict(zip(keys, np.exp(log_probabilities(signal[:, : len(keys)])).T, strict=True))
    names = [_unused(name, sheet.names) for name in added]
    write_extended(sheet, taken.kept, dict(zip(names, added.values(), strict=True)), out)
    renamed = [(name, new) for name, new in zip(added, names, strict=True) if name != new]
    return (
        *sheet.notes,
        *taken.notes,
        *model.doubts(x),
        *(f'the file has a column "{name}", so the new one is "{new}"' for name, new in renamed),
    )


def fitted_values(model: FittedModel, file: Path, settings: FitSettings) -> Floats:
    """Return what points.csv calls `fitted`, for every row of a file that the model can take."""
    sheet = read_sheet(file, **settings.reading)
    return fitted_value(model.read(sheet, settings.drop_missing)[2], model.schema.outputs, model.saved.loss)


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return name if name not in taken else next(new for at in count(2) if (new := f"{name}_{at}") not in taken)
