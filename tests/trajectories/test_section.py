"""From a study file's keys to the report, through the functions that the workflow calls."""

import re
from html import unescape
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from hivcohort.fitting.crosscheck import crosscheck
from hivcohort.fitting.headline import with_headlines
from hivcohort.report import section as sections
from hivcohort.trajectories import replicate, simulate
from hivcohort.trajectories.methods import gamm
from hivcohort.trajectories.prepare import prepare
from hivcohort.trajectories.report.section import build
from hivcohort.trajectories.scenarios import Scenario
from hivcohort.trajectories.settings import Settings


def fitted(folder, tables, engines=("python",), outcome=None, **keys):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    outcomes = {name: {"file": f"{name}.csv", **(outcome or {"time": "time"})} for name in tables}
    settings = Settings.model_validate({"outcomes": outcomes, **keys}, context={"folder": folder})
    cohort = prepare(settings)
    fits = [
        fit
        for task in settings.tasks()
        for engine in set(task.engines) & set(engines)
        for fit in import_module(task.module).run(cohort, settings, engine, **dict(task.arguments))
    ]
    return cohort, settings, with_headlines(fits)


def reported(cohort, settings, fits):
    checks = crosscheck(fits)
    section = build(cohort, settings, fits, checks)
    section.context |= {"cohort": cohort, "settings": settings, "fits": fits, "checks": checks}
    parts, _ = sections.render(section, "trajectories")
    html = parts["answer"] + parts["body"]
    return section, html, " ".join(unescape(re.sub("<[^>]*>", "", html)).split())


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are made, but not rendered, which takes most of the time."""
    monkeypatch.setattr(sections, "to_svg", lambda figure: "")


def test_two_markers_with_awkward_labels(tmp_path, cohort):
    tables = cohort(120)
    for table in tables.values():
        table["arm"] = table["backbone"].map({"AZT": "<script>$a$", "TDF": "b - c"})
    outcome = {"time": "time", "threshold": 5.8}
    models = {"haemoglobin": {"shape": "cubic", "covariates": []}}
    study = fitted(
        tmp_path, tables, outcome=outcome, group="arm", covariates=["sex"], models=models
    )
    section, html, text = reported(*study)
    assert "<script>" not in html
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert html.count("<img") == len(section.figures) == 14
    assert set(section.tables) == {
        *("bands", "rates", "differences", "model_comparison", "marginal_correlation")
    }
    methods = text.partition("for a manuscript")[2]
    assert "basis dimension 10) for each level of arm, adjusted for sex." in methods
    assert "a cubic function of time for each level of arm. " in methods
    assert not re.search(r"[a-z]\.[A-Z]", text)
    assert "rounding them to months" in methods
    assert "checked against R" not in methods
    keys = pd.concat([fit.estimates for fit in study[2]]).iloc[:, :8].drop(columns="primary")
    assert not keys.duplicated().any()


def test_a_wide_table_with_three_visits_and_zeros(tmp_path, undrawn):
    random = np.random.default_rng(1)
    counts = np.exp(random.normal(5.5, 0.5, (90, 1)) + random.normal(0, 0.2, (90, 3))).round()
    counts[:2, 0] = 0
    wide = pd.DataFrame(counts, columns=["a", "b", "c"]).assign(id=range(90))
    keys = {"wide": {"a": 0, "b": 20, "c": 96}, "time_unit": "weeks", "transform": "log"}
    study = fitted(tmp_path, {"cd4": wide}, outcome=keys | {"threshold": 5000})
    *_, text = reported(*study)
    assert "each zero (2 in all) was taken as" in text
    methods = text.partition("for a manuscript")[2]
    assert "basis dimension 3" in methods
    assert "Zero has no logarithm" in methods
    assert "not reached (not before 96.0)" in text


def test_small_counts_under_the_curves_are_masked(tmp_path, cohort, undrawn):
    data = cohort()["cd4"]
    data = data[data["id"].isin(data["id"].value_counts().index[:3]) | (data["time"] < 300)]
    section, *_ = reported(*fitted(tmp_path, {"y": data}, compare_models=False))
    printed = {note.get_text() for note in section.figures["curves_1"].axes[0].texts}
    assert "(<5)" in printed
    assert not {"(1)", "(2)", "(3)", "(4)"} & printed


def test_the_flow_counts_those_without_a_covariate(tmp_path, cohort):
    data = cohort()["cd4"]
    data["weight"] = data["age"].mask(data["id"].isin(data["id"].unique()[:7]))
    study, _, fits = fitted(tmp_path, {"y": data}, covariates=["weight"], compare_models=False)
    assert study.flow["people_removed"].sum() == 7 == data["id"].nunique() - fits[0].n_people


def test_models_that_cannot_be_fitted_still_give_a_report(tmp_path, cohort, undrawn):
    tables = {name: table.assign(value=1.0) for name, table in cohort(30).items()}
    section, _, text = reported(*fitted(tmp_path, tables))
    assert text.count("no curves could be fitted") == 2
    assert "slopes could not be estimated" in text
    assert all("not estimable" in line for line in section.summary)


@pytest.mark.parametrize(
    ("engines", "expected"),
    [
        (("python", "r"), r"checked against R’s gamm on a random \d+ people, and the two agreed"),
        (("r",), "estimates of a subsample alone"),
    ],
)
def test_a_subsample_is_declared(tmp_path, cohort, undrawn, monkeypatch, engines, expected):
    monkeypatch.setattr(gamm, "R_SIZE", 700)
    study = fitted(tmp_path, {"y": cohort(200)["cd4"]}, engines, compare_models=False)
    assert re.search(expected, reported(*study)[2])


def test_too_small_a_basis_is_noticed(tmp_path, cohort, undrawn):
    data = cohort()["cd4"]
    data["value"] += np.sin(data["time"] / 35)
    *_, text = reported(*fitted(tmp_path, {"y": data}, compare_models=False))
    assert "Is the basis large enough? No" in text


@pytest.mark.parametrize("markers", [1, 2])
def test_a_scenario_like_the_study(tmp_path, cohort, markers):
    tables = cohort(1500, markers=markers, r_e=0.6)
    weekly = {name: table.assign(time=table["time"] / 7) for name, table in tables.items()}
    keys = {"time": "time", "time_unit": "weeks", "min_age": 0}
    study = fitted(tmp_path, weekly, outcome=keys, group="backbone", compare_models=False)
    scenario = replicate.like_study(*study)
    assert scenario.groups == ("AZT", "TDF")
    assert scenario.cd4.sd_slope_per_year == pytest.approx(0.3, rel=0.1)
    assert (scenario.cd4.gains[0], scenario.cd4.days[0]) == pytest.approx((0.77, 215), rel=0.15)
    assert scenario.r_e == pytest.approx(0.6 * (markers - 1), abs=0.1)
    again = simulate.draw(scenario, np.random.default_rng(1))
    assert len(again) == markers
    assert len(again["cd4"]) == pytest.approx(len(tables["cd4"]), rel=0.1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"methods": ["joint"]}, "needs two outcomes"),
        ({"models": {"cd5": {}}}, "Did you mean 'cd4'"),
        ({"models": {"cd4": {"covariates": ["age"]}}}, "list that under `covariates`"),
        ({"joint": {"outcomes": ["cd4", "cd4"]}}, "two different outcomes"),
        (
            {"outcomes": {"y": {"file": "a", "time": "t", "transform": "log", "threshold": 0}}},
            "must be positive",
        ),
    ],
)
def test_settings_that_contradict_each_other(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings.model_validate({"outcomes": {"cd4": {"file": "a.csv", "time": "t"}}, **keys})


def test_time_zero_is_named(tmp_path, cohort, undrawn):
    tables = {"marker": next(iter(cohort(30).values()))}
    _, _, text = reported(*fitted(tmp_path, tables, time_zero="challenge", compare_models=False))
    assert "by time since challenge" in text and "Time was in days since challenge" in text
    assert "ART" not in text


def opening(text):
    return text.partition(": the curves")[0]


@pytest.mark.parametrize(
    ("keys", "change", "said"),
    [
        ({"shape": "linear"}, lambda rows: rows["value"], "Try shape: spline"),
        (
            {"time_scale": "linear"},
            lambda rows: rows["value"] + 3 * (rows["time"] > 0),
            "model failed",
        ),
        ({}, lambda rows: np.exp(3 * rows["value"]), "residuals are skewed"),
    ],
)
def test_a_failed_check_is_beside_the_answer_and_not_in_the_manuscript(
    tmp_path, cohort, undrawn, keys, change, said
):
    data = cohort(300)["cd4"].assign(value=change)
    section, _, text = reported(*fitted(tmp_path, {"y": data}, compare_models=False, **keys))
    assert said in opening(text).replace("`", "")
    assert said in " ".join(section.summary).replace("`", "")
    assert not re.search("failed|`|Try", text.partition("for a manuscript")[2])


def test_a_model_that_fits_has_no_caution(tmp_path, cohort):
    assert not fitted(tmp_path, {"y": cohort(300)["cd4"]}, compare_models=False)[2][0].cautions


@pytest.mark.parametrize("headline", [None, "gamm", "joint"])
def test_the_headline_opens_the_report(tmp_path, cohort, undrawn, headline):
    study = fitted(tmp_path, cohort(), compare_models=False, headline=headline)
    section, _, text = reported(*study)
    expected = {headline} if headline else {"gamm", "joint"}
    assert {fit.key.method for fit in study[2] if fit.headline} == expected
    answer = sections.render(section, "trajectories")[0]["answer"]
    assert ("with 95% CIs" in answer, "That is the correlation" in answer) == (
        "gamm" in expected,
        "joint" in expected,
    )
    assert text.count("That is the correlation") == 1


def test_viral_load_is_on_a_log_axis_with_its_limit_marked(tmp_path, undrawn):
    scenario = Scenario(design="trial", people=20, markers=1, trial={"curve": "two_phase"})
    data = simulate.draw(scenario, np.random.default_rng(1))["first"]
    copies = (10 ** data["value"]).round()
    data["value"] = copies.astype(str).mask(copies < 200, "<200")
    keys = {"time": "time", "marker": "viral_load", "transform": "log10"}
    study = fitted(tmp_path, {"rna": data}, outcome=keys, group="arm", compare_models=False)
    figures = reported(*study)[0].figures
    assert figures["curves_1"].axes[0].get_yscale() == "log"
    assert figures["differences_1"].axes[0].get_yscale() == "log"
    (marked,) = (
        line for line in figures["exploration_1"].axes[0].lines if line.get_marker() == "v"
    )
    assert len(marked.get_xdata()) == (copies < 200).sum() > 0


@pytest.mark.parametrize("group", ["arm", None])
def test_the_visits_model_opens_with_the_plans_comparison(tmp_path, undrawn, group):
    scenario = Scenario(design="trial", people=20, markers=1, trial={"curve": "two_phase"})
    data = simulate.draw(scenario, np.random.default_rng(1))["first"]
    copies = (10 ** data["value"]).round()
    data["value"] = copies.astype(str).mask(copies < 400, "<400")
    data["visit"] = np.array(["Entry", "W4", "W12", "W24"])[
        np.searchsorted([9, 50, 99], data["time"])
    ]
    keys = {"shape": "visits", "group": group, "primary_visit": 28, "visit_column": "visit"}
    data["time"] = data["visit"].map({"Entry": 0, "W4": 28, "W12": 84, "W24": 168})
    study = fitted(tmp_path, {"viral_load": data}, **keys)
    section, _, text = reported(*study)
    what = "ratio of fold changes, treated vs control" if group else "fold change"
    assert f"from day 0 to day 28: {what}, " in text
    assert ("The fold change was" in text) == ("The primary comparison was" in text) == bool(group)
    assert "Visits were at 28, 84 and 168 days" in text
    assert what in section.summary[1]
    assert "spline" not in text


def test_each_visits_mean_has_its_number_of_people_unless_they_are_few(tmp_path, undrawn):
    scenario = Scenario(design="trial", people=40, markers=1, trial={"visits": "dense"})
    data = simulate.draw(scenario, np.random.default_rng(1))["first"]
    late = (data["time"] == 84) & (data["id"] < 6) | (data["time"] == 56) & (data["id"] < 20)
    data = data[data["time"].isin([0, 28]) | late]
    *_, text = reported(*fitted(tmp_path, {"y": data}, shape="visits", group="arm"))
    counts = data[data["time"] == 28].groupby("arm").size()
    assert re.findall(r"; n = (\d+)", text) == list(map(str, counts))
    assert "would give a small one away" in text


def test_keys_of_the_visits_model_need_its_shape(tmp_path):
    with pytest.raises(ValidationError, match="needs `shape: visits`"):
        fitted(tmp_path, {"cd4": pd.DataFrame()}, adjust_for_baseline=False)


def test_two_phase_decay_beside_a_spline(tmp_path, undrawn):
    scenario = Scenario(design="decay", people=16, decay={"visits": "sparse"})
    tables = simulate.draw(scenario, np.random.default_rng(1))
    tables["other"] = tables["viral_load"]
    keys = {"group": "arm", "methods": ["gamm"], "headline": "gamm", "compare_models": False}
    keys["models"] = {"viral_load": {"shape": "biphasic"}}
    with pytest.raises(ValidationError, match="needs log10 values"):
        fitted(tmp_path, tables, outcome={"time": "time", "transform": "none"}, **keys)
    study = fitted(tmp_path, tables, outcome={"time": "time", "scale": "log10"}, **keys)
    section, _, text = reported(*study)
    assert {"phases_1", "predictive_1", "curves_1", "rates_2"} <= set(section.figures)
    assert "Second half-life (days)" in text and "Each had a mean for each level of arm." in text
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert [fit.key.method for fit in study[2] if fit.headline] == ["biphasic", "gamm"]
