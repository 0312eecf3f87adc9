"""The set-point analysis's part of the report."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import exp
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from hivcohort.cohort.cohort import Cohort
from hivcohort.errors import NotEstimable
from hivcohort.fitting.design_matrix import levels
from hivcohort.fitting.results import Fit, select
from hivcohort.fitting.terms import Term
from hivcohort.report.formats import interval, p_equals
from hivcohort.report.plots import predictive
from hivcohort.report.section import Section, agreement
from hivcohort.report.subgroups import subgroup_fit
from hivcohort.setpoint.design.advice import advice_from
from hivcohort.setpoint.inputs import OUTCOME
from hivcohort.setpoint.methods.curved import leaving
from hivcohort.setpoint.methods.method import stands_in
from hivcohort.setpoint.report import figures, opening, tables
from hivcohort.setpoint.report.leavers import leavers
from hivcohort.setpoint.settings import Settings

MOST_CONTRASTS_DRAWN, MOST_CONTRASTS_VARIED = 6, 2


def build(cohort: Cohort, settings: Settings, fits: list[Fit], checks: pd.DataFrame) -> Section:
    main = {fit.key.method: fit for fit in select(fits, primary=True)}
    usable = {method: fit for method, fit in main.items() if fit.usable and not stands_in(fit)}
    headline = next(iter(select(fits, headline=True)), None)
    arms = [t for t in tables.tested(headline) if t.kind == settings.group] if headline else []
    cautions = [*cohort.cautions, *(opening.cautions(headline, fits, arms) if headline else ())]
    # Of the methods that fit the whole course, the one that is drawn.
    courses = [fit for fit in (headline, *usable.values()) if fit and "mean_curve" in fit.details]
    course = next(iter(courses), None)
    stayers = [main[method] for method in "AB" if method in main]
    stayers += select(fits, variant="common_people")
    data = cohort.tables[OUTCOME]
    context: dict[str, Any] = {
        "main": main,
        "usable": usable,
        "headline": headline,
        "copies": tables.copies,
        "quoted": tables.quoted,
        "stands_in": stands_in,
        "exp": exp,
        "censored": data["censored"].value_counts().reindex([-1, 1], fill_value=0),
        "leavers": leavers(cohort, settings),
        "table_one": tables.methods(main.values()),
        "table_two": tables.methods(stayers),
        "nlme": _papers_fit(fits),
        "course": course,
        "joint": next(iter(select(fits, variant=leaving.VARIANT)), None),
        "people": course and course.details.get("people"),
        "curve": tables.curve(usable.get("E")),
        "arms": arms,
        "doubts": cautions,
        "regressed_on": [],
        "overall_test": headline and next(iter(headline.find("overall")), None),
        "divided": subgroup_fit(fits, headline),
        "advice": None,
    }
    section = Section("Viral set point", "setpoint/report/section.html", [], context)
    section.summary += _summary(main, headline, arms, checks)
    section.summary += cautions
    time_label = f"Days since {settings.time_zero}"
    section.figures["profiles"] = figures.profiles(data, course, settings.cutoff, time_label)
    if headline:
        section.figures |= {
            "methods": figures.methods(main, headline),
            **_diagnostics(data, usable, course, time_label),
        }
        _add_two_phase(section, usable.get("D"), fits, checks)
        _add_contrasts(section, data, settings, fits)
        _add_design(section, settings, fits)
    for method, name in {"D": "people", "E": "people_curved"}.items():
        if method in usable and "people" in usable[method].details:
            section.restricted[name] = usable[method].details["people"]
    _add_sensitivity(section, fits)
    return section


def _summary(
    main: Mapping[str, Fit], headline: Fit | None, arms: list[Term], checks: pd.DataFrame
) -> Iterator[str]:
    if headline:
        found = headline["setpoint"]
        yield (
            f"{tables.quoted(found)} log10 copies/mL (95% CI {interval(found)}), or "
            f"{tables.quoted(tables.copies(found), None, found)} copies/mL, by Method "
            f"{headline.key.method} in {headline.n_people:,} people; {agreement(checks, headline)}."
        )
    for arm in arms[:MOST_CONTRASTS_DRAWN]:
        difference = f"{tables.quoted(arm)} (95% CI {interval(arm)}; {p_equals(arm.p_value)})"
        yield f"  {arm.level}, less the reference: {difference}"
    for method, fit in main.items():
        if not fit.usable:
            yield f"Method {method} gave no estimate. {fit.messages[-1]}"
        elif stands_in(fit):
            yield f"Method {method}: {' '.join(fit.facts)}"


def _diagnostics(
    data: pd.DataFrame, usable: Mapping[str, Fit], course: Fit | None, time_label: str
) -> dict[str, Figure]:
    drawn, two_phase = {}, usable.get("D")
    if "C" in usable and "change_point" in usable["C"]:
        knots = usable["C"].details["sticks"].knot
        drawn["change_points"] = figures.change_points(knots[knots > 0], two_phase)
    left = {m: f.details["residuals"] for m, f in usable.items() if "residuals" in f.details}
    if left:
        drawn["residuals"] = figures.residuals(left)
    if course and "people" in course.details:
        drawn["individuals"] = figures.individuals(data, course, time_label)
        drawn["predictive"] = predictive(course.details["predictive"], time_label, figures.LOAD)
    return drawn


def _papers_fit(fits: list[Fit]) -> Fit | None:
    """nlme's fit of Method D, which has the limits in place if any value is censored."""
    nlme = select(fits, estimator="nlme", primary=False)
    return next((fit for fit in nlme if fit.key.variant in ("main", "limit")), None)


