"""Intervals and P values against known truths. The whole grid is in benchmarks/validation."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from setpoint_cohorts import cohort

from hivcohort import setpoint
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods.checks import sloping_plateau
from hivcohort.setpoint.methods.marginal import OWN_SDS
from hivcohort.setpoint.methods.random_change_point import maxima
from hivcohort.setpoint.methods.random_change_point.two_phase import LEVEL, TwoPhase
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.settings import Options
from hivcohort.setpoint.simulate import draw


def holds(term, truth):
    return term.conf_low <= truth <= term.conf_high


def times_covered(cohorts, method, name, truth, intervals):
    fits = (setpoint.fit(data, method, intervals=intervals) for data in cohorts)
    return sum(holds(fit[name], truth) for fit in fits)


def test_a_gives_each_group_its_own_t_interval():
    data = cohort(people=15, difference=0, arms=3, sd_ratio=3, days=(150,))
    fit = setpoint.fit(data, "A", group="arm")
    for arm, values in data.groupby("arm", observed=True)["value"]:
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        assert fit[f"setpoint[{arm}]"][3:5] == pytest.approx(expected)


def test_a_group_of_one_borrows_the_variance_of_the_others():
    data = cohort(people=20, days=(150,)).assign(site=lambda rows: rows["id"] == 0)
    expected = stats.ttest_ind(data["value"][:1], data["value"][1:]).pvalue
    assert setpoint.fit(data, "A", group="site")["site[True]"].p_value == pytest.approx(
        expected, 1e-3
    )


@pytest.mark.parametrize("method", "ABCD")
def test_calibration_changes_no_estimate_or_standard_error(method):
    data = cohort(people=8, difference=0.5)
    new, old = (
        setpoint.fit(data, method, group="arm", intervals=i) for i in ("calibrated", "wald")
    )
    columns = ["term", "estimate", "std_error"]
    assert new.estimates[columns].equals(old.estimates[columns])
    assert new["arm[treated]"].p_value > old["arm[treated]"].p_value


@pytest.mark.parametrize("method", "ABD")
def test_censoring_makes_no_false_difference_of_unequal_variances(method):
    data = cohort(people=400, difference=0, sd_ratio=2.5, limit=4.2, days=(20, 50, 150, 240))
    own, shared = (
        setpoint.fit(data, method, group="arm", intervals=i) for i in ("calibrated", "wald")
    )
    assert OWN_SDS in own.messages and holds(own["arm[treated]"], 0)
    assert shared["arm[treated]"].estimate > own["arm[treated]"].estimate + 0.2


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("method", "ABD")
def test_an_arm_wholly_censored_has_one_sided_limits(method, side):
    data = cohort(people=10, difference=-8, limit=1.7)
    data = data.assign(value=4 - side * (data["value"] - 4), censored=-side * data["censored"])
    fit = setpoint.fit(data, method, group="arm")
    found = fit["arm[treated]"]
    assert fit.status == ("fallback" if method == "D" else "boundary")
    assert found.estimate == side * np.inf and found.p_value < 0.01
    assert holds(found, 8 * side) and not holds(found, side)
    assert np.isfinite(fit["setpoint[control]"][1:5]).all()


def test_a_one_sided_limit_is_where_the_likelihood_ratio_is_one_in_twenty():
    data = cohort(people=10, difference=-8, limit=1.7, days=(200,))
    values = data.loc[data["arm"] == "control", "value"]
    limit = setpoint.fit(data, "A", group="arm")["arm[treated]"].conf_high

    def highest(difference):
        def loss(point):
            normal = stats.norm(point[0], np.exp(point[1]))
            return -normal.logpdf(values).sum() - 5 * normal.logcdf(1.7 - difference)

        return -optimize.minimize(loss, [4, 0]).fun

    assert np.exp(highest(limit) - highest(-50)) == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("noise", [0.08, 0.02])
def test_censored_b_fits_when_the_noise_is_small(noise):
    scenario = {"people": 40, "sd_setpoint": 1.2, "sd_residual": noise, "limit": 4}
    fits = [setpoint.fit(cohort(seed, **scenario, days=(300, 330, 360)), "B") for seed in range(12)]
    assert {fit.status for fit in fits} == {"converged"}
    assert np.mean([fit["setpoint"].estimate for fit in fits]) == pytest.approx(4.2, abs=0.15)


def test_ds_change_point_is_covered_when_slopes_vary():
    cohorts = [cohort(seed, people=200, sd_slope=0.009) for seed in range(12)]
    assert times_covered(cohorts, "D", "log_change_point", 4, "calibrated") >= 10
    assert times_covered(cohorts, "D", "log_change_point", 4, "wald") <= 6


def test_one_very_late_change_point_does_not_blur_the_common_slope():
    late = cohort(2, people=2, log_change_point=5.4, sd_log_change_point=0, sd_slope=0)
    fit = setpoint.fit(pd.concat([cohort(people=15, sd_slope=0), late[:8].assign(id=99)]))
    assert fit["slope"].conf_high - fit["slope"].estimate < 2.2 * fit["slope"].std_error


def test_cs_interval_allows_for_the_bias_of_its_search():
    cohorts = [cohort(seed, people=2000, sd_log_change_point=0.35) for seed in range(20)]
    assert times_covered(cohorts, "C", "setpoint", 4.2, "calibrated") >= 17
    assert times_covered(cohorts, "C", "setpoint", 4.2, "wald") <= 12


def test_a_level_plateau_is_seldom_doubted():
    doubted = 0
    for seed in range(150):
        data = cohort(seed, people=(8, 60)[seed % 2], sd_log_change_point=0.3, heavy_tails=True)
        doubted += len([*sloping_plateau(setpoint.fit(data, "A"), Loads.of(data, Options()), 120)])
    assert doubted <= 5


@pytest.mark.parametrize("method", "BDE")
def test_a_difference_in_early_loads_does_not_pass_for_one_in_set_point(method):
    scenario = Scenario(people=300, difference=0, sd_setpoint=0.4, slope=0.05, fall_ratio=0.4)
    fit = setpoint.fit(draw(scenario, np.random.default_rng(1)), method, group="arm")
    assert fit.status == "converged" and abs(fit["arm[treated]"].estimate) < 0.12


def test_the_people_explored_in_a_large_study_come_from_both_arms(monkeypatch):
    monkeypatch.setattr(maxima, "MOST_EXPLORED", 100)
    data, options = (
        draw(Scenario(people=400, difference=2), np.random.default_rng(1)),
        Options(group="arm"),
    )
    model = TwoPhase.of(loads := Loads.of(data, options), options)
    everyone, (explored, *_) = maxima.highest_maximum(model, loads, options)
    arm = model.blocks[LEVEL].start + 1
    assert explored.parameters[arm] == pytest.approx(everyone.solution.parameters[arm], rel=0.25)
