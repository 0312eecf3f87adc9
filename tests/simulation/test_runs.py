"""The runs themselves, for every analysis."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hivcohort.errors import InputError
from hivcohort.setpoint.simulate import draw
from hivcohort.simulation.runs import generator, run_batch, scenario_of
from hivcohort.simulation.settings import Series, Simulation


def runs_of(numbers, tmp_path, engine="python", **keys):
    (series,) = Simulation(**keys).series
    return run_batch(series, scenario_of(series, tmp_path), engine, numbers).drop(columns="seconds")


@pytest.mark.parametrize(
    ("analysis", "scenario"),
    [
        ("setpoint", {"people": 20}),
        ("setpoint", {"people": 20, "difference": 0.5, "limit": 3.5}),
        ("single_copy", {}),
        ("trajectories", {"people": 120}),
    ],
)
def test_a_run_is_the_same_in_any_batch_and_beside_any_methods(tmp_path, analysis, scenario):
    keys = {"analysis": analysis, "scenario": scenario}
    methods = import_module(f"hivcohort.{analysis}.replicate").METHODS
    both = runs_of(range(1, 3), tmp_path, **keys)
    assert set(both["method"][both["estimate"].notna()]) == set(methods)
    alone = runs_of(range(2, 3), tmp_path, methods=methods[-1:], **keys)
    within = both[(both["run"] == 2) & (both["method"] == methods[-1])].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, within, check_exact=True)


def test_the_published_random_numbers_are_still_the_ones_drawn():
    """The figures in docs/papers can be remade only while these hold."""
    streams = [series.stream for series in Simulation(ready="setpoint_table_3").series]
    assert streams == [186486667128630, 15782716482018]
    expected = np.random.default_rng([1, streams[0], 7]).random()
    assert generator(1, streams[0], 7).random() == expected


def test_a_run_can_be_redrawn_and_its_estimate_checked_by_hand(tmp_path):
    (series,) = Simulation(analysis="setpoint").series
    data = draw(scenario_of(series, tmp_path), generator(1, series.stream, 5))
    (row,) = runs_of(range(5, 6), tmp_path, analysis="setpoint", methods=["A"]).itertuples()
    first_after_cutoff = data["value"][data["time"] == 140]
    assert (row.truth, row.estimate, row.std_error) == pytest.approx(
        (4.2, first_after_cutoff.mean(), stats.sem(first_after_cutoff))
    )


def test_runs_and_seeds_give_independent_cohorts(tmp_path):
    keys = {"analysis": "setpoint", "scenario": {"people": 10}, "methods": ["A"]}
    one, two = (runs_of(range(1, 201), tmp_path, seed=s, **keys)["estimate"] for s in (1, 2))
    assert pd.concat([one, two]).is_unique
    assert max(abs(one.corr(two)), abs(one.autocorr())) < 3 / np.sqrt(200)


def test_both_engines_fit_the_same_cohorts(tmp_path):
    keys = {"analysis": "setpoint", "scenario": {"people": 20}, "methods": ["B"]}
    python, r = (runs_of(range(1, 4), tmp_path, engine, **keys) for engine in ("python", "r"))
    assert (abs(python["estimate"] - r["estimate"]) < 0.001 * r["std_error"]).all()


def test_a_model_that_cannot_be_fitted_keeps_its_row_and_logs_why(tmp_path, capsys):
    keys = {"analysis": "setpoint", "scenario": {"days": [14, 28]}, "methods": ["A"]}
    assert runs_of(range(1, 3), tmp_path, **keys)["status"].tolist() == ["not_estimable"] * 2
    assert "day 120" in capsys.readouterr().out


def test_a_parameter_that_does_not_suit_the_study_is_named(tmp_path):
    default = scenario_of(Series("trajectories", False, {}, 1, None), tmp_path)
    pd.to_pickle(default, tmp_path / "trajectories.scenario.pickle")
    with pytest.raises(InputError, match="one value for each regimen"):
        scenario_of(Series("trajectories", True, {"shares": (1.0,)}, 1, None), tmp_path)


def test_a_scenario_whose_data_make_no_sense_is_named(tmp_path):
    with pytest.raises(InputError, match=r"simulated cohort of setpoint \(setpoint = 20000\)"):
        runs_of(range(1, 2), tmp_path, analysis="setpoint", scenario={"setpoint": 20000})
