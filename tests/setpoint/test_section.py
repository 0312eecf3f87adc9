"""The report is built whatever the fits found, and says what they found."""

import html
import re
from importlib import import_module

import numpy as np
import pytest
import yaml
from setpoint_cohorts import cohort, peaked

from hivcohort.config import load_study
from hivcohort.fitting.headline import with_headlines
from hivcohort.pipeline.sections import analysis_section
from hivcohort.report.section import render
from hivcohort.setpoint.prepare import prepare

DATA = cohort(people=24, difference=-0.6)


def report(folder, data, engines=("python",), **keys):
    """The section, its text and its figures."""
    data.to_csv(folder / "loads.csv", index=False)
    source = {"file": "loads.csv", "time": "time", "scale": "log10"}
    (study := folder / "study.yaml").write_text(
        yaml.safe_dump({"setpoint": {"data": source} | keys})
    )
    settings = load_study(study).setpoint
    clean = prepare(settings)
    fits = [
        fit
        for task in settings.tasks()
        for engine in sorted(set(engines) & set(task.engines))
        for fit in import_module(task.module).run(clean, settings, engine, **dict(task.arguments))
    ]
    section = analysis_section(clean, settings, with_headlines(fits))
    parts, figures = render(section, "setpoint")
    words = html.unescape(re.sub("<[^>]*>", "", parts["answer"] + parts["body"])).split()
    assert not {"nan", "None", "inf"} & {word.strip("(),.%") for word in words}
    return section, " ".join(words), figures


def test_a_censored_adjusted_trial_has_every_part(tmp_path):
    data = DATA.assign(
        value=np.where(DATA["value"] < 3, "<3", DATA["value"].round(3).astype(str)),
        age=20 + DATA["id"] % 7,
    )
    plan = {"days": [28, 84, 168], "runs": 10, "people": 15}
    section, text, figures = report(tmp_path, data, group="arm", covariates=["age"], design=plan)
    assert set(figures) == {
        *("methods", "profiles", "contrasts", "change_points"),
        *("sensitivity", "predictive", "individuals", "residuals"),
    }
    assert f"{section.context['headline']['setpoint'].estimate:.2f} log10 copies/mL" in text
    for phrase in (
        *("adjusted difference of treated from control", "crude", "Half the limit substituted"),
        *("Cut-off day 90", "Random slope", "entered by their censored likelihood"),
        "10 simulated studies of 15 people",
    ):
        assert phrase in text
    assert len(section.restricted["people"]) == 24


def test_a_covariate_that_was_left_out_is_not_claimed(tmp_path):
    data = DATA.assign(site=DATA["id"] % 2)
    _, text, _ = report(tmp_path, data, group="arm", covariates=["site"], methods=["B"])
    assert "The difference of treated" in text and "regressed on arm, and" in text
    assert "adjusted for site" not in text and "B adjusted" not in text


def test_an_arm_wholly_censored_has_a_one_sided_headline(tmp_path):
    data = DATA.assign(value=DATA["value"].astype(str).where(DATA["arm"] == "control", "<1.7"))
    _, text, figures = report(tmp_path, data, group="arm", methods=["A", "B"])
    assert "treated from control is under −" in text and "one-sided limit" in text
    assert "Limit substituted" in text and "sensitivity" in figures
    assert "where the likelihood ratio is 1 in 20" in text


@pytest.mark.parametrize("method", "DE")
def test_a_censored_plateau_is_not_inferred_from_the_other_arms_fall(tmp_path, method):
    data = cohort(people=10, difference=0)
    seen = (data["arm"] == "control") | (data["time"] < 60)
    data = data.assign(value=data["value"].astype(str).where(seen, "<1.7"))
    keys = {"methods": ["B", method], "sensitivity": False}
    section, text, _ = report(tmp_path, data, group="arm", **keys)
    quoted, other = section.context["headline"], section.context["main"][method]
    assert quoted.key.method == "B" and other.status == "fallback"
    assert other["arm[treated]"].conf_high == quoted["arm[treated]"].conf_high < 0
    assert "The whole plateau of `arm` treated is censored" in text


@pytest.mark.parametrize("headline", "BD")
def test_a_failed_check_opens_the_report_and_stays_out_of_the_manuscript(tmp_path, headline):
    data = DATA.assign(value=DATA["value"] + np.maximum(DATA["time"] - 120, 0) / 100)
    keys = {"methods": ["B", "D"], "headline": headline, "sensitivity": False}
    section, text, _ = report(tmp_path, data, **keys)
    assert "still climbs" in text.partition("The methods compared")[0]
    assert any("still climbs" in line for line in section.summary)
    assert "still climbs" not in text.partition("We analysed")[2]


def test_methods_that_disagree_are_named_and_a_true_model_raises_no_doubt(tmp_path):
    assert not report(tmp_path, DATA, methods=["A", "B", "D"], sensitivity=False)[0].context[
        "doubts"
    ]
    data = DATA.assign(value=DATA["value"] + 1.5 * (DATA["time"] == 140))
    section = report(tmp_path, data, methods=["A", "B"], sensitivity=False)[0]
    assert any("disagree on the set point" in line for line in section.summary)


