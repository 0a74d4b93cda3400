"""Screening, scaling and class weights, against scikit-learn's pipelines and against repeated rows."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.learners.base import Data, LinearSmoother
from regcli.learners.registry import make_learner
from regcli.selection.batch import Batch
from regcli.selection.registry import make_selector
from regcli.selection.simulated import SimulatedCandidates

STEPS = [{"screen": 4}, {"scale": "terms"}, {"screen": 4, "scale": "terms"}, {"screen": 99}]


def inputs(points=20, features=12, trials=3):
    rng = np.random.default_rng(0)
    x = (3 + rng.normal(size=(trials, points, features))) * rng.uniform(0.1, 10, features)
    z = np.dstack([np.ones((trials, points)), x])
    return Data(z, x[..., 0] + rng.normal(size=(trials, points)), 1.0 * (np.arange(features + 1) > 0), points)


def steps(keys):
    screen = [SelectKBest(f_regression, k=min(keys["screen"], 12))] if "screen" in keys else []
    return screen + [StandardScaler()] * ("scale" in keys)


@pytest.mark.parametrize("keys", STEPS)
def test_fits_are_those_of_a_pipeline(learner, keys):
    data, new = inputs(), inputs(7).z[:1]
    own = learner("ridge", lambda_=(5,), intercept="free", **keys)
    theirs = learner("sklearn.linear_model.Ridge", params=[("alpha", (5,))], **keys)
    bare = replace(data, z=data.z[..., 1:], gamma=data.gamma[1:])
    expected = [
        make_pipeline(*steps(keys), Ridge(5)).fit(x, y).predict(new[0, :, 1:])
        for x, y in zip(bare.z, bare.y, strict=True)
    ]
    assert_allclose(own.path(data).predict(new)[:, 0], expected)
    assert_allclose(theirs.path(bare).predict(new[..., 1:])[:, 0], expected)
    assert not (own.is_ridge or own.needs_only_gram or own.tail_theory(data.gamma, 20, None))
    assert isinstance(own, LinearSmoother) == ("screen" not in keys)


@pytest.mark.parametrize("leak", [False, True])
def test_cross_validation_repeats_the_steps_unless_they_leak(learner, leak):
    data, keys = inputs(), STEPS[2]
    batch = Batch(learner("ridge", lambda_=(5,), intercept="free", **keys), data)
    choice = make_selector("cv", 5).choose(SimulatedCandidates([batch], np.empty(0), leak))
    for x, y, estimate in zip(data.z[..., 1:], data.y, choice.estimate, strict=True):
        x = make_pipeline(*steps(keys)).fit_transform(x, y) if leak else x
        model = Ridge(5) if leak else make_pipeline(*steps(keys), Ridge(5))
        assert_allclose(estimate, np.mean((cross_val_predict(model, x, y, cv=KFold(5)) - y) ** 2))


@pytest.mark.parametrize("intercept", ["free", "penalised", "none"])
@pytest.mark.parametrize("name", ["ridge", "elastic-net"])
def test_scaled_fits_ignore_units_and_count_their_parameters(learner, name, intercept):
    data = inputs(9, 4, 1)
    first = int(intercept == "none")
    data = replace(data, z=data.z[..., first:], gamma=np.maximum(data.gamma, intercept != "free")[first:])
    subject = learner(name, lambda_=(3,), intercept=intercept, scale="terms")
    path, other = subject.path(data), data.z * np.array([1, 1e6, 1, 1e-6, 7])[first:]
    assert_allclose(subject.path(replace(data, z=other)).predict(other), path.predict(data.z))
    nudged = subject.path(replace(data, z=data.z.repeat(9, axis=0), y=data.y + 1e-6 * np.eye(9)))
    trace = np.trace(nudged.predict(data.z)[:, 0] - path.predict(data.z)[:, 0]) / 1e-6
    assert_allclose(subject.effective_parameters(data, path), trace, atol=1e-4)
    if name == "ridge":
        assert_allclose(subject.smoother(data).weights(data.y), path.weights)


def test_a_constant_input_is_neither_kept_nor_scaled_up(learner):
    data = inputs(features=3)
    data.z[..., 2] = 0.1
    for keys in ({"screen": 2}, {"scale": "terms"}):
        weights = learner("ridge", lambda_=(1e-30,), intercept="free", **keys).path(data).weights
        assert not weights[..., 2].any() and weights[..., [1, 3]].all()


def test_screening_keeps_the_products_of_the_kept_inputs(learner):
    x = np.random.default_rng(0).normal(size=(2, 200, 3))
    factors = np.array([[-1, -1], [0, -1], [1, -1], [2, -1], [0, 0], [0, 1], [1, 2]])
    z = np.dstack([x, np.ones((2, 200))])[..., factors].prod(axis=3)
    y = np.array([x[0] @ [1, 1, 0], x[1] @ [0, 1, 1]]) + 0.3 * x[..., 0] ** 3 * [[1], [0]]
    data = Data(z, y, np.ones(7), 200, factors=factors)
    used = learner("ridge", lambda_=(1,), screen=2).path(data).weights[:, 0] != 0
    assert used.tolist() == [[1, 1, 1, 0, 1, 1, 0], [1, 0, 1, 1, 0, 0, 1]]


def test_fit_does_its_own_scaling():
    assert make_learner("ridge", FitSettings(scale="terms"), "squared").is_ridge


@pytest.mark.parametrize(
    ("name", "loss", "keys"),
    [
        *(
            (name, loss, {"lambda_": (0, 2)})
            for name in ("ridge", "lasso")
            for loss in ("squared", "logistic")
        ),
        ("lasso", "logistic", {"budget": (0, 0.05)}),
        ("descent", "logistic", {"steps": (20,)}),
        ("subset", "squared", {"subset_size": (1,)}),
        ("sklearn.linear_model.LinearRegression", "squared", {}),
    ],
)
def test_balancing_is_like_repeating_the_rare_rows(learner, name, loss, keys):
    """With 10 rows in 40, the weights are 2/3 of the counts that repeating them three times gives."""
    data = replace(inputs(40, 2, 1), y=np.where(np.arange(40) < 10, 1.0, -1.0)[None])
    rows = np.repeat(np.arange(40), np.where(data.y[0] > 0, 3, 1))
    repeated = replace(data, z=data.z[:, rows], y=data.y[:, rows], points=60)
    same = keys | ({"lambda_": (0, 3)} if "lambda_" in keys else {})
    found = learner(name, loss, class_weight="balanced", **keys).path(data)
    assert_allclose(
        found.predict(data.z), learner(name, loss, **same).path(repeated).predict(data.z), atol=1e-7
    )


def test_class_weights_are_refused_where_they_cannot_apply(learner):
    with pytest.raises(InputError, match="cannot weigh its rows"):
        learner("sklearn.neighbors.KNeighborsClassifier", class_weight="balanced")
    with pytest.raises(InputError, match="not two classes"):
        learner("ridge", class_weight="balanced").path(inputs())