def _add_two_phase(
    section: Section, fit: Fit | None, fits: list[Fit], checks: pd.DataFrame
) -> None:
    nlme, others = section.context["nlme"], {}
    if nlme:
        rows = checks[(checks["estimator"] == "nlme") & (checks["variant"] == nlme.key.variant)]
        section.context["gaps"] = rows.set_index("term")["gap_in_se"]
    if fit is None:
        return
    for other in select(fits, method="D", engine="python"):
        if "slope" in other and other.key.variant in ("random_slope", "common_slope"):
            others[tables.variant(other)] = other
    if nlme and nlme.usable:
        others["nlme, as in the paper"] = nlme
    section.context["two_phase"] = tables.two_phase(fit, others)


def _add_contrasts(
    section: Section, data: pd.DataFrame, settings: Settings, fits: list[Fit]
) -> None:
    usable, headline = section.context["usable"], section.context["headline"]
    models = sorted([*select(fits, variant="crude"), *usable.values()], key=lambda f: f.key.method)
    arms, divided = section.context["arms"], section.context["divided"]
    everywhere = select(fits, method="D", variant="effects_on_all") or [usable.get("D", headline)]
    section.context |= {
        "regressed_on": headline.kept(settings.variables),
        "adjusted_for": headline.kept(settings.covariates),
        "reference": levels(data[settings.group])[1][0] if arms else None,
        "contrasts": tables.contrasts(models, settings.variables),
        "group_means": tables.group_means(headline, settings.group),
        "subgroups": tables.subgroups(divided, settings.group or "", "Difference", "−"),
        "other_effects": tables.other_effects(everywhere[0]),
    }
    if 0 < len(arms) <= MOST_CONTRASTS_DRAWN:
        section.figures["contrasts"] = figures.contrasts(usable, [t.name for t in arms], headline)


def _add_sensitivity(section: Section, fits: list[Fit]) -> None:
    main, arms, nlme = (section.context[name] for name in ("main", "arms", "nlme"))
    shown = [
        fit
        for fit in sorted(fits, key=lambda fit: (fit.key.method, fit.engine, not fit.primary))
        if fit.primary
        or fit is nlme
        or fit.key.variant.startswith(("cutoff", "delta"))
        or (fit.engine == "python" and fit.key.variant in tables.VARIANTS)
    ]
    if any(fit.usable for fit in shown):
        names = [arm.name for arm in arms[:MOST_CONTRASTS_VARIED]]
        section.context["sensitivity"] = tables.sensitivity(shown, main, names)
        section.figures["sensitivity"] = figures.sensitivity(shown, section.context["headline"])


def _add_design(section: Section, settings: Settings, fits: list[Fit]) -> None:
    with suppress(NotEstimable):
        advice = advice_from(section.context["usable"].values(), settings)
        planned = select(fits, estimator="simulation")
        section.tables["design"] = advice.options()
        section.context |= {
            "advice": advice,
            "design": tables.design_options(advice),
            "planned": planned,
            "power": tables.simulated_power(planned),
        }
