import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

from hivcohort.numerics.optimiser import maximise, observed_information, positive_inverse


def banana(point):
    return -rosen(point), -rosen_der(point)


def test_it_follows_a_curved_ridge_to_the_top_and_finds_its_curvature():
    found = maximise(banana, np.array([-1.2, 1.0]), tolerance=1e-14)
    assert found.converged
    assert found.parameters == pytest.approx([1, 1], abs=1e-5)
    assert observed_information(banana, found) == pytest.approx(rosen_hess([1, 1]), rel=1e-4)


def test_it_steps_back_from_where_the_objective_is_undefined():
    found = maximise(lambda x: (np.log(x[0]) - 10 * x[0], 1 / x - 10), np.array([0.5]))
    assert found.parameters == pytest.approx([0.1], abs=1e-4)


@pytest.mark.parametrize("value", [np.sum, lambda x: np.nan], ids=["unbounded", "undefined"])
def test_it_does_not_claim_a_maximum_that_is_not_there(value):
    assert not maximise(lambda x: (value(x), np.ones(1)), np.zeros(1)).converged


def test_the_inverse_of_an_indefinite_matrix_still_points_uphill():
    assert np.linalg.eigvalsh(positive_inverse(np.array([[1.0, 3], [3, 1]]))).min() > 0
