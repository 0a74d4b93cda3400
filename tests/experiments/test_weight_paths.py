"""One data set fitted at every strength."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import legendre

import regcli


def test_the_quartic_ends_as_the_best_quadratic(shipped, frames):
    tables = frames(shipped("quartic"))
    penalised = tables["weights"].query("`lambda` == 10").weight
    quadratic = np.polynomial.polynomial.polyfit(tables["points"].x, tables["points"].y, 2)
    np.testing.assert_allclose(penalised, [*quadratic, 0, 0], atol=0.02)
    assert tables["weight-paths"].e_out.iloc[0] > 10 * tables["weight-paths"].e_out.iloc[-1]


def test_the_posterior_band_and_the_diagnostics_of_one_data_set(frames):
    tables = frames(regcli.run("weight-paths", learner="ridge", degree=4, sigma2=0.3, lambda_=2))
    z, at = legendre.legvander(tables["points"].x, 4), legendre.legvander(tables["fits"].x, 4)
    system, path = z.T @ z + 2 * np.eye(5), tables["weight-paths"].iloc[0]
    np.testing.assert_allclose(tables["fits"].fit_sd ** 2, 0.3 * np.vecdot(at @ np.linalg.inv(system), at))
    assert path.prior_scale == pytest.approx(np.sqrt(0.3 / 2))
    assert path.condition == pytest.approx(np.linalg.cond(system))
    assert path.d_eff == pytest.approx(np.trace(np.linalg.solve(system, z.T @ z)))


def test_a_budget_of_ridge_has_the_effective_parameters_of_its_lambda(frames):
    tables = frames(regcli.run("weight-paths", learner="ridge", degree=4, budget=[0, 0.1, 1e6]))
    squares = np.linalg.svd(legendre.legvander(tables["points"].x, 4), compute_uv=False) ** 2
    path = tables["weight-paths"]
    np.testing.assert_allclose(
        path.d_eff, [sum(squares / (squares + lam)) for lam in path["lambda"]], atol=1e-12
    )


def test_each_learner_has_its_own_constraint_set_on_which_the_gradients_balance():
    run = regcli.run("weight-paths", learner="elastic-net", l1_share=0.3, degree=4, lambda_=1)
    parts = pd.DataFrame(run.tables["two-weights"]).groupby("part")
    boundary, optimum, descent = (
        parts.get_group(name)[["weight_a", "weight_b"]].to_numpy()
        for name in ("boundary", "constrained", "descent")
    )
    omega = (0.3 * abs(np.vstack([boundary, optimum])) + 0.7 * np.vstack([boundary, optimum]) ** 2).sum(
        axis=1
    )
    np.testing.assert_allclose(omega, omega[0], rtol=1e-6)
    # No point of the set lies further downhill than the optimum.
    assert ((boundary - optimum) @ descent.T < 1e-6).all()
