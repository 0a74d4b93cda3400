"""The versions of an estimator's libraries are part of a run's set-up."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import regcli
from regcli.experiments.resolve import resolve
from regcli.runs.execute import Options
from regcli.runs.setup import libraries
from regcli.runs.verify import verify

TREE = "sklearn.tree.DecisionTreeRegressor"


def test_a_simulation_depends_on_scikit_learn_only_if_it_uses_an_estimator():
    assert list(libraries(resolve("heatmap", None, {}))) == ["numpy", "scipy"]
    rivals = [{"degree": 1}, {"learner": TREE}]
    found = libraries(resolve("twolearners", None, {"contenders": rivals}))
    assert found["scikit-learn"] == version("scikit-learn")


def test_the_libraries_of_a_pipelines_steps_count():
    lightgbm = pytest.importorskip("lightgbm")
    pipeline = make_pipeline(StandardScaler(), lightgbm.LGBMRegressor())
    found = libraries(resolve("learning-curve", None, {"learner": pipeline}))
    assert (found["lightgbm"], "scikit-learn" in found) == (lightgbm.__version__, True)


def test_predict_and_verify_name_an_upgrade_that_changes_a_model(points, rehash, monkeypatch):
    folder = regcli.fit(points, learner=TREE, params={"max_depth": 2}).save("fit")
    setup = json.loads(Path("fit/manifest.json").read_text())["setup"]
    rehash(folder, setup=setup | {"scikit-learn": "1.0.0"})
    assert verify(folder, Options()).note == "identical"

    predict = DecisionTreeRegressor.predict
    monkeypatch.setattr(DecisionTreeRegressor, "predict", lambda self, x: np.add(predict(self, x), 0.01))
    change = f"scikit-learn 1.0.0 (now {version('scikit-learn')})"
    with pytest.warns(UserWarning) as caught:
        regcli.load(folder).model.predict([0])
    assert change in str(caught[0].message)
    assert change in verify(folder, Options()).problems[0]
