"""Defaults, their order, and settings that depend on one another."""

from pathlib import Path

import pytest

from regcli.config.errors import InputError
from regcli.experiments.resolve import resolve


def panels(experiment, **given):
    return resolve(experiment, None, given).panels


def test_the_books_defaults():
    noisy, noiseless = panels("twolearners")
    assert (noisy.degree, noisy.n, noisy.lambda_, noisy.qf, noisy.sigma2) == (
        (2, 10),
        (15,),
        (0,),
        (10,),
        (0.1,),
    )
    assert (noiseless.qf, noiseless.sigma2) == ((50,), (0,))
    stochastic, deterministic = panels("heatmap")
    assert (stochastic.qf, stochastic.sigma2) == ((20,), tuple(step / 20 for step in range(51)))
    assert (deterministic.qf, deterministic.n) == (tuple(range(1, 101)), tuple(range(60, 131)))
    stochastic, deterministic = panels("lambda-sweep")
    assert (stochastic.degree, stochastic.n, stochastic.sigma2) == ((15,), (30,), (0, 0.25, 0.5))
    assert (deterministic.qf, deterministic.lambda_[:201]) == (
        (15, 30, 100),
        tuple(step / 100 for step in range(201)),
    )


def test_defaults_then_file_then_panel_then_flag(load):
    first, second = load("n: 5\nqf: 6\nsigma2: 7\npanels: [{qf: 8, sigma2: 9}, {}]", sigma2=1).panels
    assert (first.degree, first.n, first.qf, first.sigma2) == ((15,), (5,), (8,), (1,))
    assert (second.qf, second.sigma2) == ((6,), (1,))


def test_built_in_panels_stay_until_what_they_vary_is_set():
    assert len(panels("heatmap", n=80, target="legendre")) == 2
    (panel,) = panels("heatmap", qf=5)
    assert (panel.title, len(panel.sigma2)) == ("Q_f = 5", 51)
    assert len(panels("learning-curve", basis="x,x^2")) == 1
    (panel,) = panels("heatmap", target="sin")
    assert (panel.title, panel.qf) == ("f = sin(πx)", (0,))


def test_titles_tell_panels_apart():
    own = [{"learner": "lasso", "sparsity": 3}, {}, {}]
    assert [panel.title for panel in panels("lambda-sweep", sigma2=1, panels=own)] == [
        "Q_f = 15, σ² = 1, N = 30, lasso, sparsity = 3",
        "Q_f = 15, σ² = 1, N = 30, ridge",
        "Q_f = 15, σ² = 1, N = 30, ridge (2)",
    ]


@pytest.mark.parametrize(
    ("experiment", "given", "expected"),
    [
        ("heatmap", {"task": "classification"}, {"loss": "squared"}),
        ("lambda-sweep", {"task": "classification"}, {"loss": "logistic"}),
        ("lambda-sweep", {"budget": "1:3"}, {"lambda_": (), "budget": (1, 2, 3), "loss": "squared"}),
        ("lambda-sweep", {"learner": "subset", "degree": 3}, {"lambda_": (), "subset_size": (1, 2, 3)}),
        ("lambda-sweep", {"learner": "descent"}, {"steps": (1000,)}),
        ("lambda-sweep", {}, {"steps": (), "subset_size": ()}),
        ("select", {"learner": "descent"}, {"lambda_": (0,)}),
        (
            "select",
            {"learner": "lasso"},
            {"selector": ("holdout", "holdout-no-refit", "cv", "loo", "one-se", "in-sample", "oracle")},
        ),
    ],
)
def test_defaults_that_follow_from_other_settings(experiment, given, expected):
    panel = panels(experiment, **given)[0]
    assert {field: getattr(panel, field) for field in expected} == expected


def test_a_budget_on_a_flag_replaces_a_files_lambda(load):
    panel = load("lambda: 1", budget=2).panels[0]
    assert (panel.lambda_, panel.budget) == ((), (2,))


def test_contenders_inherit_the_panels_learner_keys():
    rivals = [{"lambda": 0}, {"learner": "elastic-net"}]
    panel = panels("heatmap", degree=10, lambda_=0.5, l1_share=0.2, contenders=rivals)[0]
    assert [(fit.learner, fit.degree, fit.lambda_, fit.l1_share) for fit in panel.contenders] == [
        (("ridge",), (10,), (0,), 0.5),
        (("elastic-net",), (10,), (0.5,), 0.2),
    ]


def test_a_key_that_one_panel_uses_is_accepted():
    own = [{"learner": "bridge"}, {}]
    assert [panel.exponent for panel in panels("lambda-sweep", exponent=3, panels=own)] == [3, 1.5]


