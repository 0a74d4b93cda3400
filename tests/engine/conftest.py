import pytest

from regcli.config.resolve import resolve
from regcli.engine.query import Query
from regcli.engine.schedule import run_plans
from regcli.engine.survey import Survey


@pytest.fixture(scope="session")
def ask():
    """Put one question to the engine; λ is 0 unless it is given."""

    def answer(asks, **settings):
        unbraked = {} if {"budget", "subset_size"} & set(settings) else {"lambda_": 0}
        config = resolve("select" if "selector" in settings else "lambda-sweep", None, unbraked | settings)
        survey = Survey([Query(config.panels[0], tuple(asks.split()))], config)
        return survey.answers(run_plans(survey.plans, jobs=1))[0]

    return answer