def test_a_large_cohort_is_checked_on_a_subsample(tmp_path):
    data, keys = cohort(people=5200, days=(150, 200)), {"methods": ["A"], "sensitivity": False}
    text = report(tmp_path, data, engines=("python", "r"), **keys)[1]
    assert (
        "R confirms the arithmetic on a subsample" in text
        and "5,200 people by" in text
        and "on a random subsample" in text
    )
    assert "only to a subsample" in report(tmp_path, data, engines=("r",), **keys)[1]


def test_with_r_alone_the_papers_fit_is_quoted(tmp_path):
    _, text, _ = report(tmp_path, DATA, engines=("r",), sensitivity=False)
    assert "As in the paper, it was fitted by nlme" in text


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (DATA[DATA["id"] == 0], "No method could estimate"),
        (DATA.assign(value=4), "No method could estimate"),
        (DATA[DATA["time"] == 168], "by Method A"),
        (DATA[DATA["time"] < 120], "Method B gave no estimate. Nobody has a value from day 120"),
        (DATA[DATA["time"] > 160], "by Method B"),
    ],
    ids=["one person", "constant", "one value each", "nobody stays", "only late values"],
)
def test_a_method_that_fails_does_not_lose_the_others(tmp_path, data, phrase):
    assert phrase in report(tmp_path, data)[1]


@pytest.mark.parametrize(("leaving", "shown"), [(4, False), (8, True)])
def test_those_who_left_are_compared_unless_they_are_too_few(tmp_path, leaving, shown):
    highest = DATA.groupby("id")["value"].mean().nlargest(leaving).index
    data = DATA[~DATA["id"].isin(highest) | (DATA["time"] < 100)]
    table = report(tmp_path, data, methods=["A"])[0].context["leavers"]
    assert (table is not None) == shown
    if shown:
        column = table.set_index("")["Left early"]
        early = data[data["time"].between(15, 100)].groupby("id")["value"].mean()
        gap = early[highest].mean() - early.drop(highest).mean()
        found = float(column["Early load, against those who stayed"].split()[0])
        assert column["People"] == "8" and found == pytest.approx(gap, abs=0.006)


def test_time_zero_is_named_and_a_collapse_opens_the_report(tmp_path):
    treated = (DATA["id"] % 3 == 0) & (DATA["time"] > 100)
    data = DATA.assign(value=DATA["value"].astype(str).mask(treated, "<1.7"))
    keys = {"methods": ["B"], "sensitivity": False, "time_zero": "challenge"}
    section, text, _ = report(tmp_path, data, **keys)
    assert "looks like ART" in text.partition("The methods compared")[0]
    assert "days after challenge" in text and "infection" not in text
    assert section.figures["profiles"].axes[0].get_xlabel() == "Days since challenge"


def test_method_e_can_open_the_report(tmp_path):
    keys = {"methods": ["D", "E"], "headline": "E", "group": "arm", "sensitivity": False}
    section, text, figures = report(tmp_path, DATA, **keys)
    for phrase in ("by Method E", "Time constant (days)", "check of Method E", "not the paper’s"):
        assert phrase in text
    assert {"predictive", "individuals"} <= set(figures)
    assert set(section.restricted) == {"people", "people_curved"}


def test_an_informative_start_of_art_is_said_beside_the_set_point(tmp_path):
    data = cohort(2, people=160, leaving="setpoint", difference=-0.8)
    keys = {"patients": {"art_time": "art_time"}, "group": "arm", "methods": ["B"]}
    _, text, _ = report(tmp_path, data, **keys)
    assert "A joint model that allows for that puts the set point at" in text
    assert "the tipping point" in text and "fitted jointly with the start of ART" in text


def test_three_arms_have_their_means_one_test_and_their_subgroups(tmp_path):
    data = cohort(people=36, arms=3, difference=-1.5)
    data = data.assign(sex=np.where(data["id"] // 3 % 2, "M", "F"), age=20 + data["id"] % 7)
    keys = {"group": "arm", "subgroup": "sex", "covariates": ["age"], "sensitivity": False}
    section, text, _ = report(tmp_path, data, reference={"arm": "control"}, **keys)
    headline, divided = section.context["headline"], section.context["divided"]
    assert headline.n_people == 36 and divided.key.method == headline.key.method
    for phrase in (
        f"treated {headline['setpoint[treated]'].estimate:.2f} (",
        f"treated − control −{-divided['arm[treated][M]'].estimate:.2f} (",
        *("adjusted to the study’s mean age", "whether the groups differ: P", "by one Wald test"),
        *("differs by sex (interaction)", "each group divided by sex"),
    ):
        assert phrase in text


def test_methods_that_cannot_follow_a_peak_do_not_count_against_it(tmp_path):
    _, text, _ = report(
        tmp_path, peaked(30), window=[0, 365], methods=["C", "D", "E"], sensitivity=False
    )
    assert "The load peaked at" in text and "methods disagree" not in text
