"""Intervals for correlations against the observed information, and their own P values."""

import numpy as np
import pytest

from hivcohort.numerics.linear_mixed.correlations import ScoringStep, invert_test, scoring_step
from hivcohort.numerics.linear_mixed.residuals import Paired, Role
from hivcohort.numerics.linear_mixed.rows import MixedRows
from hivcohort.numerics.linear_mixed.search import fit_mixed_model


def test_with_many_normal_people_it_is_the_usual_interval():
    random, people = np.random.default_rng(0), 30_000
    person = np.arange(people).repeat(2 * random.integers(1, 4, people))
    second = np.arange(len(person)) % 2
    marker, mixing = np.eye(2)[second], np.array([[1, 0.5], [0, 1]])
    effects = (marker * (random.normal(size=(people, 2)) @ mixing)[person]).sum(axis=1)
    response = effects + (random.normal(size=(len(person) // 2, 2)) @ mixing).ravel()
    rows = MixedRows(response, marker, marker, person, None, Role.FIRST_OF_PAIR + second)
    fit = fit_mixed_model([rows], residuals=Paired())

    def correlations(components):
        both = components.effect_covariance, Paired.covariance(components.residual_parameters)
        return np.array([each[0, 1] / each.diagonal().prod() ** 0.5 for each in both])

    step = scoring_step([rows], fit.components, fit.coefficients, fit.covariance)
    found = step.correlations(np.eye(4)[::2], np.eye(4)[1::2], people - 1, 0.95)
    errors = fit.standard_errors(correlations)
    assert step.shares.sum(axis=0) == pytest.approx(0, abs=1e-4)
    assert found.estimate == pytest.approx(correlations(fit.components))
    assert found.std_error == pytest.approx(errors, rel=0.04)
    assert found.high - found.low == pytest.approx(2 * 1.96 * errors, rel=0.04)


def test_an_interval_holds_its_estimate_and_agrees_with_its_p_value():
    random, count = np.random.default_rng(1), 20_000
    roots = random.normal(size=(count, 2, 2)) * (random.random((count, 1, 2)) < [1, 0.5])
    fitted = (roots @ roots.mT).reshape(count, 4)[:, [0, 1, 3]]
    noise = random.normal(size=(count, 3, 5)) * np.geomspace(0.01, 3, count)[:, None, None]
    stepped = fitted + 2 * (noise @ random.normal(size=(count, 5, 1)))[:, :, 0]
    found = invert_test(fitted, stepped, noise @ noise.mT, 0.95)
    ordered = np.diff(
        [-np.ones(count), found.low, found.estimate, found.high, np.ones(count)], axis=0
    )
    assert (ordered >= 0).all()
    assert (found.high > found.low).all()
    assert ((found.p_value < 0.05) == (found.low * found.high > 0)).all()
    assert 0.2 < (found.p_value < 0.05).mean() < 0.8


@pytest.mark.parametrize(("spread", "ratio"), [(0.5, 1), (1, 1), (2, 2)])
def test_shares_can_widen_the_models_standard_error_but_not_narrow_it(spread, ratio):
    people, basis = 2000, np.array([[[1.0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, 0], [0, 1]]])
    model = np.diag([2.0, 1, 2]) / people  # of a normal sample's covariances
    shares = np.random.default_rng(1).multivariate_normal(np.zeros(3), model / people, people)
    step = ScoringStep(basis, np.array([1.0, 0, 1]), spread * shares, model)
    found = step.correlations(np.array([[1.0, 0]]), np.array([[0, 1.0]]), people - 1, 0.95)
    assert found.std_error[0] == pytest.approx(ratio / people**0.5, rel=0.05)
