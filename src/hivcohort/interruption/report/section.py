"""The interruption's part of the report."""

from math import isnan

import pandas as pd

from hivcohort.cohort.cohort import Cohort
from hivcohort.fitting.results import Fit, select
from hivcohort.interruption.methods import METHODS
from hivcohort.interruption.report import figures, tables
from hivcohort.interruption.settings import Settings
from hivcohort.numerics.log_rank import DRAWS
from hivcohort.report.formats import p_equals
from hivcohort.report.section import Section, agreement
from hivcohort.report.subgroups import subgroup_fit
from hivcohort.setpoint.inputs import OUTCOME
from hivcohort.setpoint.methods import METHODS as SETPOINT_METHODS
from hivcohort.setpoint.report.tables import subgroups


def build(cohort: Cohort, settings: Settings, fits: list[Fit], checks: pd.DataFrame) -> Section:
    main = {fit.key.method: fit for fit in select(fits, primary=True)}
    usable = {method: fit for method, fit in main.items() if fit.usable}
    failures = [
        f"The {METHODS[method].title} has no estimate. {fit.messages[-1]}"
        for method, fit in main.items()
        if not fit.usable
    ]
    section = Section("Interruption of ART", "interruption/report/section.html", [])
    divided = {method: subgroup_fit(fits, fit) for method, fit in usable.items()}
    section.context |= {"usable": usable, "failures": failures, "draws": DRAWS, "divided": divided}
    time_label = f"Days since {settings.time_zero}"
    section.figures["profiles"] = figures.profiles(cohort.tables[OUTCOME], settings, time_label)
    if rebound := usable.get("rebound"):
        curves = rebound.details["kaplan_meier"]
        section.figures["kaplan_meier"] = figures.kaplan_meier(curves, time_label)
        section.restricted |= {
            "people": rebound.details["people"],
            "kaplan_meier": tables.steps(curves),
        }
        section.context |= {
            "opening": opening(rebound),
            "medians": tables.rebound(rebound),
            "mean_times": tables.mean_times(rebound),
            "ratios": subgroups(divided["rebound"], "ratio_of_means", "Ratio", "/"),
            "definitions": tables.definitions(
                select(fits, method="rebound", engine=rebound.engine)
            ),
        }
        section.summary.append(f"{opening(rebound)[:-1]}; {agreement(checks, rebound)}.")
    if control := usable.get("control"):
        section.context["shares"] = tables.control(control, rebound, settings)
    if setpoint := usable.get("setpoint"):
        section.context |= {
            "setpoints": tables.setpoints(setpoint, settings.group),
            "differences": subgroups(divided["setpoint"], settings.group or "", "Difference", "−"),
            "setpoint_title": SETPOINT_METHODS[settings.setpoint_method].title,
        }
    section.summary += [*cohort.cautions, *(c for f in usable.values() for c in f.cautions)]
    section.summary += failures
    return section


def opening(fit: Fit) -> str:
    *others, last = (
        f"{tables.days(term.estimate)}{'' if isnan(term.estimate) else ' days'} "
        f"(95% CI {tables.day_limits(term)}){f' in {term.level}' if term.level else ''}"
        for term in fit.find("median")
    )
    sentence = f"The median time to rebound was {', '.join(others)}{' and ' * bool(others)}{last}"
    if "log_rank" not in fit:
        return f"{sentence}."
    return f"{sentence}; log-rank {p_equals(fit['log_rank'].p_value)}."
