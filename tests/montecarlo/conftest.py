import pytest

from regcli.experiments.resolve import resolve
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.query import Query
from regcli.parallel.schedule import run_plans


@pytest.fixture(scope="session")
def ask():
    """Put one question to the engine; λ is 0 unless it is given."""

    def answer(measures, **settings):
        unpenalised = {} if {"budget", "subset_size", "params"} & set(settings) else {"lambda_": 0}
        config = resolve("select" if "selector" in settings else "lambda-sweep", None, unpenalised | settings)
        planner = Planner([Query(config.panels[0], tuple(measures.split()))], config)
        return planner.answers(run_plans(planner.plans, jobs=1))[0]

    return answer
