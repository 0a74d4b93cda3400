"""Long grids give short findings, and runs that would fill the memory are refused."""

import pytest

import regcli

LONG = {"qf": 2, "sigma2": 0.5, "n": 40, "degree": 2, "trials": 24, "jobs": 1}


WIDE = LONG | {"sigma2": "0.1:3:0.1"}


@pytest.mark.parametrize(
    ("experiment", "settings", "pictured"),
    [
        ("twolearners", WIDE | {"degree": [1, 2]}, {}),
        ("heatmap", WIDE | {"degree": [1, 2], "sigma2": "0.1:6:0.1"}, {}),
        ("lambda-sweep", WIDE | {"lambda_": [1, 2], "sigma2": "0.1:6:0.1"}, {}),
        ("select", WIDE | {"selector": "loo", "lambda_": [1, 2]}, {}),
        (
            "learning-curve",
            LONG | {"degree": "0:29", "n": [35, 40], "lambda_": 1},
            {"target": ("degree", 3), "crossings": ("complex_name", 7)},
        ),
        ("bias-variance", WIDE, {"average-fit": ("sigma2", 5)}),
        ("weight-paths", {"features": 90, "learner": "ridge", "lambda_": "1:9"}, {"fits": ("x", 60)}),
        ("weight-paths", {"learner": "ridge"}, {"fits": ("lambda", 4)}),
        ("weight-paths", {"learner": "descent", "steps": "1:20", "lambda_": "1:9"}, {"fits": ("lambda", 3)}),
    ],
)
def test_long_grids_give_a_finding_of_one_screen_and_few_pictures(experiment, settings, pictured):
    run = regcli.run(experiment, **settings)
    assert sum(1 + len(line) // 100 for line in run.summary.splitlines()) <= 36
    for table, (key, count) in pictured.items():
        assert len(set(run.tables[table][key])) == count


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"trials": 3e6, "save_trials": True}, "5,000,000"), ({"trials": 2e7}, "20,000,000")],
)
def test_too_many_kept_trials_are_refused(settings, words):
    with pytest.raises(regcli.InputError, match=words):
        regcli.run("twolearners", qf=2, **settings)


def test_medians_count_against_the_limit_on_kept_trials():
    with pytest.raises(regcli.InputError, match="20,000,000"):
        regcli.run("lambda-sweep", trials=1e6, statistic="median")
