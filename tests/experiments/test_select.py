"""The table and the finding of `select`."""

import re

import numpy as np

import regcli


def test_regret_is_the_gap_to_the_oracle_and_the_choices_add_up(frames):
    tables = frames(regcli.run("select", trials=500))
    table = tables["select"].set_index("selector")
    ok, gaps = table.regret_status == "ok", table.e_out - table.e_out["oracle"]
    assert ok.sum() >= 5
    assert (abs(table.regret - gaps) <= 2 * table.regret_se + 1e-12)[ok].all()
    np.testing.assert_allclose(tables["chosen"].groupby("selector").share.sum(), 1)
    assert table.lambda_median["in-sample"] == 0.01
    assert set(table.optimism_status[["evidence", "oracle"]]) == {""}
    assert table.optimism.idxmax() == "in-sample"


def test_a_lone_selector_is_measured_against_the_oracle_and_descent_has_no_penalty():
    run = regcli.run("select", learner="descent", steps=[1, 30], selector="cv,in-sample,oracle", trials=64)
    assert re.search(r"the mean E_out of cv is .*regret", run.summary, re.DOTALL)
    assert run.config.panels[0].lambda_ == (0,)
