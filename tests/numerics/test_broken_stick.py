import numpy as np
import pytest
from brute_force import squared_error
from hypothesis import given, settings
from hypothesis import strategies as st

from hivcohort.numerics.broken_stick import broken_sticks
from hivcohort.numerics.segments import Segments

# Few distinct days and values, so that ties, flat series and repeated days are common.
visits = st.tuples(st.integers(1, 12), st.integers(0, 4) | st.floats(0, 7, width=16))
cohorts = st.lists(st.lists(visits, min_size=1, max_size=9).map(sorted), min_size=1, max_size=4)


def search(cohort):
    person = np.repeat(np.arange(len(cohort)), [len(rows) for rows in cohort])
    time, value = np.concatenate(cohort, dtype=float).T
    return broken_sticks(Segments.of(person), time, value)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(cohorts)
def test_no_knot_on_a_fine_grid_is_better_and_no_later_one_is_as_good(cohort):
    for rows, knot, slope, level in zip(cohort, *search(cohort), strict=True):
        time, value = np.array(rows, dtype=float).T
        days = np.unique(time)
        if len(days) < 3:
            assert np.isnan(knot)
            continue
        ours = np.sum((value - level - slope * np.maximum(knot - time, 0)) ** 2)
        grid = np.arange(days[1], days[-1] + 0.01, 0.125)
        errors = np.array([squared_error(time, value, candidate) for candidate in grid])
        assert days[1] <= knot <= days[-1]
        assert ours == pytest.approx(squared_error(time, value, knot), abs=1e-9)
        assert ours <= errors.min() + 1e-9
        assert (errors[np.isin(grid, days) & (grid > knot)] > ours).all()


@pytest.mark.parametrize(
    ("rows", "knot", "slope"),
    [
        ([(10, 6), (20, 5), (40, 4.5), (50, 4.5)], 25, 0.1),
        ([(10, 3), (20, 4), (40, 4.5), (50, 4.5)], 25, -0.1),
        ([(10, 4), (20, 4), (30, 4)], 30, 0),
        ([(10, 5), (10, 7), (20, 4), (30, 4), (30, 4)], 20, 0.2),
    ],
    ids=["falling", "rising", "flat takes the latest", "two values on one day"],
)
def test_known_series(rows, knot, slope):
    found = search([rows])
    assert (found.knot[0], found.slope[0]) == pytest.approx((knot, slope))


def test_a_person_is_fitted_the_same_alone_and_last_in_a_large_cohort():
    random = np.random.default_rng(1)
    cohort = [
        np.column_stack([np.sort(t), random.normal(4, 1, 6)])
        for t in random.uniform(15, 365, (20_000, 6))
    ]
    assert np.array(search(cohort))[:, -1] == pytest.approx(np.ravel(search(cohort[-1:])), rel=1e-8)
