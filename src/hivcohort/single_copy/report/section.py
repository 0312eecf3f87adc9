"""The single-copy part of the report."""

from math import inf, isnan

import pandas as pd

from hivcohort.cohort.cohort import Cohort
from hivcohort.fitting.results import Fit
from hivcohort.report.formats import p_equals
from hivcohort.report.section import Section, agreement
from hivcohort.report.subgroups import interaction_sentence
from hivcohort.single_copy.report import figures, rates, tables
from hivcohort.single_copy.report.findings import NAMES, Findings
from hivcohort.single_copy.settings import Settings

TITLE = "Single-copy assay"


def build(cohort: Cohort, settings: Settings, fits: list[Fit], checks: pd.DataFrame) -> Section:
    found = Findings(cohort, settings, fits)
    headline, zeros = found.headline, found.zeros
    section = Section(TITLE, "single_copy/report/section.html", _summary(found, checks))
    section.context = {
        "found": found,
        "names": NAMES,
        "cells": tables,
        "most_people": rates.MOST_PEOPLE,
        "infinity": inf,
        "most_comparisons": figures.MOST_COMPARISONS,
    }
    if found.samples.totals.any():
        section.figures["rates"] = rates.rates(found)
    if found.plates is not None:
        section.restricted["infectious_units"] = found.plates
    if headline and len(found.main) * len(found.others) > 1:
        section.figures["methods"] = figures.forest(found, headline)
    if len(zeros.columns) > 2:
        counts = zeros.astype({"samples": int, "observed": int})
        section.tables["zeros"] = counts.reset_index(names="condition")
        if zeros["observed"].any():
            section.figures["zeros"] = figures.zeros(zeros)
    if headline and found.influence is not None:
        section.restricted["influence"] = found.influence
        if found.swings:
            section.figures["influence"] = figures.influence(found, headline, found.influence)
    return section


def _summary(found: Findings, checks: pd.DataFrame) -> list[str]:
    if not (fit := found.headline):
        causes = found.main[found.planned].messages if found.planned in found.main else ()
        return [
            f"{TITLE}: no method gave an estimate. {' '.join(causes) or 'The report says why.'}"
        ]
    source = f"Method {fit.key.method}, {agreement(checks, fit)}"
    if fit.key.method != found.planned:
        source += f"; Method {found.planned} gave no estimate"
    plain = not (found.samples.groups or found.samples.time)
    compared = f"to '{found.reference}'" if plain else found.compared
    lines = [f"{TITLE}, as ratios {compared} ({source}):"]
    for label, term in found.ratios(fit).items():
        result = f"{tables.ratio(term)}, {p_equals(term.p_value)}"
        lines.append(f"  {label}: {'no estimate' if isnan(term.estimate) else result}")
    for term in fit.find("half_life"):
        which = f" in {term.stratum}" if term.stratum else ""
        lines.append(f"  half-life{which}, in {found.time_unit}: {tables.half_life(term)}")
    if found.has_one_sided(fit):
        lines += [f"  {sentence}" for sentence in found.unbounded]
    if found.by_subgroup:
        lines.append(f"  {interaction_sentence(found.by_subgroup)}")
    return lines + [f"  Caution: {caution}" for caution in found.cautions]