@pytest.mark.parametrize(
    ("experiment", "given", "message"),
    [
        ("heatmap", {"l1_share": 0.5}, "l1_share: nothing in this run uses it.*elastic-net"),
        ("heatmap", {"target": "sin", "qf": 3}, "qf: nothing"),
        ("heatmap", {"flip": 0.1}, "flip: nothing.*classification"),
        ("heatmap", {"sigma2": 0, "noise": "laplace"}, "noise: nothing"),
        (
            "heatmap",
            {"degree": 3, "contenders": [{"degree": 1}, {"degree": 2}]},
            "degree: nothing.*contender",
        ),
        ("heatmap", {"contenders": [{"degree": 1, "rate": 1}, {"degree": 2}]}, "contenders: rate: nothing"),
        ("heatmap", {"contenders": [{"lambda": 1}, {"degree": 2}]}, "contenders: 2 values of degree"),
        ("heatmap", {"degree": "3"}, "degree: heatmap takes"),
        ("heatmap", {"lambda": "0,1"}, "lambda: 2 values"),
        ("heatmap", {"learner": "subset"}, "learner: .*subset_size"),
        ("heatmap", {"loss": "logistic"}, "loss: .*classification"),
        ("heatmap", {"n": "1:1000", "qf": "1:100"}, "n: the run has 5,100,000 cells"),
        ("twolearners", {"degree": "4,4"}, "degree: twolearners takes two or more"),
        ("twolearners", {"statistic": "mean"}, "statistic: not used by twolearners"),
        ("lambda-sweep", {"statistic": "win-rate"}, "statistic: .*mean or median"),
        ("lambda-sweep", {"lambda": 1, "budget": 1}, "budget: .*keep one"),
        ("lambda-sweep", {"learner": "subset", "lambda": 1}, "lambda: nothing"),
        ("lambda-sweep", {"learner": "ridge,descent", "budget": 1}, "budget: descent"),
        ("lambda-sweep", {"learner": "bridge", "task": "classification"}, "learner: .*loss to squared"),
        ("early-stopping", {"learner": "ridge"}, "learner: ridge takes no steps"),
        ("weight-paths", {"n": "10,20"}, "n: 2 values"),
        ("select", {"selector": "loo", "folds": 3}, "folds: nothing"),
        ("select", {"selector": "evidence", "learner": "lasso"}, "selector: evidence"),
        ("fit", {"basis": "legendre"}, "basis: unknown value"),
        ("fit", {"selector": "oracle"}, "selector: unknown"),
        ("heatmpa", {}, 'experiment: .*"heatmap"'),
        (None, {}, "config: no experiment"),
    ],
)
def test_refused(experiment, given, message):
    with pytest.raises(InputError, match=f"^{message}"):
        resolve(experiment, None, given)


@pytest.mark.parametrize(("key", "limit"), [("qf", 1000), ("degree", 200), ("n", 100_000)])
def test_limits(key, limit):
    assert getattr(panels("lambda-sweep", **{key: limit})[0], key) == (limit,)
    with pytest.raises(InputError, match=f"{key}: .*{limit:,}"):
        panels("lambda-sweep", **{key: limit + 1})


def test_five_million_cells_are_allowed():
    (panel,) = panels("heatmap", n="1:1000", qf="1:100", sigma2="1:50")
    assert len(panel.n) * len(panel.qf) * len(panel.sigma2) == 5_000_000


def test_fit_leaves_open_what_the_data_decides():
    config = resolve("fit", {"x": ["a, b", 3]}, {"file": Path("houses.csv"), "shuffle": False, "y": None})
    fit = config.fit
    assert (config.name, fit.x, fit.shuffle) == ("houses", ("a, b", "3"), False)
    assert (fit.basis, fit.intercept) == ("monomial", "free")
    assert (fit.degree, fit.lambda_, fit.loss, fit.selector, fit.y) == ((), (), None, None, None)


def test_logistic_sweeps_have_defaults_that_can_be_fitted_unless_the_user_says_otherwise():
    def first(experiment, **settings):
        return resolve(experiment, None, {"task": "classification"} | settings).panels[0]

    assert first("degree-sweep").lambda_ == first("learning-curve").lambda_ == (0.1,)
    assert first("degree-sweep", lambda_=0).lambda_ == first("degree-sweep", loss="squared").lambda_ == (0,)
    assert first("early-stopping").steps[-1] == 10_000
    assert first("early-stopping", steps="1,50000").steps == (1, 50_000)
