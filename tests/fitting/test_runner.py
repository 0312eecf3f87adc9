from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from setpoint_cohorts import cohort

from hivcohort import r, setpoint
from hivcohort.fitting.crosscheck import crosscheck
from hivcohort.fitting.headline import with_headlines
from hivcohort.fitting.results import Fit, Key, select
from hivcohort.fitting.runner import Variant, attempt, subsample
from hivcohort.fitting.terms import Term
from hivcohort.setpoint.methods import METHODS
from hivcohort.setpoint.settings import Settings

BLANK = Fit(Key("analysis", "outcome", "B"))


def test_a_subsample_is_the_same_whole_people_in_any_order():
    data = pd.DataFrame({"id": np.repeat(np.arange(50), 3)})
    chosen = subsample(data, 10)
    assert len(chosen) == 30
    assert set(subsample(data[::-1], 10).index) == set(chosen.index)


def test_r_fits_from_several_threads_each_get_their_own_result():
    tables = [cohort(seed, people=10 + seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda data: setpoint.fit(data, "B", "r"), tables))
    expected = [setpoint.fit(data, "B")["setpoint"].estimate for data in tables]
    assert [fit["setpoint"].estimate for fit in fits] == pytest.approx(expected, abs=1e-5)


def test_rs_warnings_reach_the_fit_unless_silenced_by_name(tmp_path):
    source = tmp_path / "warns.R"
    source.write_text('f <- function() { warning("odd"); warning("harmless"); list(x = 1) }')

    def estimate():
        r.call(source, "f", silence=["harmless"])
        return BLANK

    assert attempt(BLANK, estimate, []).messages == ("R warned: odd",)


def test_nlme_is_not_called_converged_after_a_step_that_was_not():
    data = cohort(1, people=10, sd_log_change_point=0.01)
    fit = setpoint.fit(data, engine="r", retry_nlme=False)
    assert fit.status == "fallback" and "did not converge" in fit.messages[0]


def test_a_variant_gets_the_verdict_that_a_main_fit_would():
    fit = setpoint.fit(cohort(people=20), random_slope=True)
    ours, theirs = (
        replace(fit, engine=engine, terms=(fit["sd_slope"]._replace(estimate=sd),))
        for engine, sd in (("python", 0.003), ("r", 0.001))
    )
    as_variant = Variant("any", None).summary
    for pair in ([ours, theirs], [as_variant(ours), as_variant(theirs)]):
        assert crosscheck(pair)["verdict"][0] == "differ"


@pytest.mark.parametrize(
    ("days", "wanted", "headline"),
    [((14, 28, 56, 140, 224), None, "D"), ((14, 28, 56, 140, 224), "A", "A"), ((168,), "B", "A")],
)
def test_the_headline_is_the_first_choice_that_could_be_fitted(days, wanted, headline):
    data = cohort(people=30, days=days)
    settings = Settings(
        data={"file": "loads.csv", "time": "day"}, headline=wanted, sensitivity=False
    )
    fits = with_headlines([f for m in "ABD" for f in METHODS[m].run(data, settings, "python")])
    (found,) = select(fits, headline=True)
    assert found.key.method == headline and found.estimates["headline"].all()


def test_a_name_is_made_of_its_parts():
    assert Term("mean", 0, level="a]b", time=0.5, marker="cd4").name == "cd4: mean[a]b]@0.5"
    assert Term("arm", 0, level="x", acts_on="slope").transformed(abs).name == "slope:arm[x]"


@pytest.mark.parametrize("leavers", [0, 4])
def test_the_common_people_are_fitted_anew_only_if_someone_left(leavers):
    data = cohort(people=20)
    gone = data["id"].isin(data["id"].unique()[:leavers])
    settings = Settings(data={"file": "loads.csv", "time": "day"}, sensitivity=False)
    fits = METHODS["C"].run(data[~gone | (data["time"] < 60)], settings, "python")
    (common,) = select(fits, variant="common_people")
    alone = setpoint.fit(data[~gone], "C")
    assert common["setpoint"].numbers == pytest.approx(alone["setpoint"].numbers, nan_ok=True)
    assert (common.n_people, common.primary, common.rank) == (20 - leavers, False, None)
    assert (common.seconds > 0) == bool(leavers)
