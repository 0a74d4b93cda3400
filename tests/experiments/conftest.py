import numpy as np
import pandas as pd
import pytest

import regcli


@pytest.fixture(scope="session")
def frames():
    """Turn a run's tables into data frames."""
    return lambda run: {name: pd.DataFrame(table) for name, table in run.tables.items()}


@pytest.fixture
def shipped(root):
    """Run one of the configs in configs/."""
    return lambda name, **settings: regcli.run(config=root / f"configs/{name}.yaml", **settings)


@pytest.fixture
def assert_within_errors():
    def check(ours, reference, keys, name, count):
        both = ours.merge(reference, on=keys, suffixes=("", "_ref")).drop_duplicates(keys)
        errors = np.hypot(both[f"{name}_se"], both[f"{name}_se_ref"])
        assert len(both) == count
        # The reference is rounded to six digits.
        assert (abs(both[name] - both[f"{name}_ref"]) <= 4 * errors + 1e-6).all()

    return check
