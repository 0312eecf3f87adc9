import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hivcohort.simulation.performance import measures, median, performance, with_estimators_pooled
from hivcohort.simulation.runs import COLUMNS

TRUTH, BIAS, SD = 1.0, 0.2, 0.5


def z_tests(random, runs):
    """Estimates that are biased, with standard errors that are noisy and too small."""
    estimate = random.normal(TRUTH + BIAS, SD, runs)
    return pd.DataFrame(
        {
            "estimate": estimate,
            "std_error": 0.4 * np.sqrt(random.chisquare(9, runs) / 9),
            "conf_low": estimate - 0.8,
            "conf_high": estimate + 0.8,
            "p_value": 2 * stats.norm.sf(np.abs(estimate) / SD),
        }
    )


ERRORS = stats.norm(BIAS, SD)
THEORY = {
    "mean": TRUTH + BIAS,
    "median": TRUTH + BIAS,
    "bias": BIAS,
    "empirical_se": SD,
    "model_se": 0.4,
    "rms_error": np.hypot(BIAS, SD),
    "median_absolute_error": stats.foldnorm(BIAS / SD, scale=SD).median(),
    "coverage": ERRORS.cdf(0.8) - ERRORS.cdf(-0.8),
    "power": stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, ((TRUTH + BIAS) / SD) ** 2),
}


@pytest.fixture(scope="module")
def repeated():
    random = np.random.default_rng(1)
    return [measures(z_tests(random, 400), TRUTH) for _ in range(600)]


@pytest.mark.parametrize("name", THEORY)
def test_each_measure_matches_theory_and_its_error_matches_its_spread(repeated, name):
    values, errors, _ = np.array([study[name] for study in repeated]).T
    assert values.mean() == pytest.approx(THEORY[name], abs=4 * stats.sem(values))
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)


def runs_of(*rows):
    model = ("copies", "D", "main", "quadrature", "python", True)
    return pd.DataFrame(
        [(run, *model, status, 0.1, 0.0, *term) for run, status, *term in rows], columns=COLUMNS
    )


def test_failed_and_missing_fits_are_counted_and_infinite_estimates_stay_out_of_means():
    nan, inf = np.nan, np.inf
    runs = runs_of(
        (1, "converged", "log_ratio", 1.0, 1.0, -1.0, 3.0, 0.3),
        (2, "fallback", "log_ratio", 3.0, 1.0, 1.0, 5.0, 0.01),
        (3, "boundary", "log_ratio", -inf, nan, -inf, 0.5, 0.2),
        (4, "failed", "", nan, nan, nan, nan, nan),
    )
    found = performance(runs, count=5).set_index("measure")
    assert found.loc[["failures", "boundary", "fallback"], "value"].tolist() == [0.4, 0.2, 0.2]
    assert found.loc["bias", ["value", "runs"]].tolist() == [2, 2]
    assert found.loc["median", ["value", "runs"]].tolist() == [1, 3]
    assert found.loc["coverage", "value"] == pytest.approx(2 / 3)
    assert found.loc["power", "value"] == pytest.approx(1 / 3)


def test_estimators_that_take_turns_are_one_model_but_rivals_are_two():
    runs = runs_of(*[(run, "converged", "log_ratio", run, 1, -1, 3, 0.3) for run in (1, 2, 3)])
    in_turn = runs.assign(estimator=["reml", "censored", "reml"])
    rivals = pd.concat(runs.assign(method="B", estimator=name) for name in ("lme", "lmer"))
    found = performance(with_estimators_pooled(pd.concat([in_turn, rivals], ignore_index=True)), 3)
    failures = found[found["measure"] == "failures"].set_index("estimator")["value"]
    assert failures.to_dict() == {"censored or reml": 0, "lme": 0, "lmer": 0}


def test_a_method_that_always_fails_has_only_its_failures():
    found = performance(runs_of((1, "failed", "", *[np.nan] * 5)), count=1)
    assert dict(zip(found["measure"], found["value"], strict=True)) == {
        "failures": 1,
        "boundary": 0,
        "fallback": 0,
    }


@settings(derandomize=True)
@given(st.lists(st.floats(-1e6, 1e6), min_size=2))
def test_the_median_is_numpys_and_its_error_is_never_negative(values):
    found = median(np.array(values))
    assert found.value == pytest.approx(np.median(values))
    assert found.mc_error >= 0
