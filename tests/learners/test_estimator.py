"""scikit-learn's estimators as learners, and the parameters that configs give them."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from regcli.config.document import read_document
from regcli.config.entries import Entry, Supplied, from_python
from regcli.config.errors import InputError
from regcli.config.learner import LEARNER_NAMES, Learners, LearnerSettings, Params, Several
from regcli.learners.base import Data
from regcli.learners.estimator import counting_warnings
from regcli.learners.registry import at_strength, strengths_of
from regcli.tables.words import setting

TREE = "sklearn.tree.DecisionTreeRegressor"
X = np.random.default_rng(0).normal(size=(2, 40, 3))
NUMBERS = Data(X, np.sin(3 * X[..., 0]) + X[..., 1], np.ones(3), 40, seeds=np.array([5, 6]))
CLASSES = replace(NUMBERS, y=np.sign(NUMBERS.y))
NEW = X[:1, :9] + 0.3


def test_a_grid_is_fitted_like_a_loop(learner):
    subject = learner(
        TREE, params=[("max_depth", (1, 4)), ("criterion", "absolute_error"), ("max_features", (2,))]
    )
    fits = subject.path(NUMBERS).predict(NEW)
    for trial, place in np.ndindex(2, 2):
        keys = {"max_depth": (1, 4)[place], "max_features": 2, "random_state": 5 + trial}
        tree = DecisionTreeRegressor(criterion="absolute_error", **keys).fit(X[trial], NUMBERS.y[trial])
        assert_array_equal(fits[trial, place], tree.predict(NEW[0]))
    assert_array_equal(at_strength(subject, TREE, 1).path(NUMBERS).predict(NEW), fits[:, 1:])


def test_a_pipeline_is_seeded_by_the_trial_and_left_as_it_was(learner):
    pipeline = make_pipeline(StandardScaler(copy=False), ExtraTreeRegressor())
    subject = learner(Supplied.of(pipeline), params=[("extratreeregressor__max_depth", (3,))])
    twice = replace(NUMBERS.take(np.zeros(3, int)), seeds=np.array([1, 1, 2]))
    fits = subject.path(twice).predict(NEW)
    assert (fits[0] == fits[1]).all() and (fits[0] != fits[2]).any()
    assert (twice.z == X[0]).all() and pipeline[1].get_params() == ExtraTreeRegressor().get_params()
    fixed = learner(Supplied.of(ExtraTreeRegressor(random_state=0))).path(twice).predict(NEW)
    assert (fixed[0] == fixed[2]).all()


def test_any_object_with_fit_and_predict_will_do(learner):
    class Mean:
        def fit(self, x, y):
            self.mean = y.mean()

        def predict(self, x):
            return np.full(len(x), self.mean)

    assert_allclose(learner(Supplied.of(Mean())).path(NUMBERS).predict(NEW)[:, 0, 0], NUMBERS.y.mean(axis=1))


def test_classifiers_give_log_odds_where_they_have_probabilities(learner):
    for estimator, has in ((LogisticRegression(), True), (SVC(), False)):
        subject = learner(Supplied.of(estimator), "logistic")
        expected = estimator.fit(X[0], CLASSES.y[0]).decision_function(NEW[0])
        assert_allclose(subject.path(CLASSES).predict(NEW)[0, 0], expected)
        assert subject.gives_log_odds == has
        assert (subject.path(replace(CLASSES, y=-np.ones((2, 40)))).predict(NEW) < 0).all()
    assert np.isfinite(
        learner("sklearn.tree.DecisionTreeClassifier", "logistic").path(CLASSES).predict(NEW)
    ).all()


def test_warnings_are_counted_and_not_shown(learner):
    subject = learner(
        "sklearn.neural_network.MLPRegressor",
        params=[("max_iter", (1, 2)), ("hidden_layer_sizes", Several((3, 2)))],
    )
    with warnings.catch_warnings(action="error"), counting_warnings() as warned:
        assert subject.path(NUMBERS).predict(NEW).shape == (2, 2, 9)
    assert [(text.split(":")[0], count) for text, count in warned.items()] == [("ConvergenceWarning", 4)]


def test_a_classifier_gets_the_labels_0_and_1_and_keeps_its_threshold(learner):
    estimator = FixedThresholdClassifier(LogisticRegression(class_weight={0: 1, 1: 2}), threshold=0.15)
    fits = learner(Supplied.of(estimator), "logistic").path(CLASSES).predict(X[:1])[0, 0]
    expected = estimator.fit(X[0], (CLASSES.y[0] > 0).astype(int)).predict(X[0])
    assert_array_equal(fits > 0, expected)
    assert (expected != (estimator.predict_proba(X[0])[:, 1] > 0.5)).any()


def test_a_shuffled_splitter_inside_an_estimator_is_seeded(learner):
    subject = learner(Supplied.of(LassoCV(cv=KFold(3, shuffle=True), alphas=20)))
    thrice = replace(NUMBERS.take(np.zeros(3, int)), seeds=np.array([1, 1, 2]))
    fits = subject.path(thrice).predict(NEW)
    assert (fits[0] == fits[1]).all() and (fits[0] != fits[2]).any()


def test_a_prediction_of_nan_is_named(learner):
    one_input = replace(NUMBERS, z=X[..., :1])
    with pytest.raises(InputError, match="predicted NaN"):
        learner("sklearn.isotonic.IsotonicRegression").path(one_input).predict(np.full((1, 1, 1), 9.0))


def test_a_parameter_named_like_a_column_gets_its_own(learner):
    params = (("degree", (2, 3)), ("kernel", "poly"), ("epsilon", (0.1,)))
    subject = learner("sklearn.svm.SVR", params=params, degree=(7,))
    assert subject.grid["param_degree"].tolist() == [2, 3] and subject.settings.values("degree") == (7,)
    assert list(strengths_of(LearnerSettings(params=params)).values()) == list(subject.strengths)
    expected = SVR(kernel="poly", degree=2).fit(X[0], NUMBERS.y[0]).predict(NEW[0])
    assert_allclose(at_strength(subject, "sklearn.svm.SVR", 0).path(NUMBERS).predict(NEW)[0, 0], expected)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("sklearn.trees.DecisionTreeRegressor", [], 'did you mean "tree"'),
        ("sklearn.tree.DecisionTreRegressor", [], 'did you mean "DecisionTreeRegressor"'),
        ("sklearn.datasets.fetch_openml", [], "has no estimators"),
        ("sklearn.tree.export_graphviz", [], "no regressor or classifier"),
        ("sklearn.neighbors.KDTree", [], "no regressor or classifier"),
        ("sklearn.ensemble.StackingRegressor", [], "raised TypeError: .*estimators"),
        (TREE, [("maxdepth", (1,))], 'no parameter "maxdepth"; did you mean "max_depth"'),
        (TREE, [("max_depth", (0.5,))], "'max_depth' parameter"),
        ("sklearn.neighbors.KNeighborsRegressor", [("n_neighbors", (41,))], "n_neighbors"),
        ("sklearn.svm.SVC", [], "is a classifier"),
    ],
)
def test_a_mistake_is_one_message(learner, name, params, message):
    with pytest.raises(InputError, match=message):
        learner(name, params=params).path(NUMBERS).predict(NEW)


@pytest.mark.parametrize("name", ["os.system", "sklearn.tree._classes.X", "sklearn._loss.X", "SGDRegressor"])
def test_no_other_name_is_read(name):
    with pytest.raises(InputError, match="not the full name"):
        Learners(LEARNER_NAMES).read(Entry("learner", name, "learner"))


@pytest.fixture
def read(tmp_path):
    def params(text):
        (tmp_path / "c.yaml").write_text(f"params: {text}\n", encoding="utf-8")
        return Params().read(read_document(tmp_path / "c.yaml")["params"])

    return params


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("a", "1", (1,)),
        ("a", "1.0", (1.0,)),
        ("a", "1e3", (1000.0,)),
        ("a", "[0.5, 1]", (0.5, 1.0)),
        ("a", "'1:6'", (1, 2, 3, 4, 5, 6)),
        ("a", "'-1.0:4'", (-1.0, 0.0, 1.0, 2.0, 3.0, 4.0)),
        ("a", "'log:1:100:5'", (1, 3, 10, 32, 100)),
        ("a", "'log:1.0:10000:5'", (1.0, 10.0, 100.0, 1000.0, 10000.0)),
        ("a", "{from: 1, to: 100, count: 3, scale: log}", (1, 10, 100)),
        ("a", "null", None),
        ("a", "None", None),
        ("a", "false", False),
        ("a", "inf", np.inf),
        ("a", "l2", "l2"),
        ("hidden_layer_sizes", "[50, 20, 50]", Several((50, 20, 50))),
        ("net__hidden_layer_sizes", "'(50,)'", Several((50,))),
        ("hidden_layer_sizes", "'50,50'", Several((50, 50))),
        ("hidden_layer_sizes", "'10:30:10'", (10, 20, 30)),
        ("hidden_layer_sizes", "50", (50,)),
    ],
)
def test_parameters_keep_their_types_through_yaml(read, key, text, value):
    params = read(f"{{{key}: {text}}}")
    written = Params().write(params)
    assert repr(params) == repr(((key, value),)) == repr(read(written))
    assert list(yaml.safe_load(written)) == [key]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{a: [rbf, poly]}", "only numbers"),
        ("{a: [1, null]}", "no value"),
        ("{a: 'log:-1:5:3'}", "negative end"),
        ("{a b: 1}", "not the name of a parameter"),
        ("{a: '1:1000', b: '1:1000'}", "combinations"),
        ("{a: /tmp/x}", "not a number"),
        ("max_depth", "a mapping"),
    ],
)
def test_bad_parameters_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


SCALED = [make_pipeline(StandardScaler(), SVR(C=each)) for each in (2, 3)]


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (SVR(C=2), ["SVR(C=2)"]),
        (SCALED[0], ["Pipeline (SVR)"]),
        (DecisionTreeRegressor(max_depth=3, min_samples_leaf=20), ["DecisionTreeRegressor"]),
        ({"gentle": SCALED[0], "firm, C = 3": SCALED[1]}, ["gentle", "firm, C = 3"]),
        (SCALED, [repr(each).replace("\n" + " " * 16, " ") for each in SCALED]),
    ],
)
def test_an_estimator_has_a_short_name_that_tells_it_from_the_others(given, names):
    read = Learners(LEARNER_NAMES).read(from_python({"learner": given})["learner"])
    assert [setting("learner", name) for name in read] == names
    assert all(hasattr(name.object, "fit") for name in read)


def test_an_objects_name_comes_back_from_yaml_whatever_it_holds(tmp_path):
    kind, names = Learners(LEARNER_NAMES), (Supplied("python:SVR(C=2, kernel='poly')"),)
    (tmp_path / "c.yaml").write_text(f"learner: {kind.write(names)}\n", encoding="utf-8")
    assert kind.read(read_document(tmp_path / "c.yaml")["learner"]) == names
