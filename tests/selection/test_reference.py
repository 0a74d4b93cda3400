"""Bases, information criteria and selectors' own estimates, against 100,000 literal trials of each."""

import csv
import json
from itertools import groupby

import numpy as np

import regcli


def test_reference_values(shared):
    with (shared / "reference/toolbox.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for text, truths in groupby(rows, lambda row: row["settings"]):
        settings = json.loads(text)
        experiment = settings.pop("experiment")
        table = regcli.run(experiment, settings, jobs=1, trials=4096).tables[experiment]
        for truth in truths:
            place = list(table["selector"]).index(truth["selector"]) if truth["selector"] else 0
            value, se = (table[truth["column"] + suffix][place] for suffix in ("", "_se"))
            # The reference has six significant digits.
            tolerance = 4 * np.hypot(se, float(truth["truth_se"])) + 1e-5 * value
            assert abs(value - float(truth["truth"])) <= tolerance, truth
