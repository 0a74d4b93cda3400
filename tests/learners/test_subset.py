"""Best subset against brute force."""

from itertools import combinations

import numpy as np
import pytest

from regcli.config.errors import InputError
from regcli.learners import subset


def least_error(z, y, free, size):
    def error(chosen):
        columns = z[:, [*np.flatnonzero(free), *chosen]]
        return np.linalg.norm(y - columns @ np.linalg.lstsq(columns, y, rcond=1e-13)[0])

    return min(map(error, combinations(np.flatnonzero(~free), min(size, np.count_nonzero(~free)))))


def check(learner, problem, sizes):
    free, fits = problem.gamma == 0, learner("subset", subset_size=sizes).path(problem).weights
    assert (np.count_nonzero(fits[..., ~free], axis=2) <= sizes).all()
    for z, y, weights in zip(problem.z, problem.y, fits, strict=True):
        expected = [least_error(z, y, free, size) for size in sizes]
        assert np.linalg.norm(weights @ z.T - y, axis=1) == pytest.approx(expected, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems_match_brute_force(learner, awkward, seed):
    check(learner, awkward(seed, most_terms=8), [(0, 1, 2, 3, 4, 5, 6, 7, 8), (3,), (2, 5)][seed % 3])


def test_a_search_cut_into_pieces_finds_the_same(learner, polynomial, monkeypatch):
    monkeypatch.setattr(subset, "BLOCK", 500)
    check(learner, polynomial(16, 11), (4, 7))


def test_a_tie_goes_to_fewer_terms(learner, polynomial):
    problem = polynomial(20, 7)
    problem.y[:] = problem.z[..., 2] - problem.z[..., 5]
    weights = learner("subset", subset_size=(4,)).path(problem).weights[:, 0]
    assert [np.flatnonzero(row).tolist() for row in weights] == [[2, 5]] * 4


@pytest.mark.parametrize(("terms", "size", "message"), [(101, 1, "at most 100 terms"), (60, 6, "at most 5,")])
def test_a_search_past_the_limits_is_refused(learner, terms, size, message):
    learner("subset", subset_size=(24,)).check(np.ones(25), 100, None)
    with pytest.raises(InputError, match=message):
        learner("subset", subset_size=(size,)).check(np.ones(terms), 100, None)
