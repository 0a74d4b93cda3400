"""What --dry-run says of a run's size. `benchmarks/speed.py` holds its times to real ones."""

import re

import numpy as np

from regcli.experiments.resolve import resolve
from regcli.runs.execute import Options
from regcli.runs.forecast import forecast


def words(experiment, **settings):
    return forecast(resolve(experiment, None, settings), Options(jobs=1))


def test_it_counts_a_fit_for_each_trial_and_setting():
    grids = {"n": "30,40", "qf": 5, "sigma2": 0.5, "lambda": "0.1,1,10"}
    assert "makes 600 fits" in words("lambda-sweep", trials=100, **grids)


def test_the_time_grows_with_the_job():
    assert re.search(r"roughly (a second or two|\d seconds) and \d+ MB", words("heatmap", n=60, trials=64))
    assert re.search(r"roughly [\d,]+ (hours|days)", words("heatmap", trials=10**9))
    assert "reached its precision" in words("heatmap", n=60, qf=5, max_se=1e-6)


def test_a_slow_fit_is_not_called_quick():
    np.savetxt("data.txt", np.random.default_rng(0).normal(size=(5000, 10)))
    forest = {"learner": "sklearn.ensemble.RandomForestRegressor", "params": {"n_estimators": 1000}}
    assert re.search(r"roughly \d+ (minutes|hours)", words("fit", file="data.txt", **forest))
    assert re.search(r"roughly (a second or two|\d seconds)", words("fit", file="data.txt"))
