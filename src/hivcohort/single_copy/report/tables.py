"""The report's tables, with their cells as they are printed."""

from collections.abc import Iterator
from math import exp
from typing import Any

import numpy as np
import pandas as pd

from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.report import formats
from hivcohort.report.section import verdict
from hivcohort.report.subgroups import subgroup_table
from hivcohort.single_copy.report.findings import NAMES, Findings
from hivcohort.single_copy.settings import TERMS

RATIO = "Ratio (95% CI)"

SPREADS = {
    "sd_reference": "SD of log rates in the reference",
    "sd_other": "SD of log rates in the other condition",
    "correlation": "Correlation between a person’s two log rates",
    "sd_change": "SD of a person’s change in log rate",
    "sd_person": "SD of log rates between people",
    "sd_sample": "SD of samples about a person’s line",
    "sd_slope": "SD of a person’s slope",
    "sd_residual": "Residual SD of log rates",
    "cv_sample": "Coefficient of variation between samples, beyond Poisson",
    "k": "Negative binomial size, k",
}
VARIANTS = {"main": "Main", "winsorised": "Winsorised", "z": "Normal (z) interval, as in the paper"}


def ratio(term: Term) -> str:
    """With its interval or, where a condition has only zeros, its one limit."""
    if term.estimate == 0:
        return f"0 (at most {formats.significant(term.conf_high)})"
    if term.estimate == np.inf:
        return f"∞ (at least {formats.significant(term.conf_low)})"
    return formats.estimate(term, None)


def half_life(term: Term) -> str:
    """Its interval is open where the slope's holds zero."""
    low, high = formats.significant(term.conf_low), formats.significant(term.conf_high)
    if term.conf_low == np.inf:
        return "infinite, as the rate rises"
    if term.estimate == np.inf:
        return f"at least {low}"
    if term.conf_high == np.inf:
        return f"{formats.significant(term.estimate)} (at least {low})"
    return (
        f"{formats.significant(term.estimate)} ({low} to {high})"
        if term.estimate > 0
        else formats.MISSING
    )


def fold(value: float) -> str:
    """A ratio as a fold change, with its direction."""
    size = max(value, 1 / value) if value else np.inf
    if size == np.inf:
        return "any amount lower" if value < 1 else "any amount higher"
    digits = 3 if size < 1.1 else 2
    return f"{formats.significant(size, digits)}-fold {'lower' if value < 1 else 'higher'}"


def answer(found: Findings, fit: Fit) -> pd.DataFrame:
    rows = [
        (label, ratio(term), _change(term), formats.p_value(term.p_value))
        for label, term in found.ratios(fit).items()
    ]
    table = pd.DataFrame(rows, columns=[_heading(found), RATIO, "Fold change", "P"])
    if half_lives := {term.stratum: half_life(term) for term in fit.find("half_life")}:
        table["Fold change"] = [half_lives.get(label, "") for label in found.others]
        return table.rename(columns={"Fold change": f"Half-life, in {found.time_unit}"})
    return table


def _heading(found: Findings) -> str:
    return "Group" if found.samples.groups else "Condition"


def _change(term: Term) -> str:
    if term.estimate in (0, np.inf):
        return "one limit only"
    return fold(term.estimate) if term.estimate > 0 else formats.MISSING


def subgroups(found: Findings) -> pd.DataFrame | None:
    if not (fit := found.by_subgroup):
        return None
    samples = found.samples
    if samples.groups:
        heading, kind, reference = "Ratio of ratios", "ratio_of_ratios", samples.groups[0]
    else:
        heading, kind, reference = "Ratio", "ratio", found.reference
    terms = [t._replace(level=t.level or samples.conditions[-1]) for t in fit.find(kind)]
    table = subgroup_table(fit, terms, heading, label=lambda level: f"{level} over {reference}")
    return None if table is None else table.assign(**{table.columns[-1]: list(map(ratio, terms))})


def methods(found: Findings, checks: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            f"{letter}. {NAMES[letter]}",
            found.estimand(letter).capitalize(),
            f"{fit.n_people:,}",
            formats.words(fit.status),
            formats.words(verdict(checks, fit)),
        )
        for letter, fit in found.main.items()
    ]
    table = pd.DataFrame(rows, columns=["Method", "A ratio of", "People", "Fit", "R"])
    return table if len(checks) else table.drop(columns="R")


def side_by_side(found: Findings) -> pd.DataFrame:
    ratios = {letter: found.ratios(fit) for letter, fit in found.main.items()}
    rows = [
        (
            label,
            f"{letter}. {NAMES[letter]}",
            ratio(terms[label]),
            _change(terms[label]),
            formats.p_value(terms[label].p_value),
        )
        for label in found.others
        for letter, terms in ratios.items()
    ]
    table = pd.DataFrame(rows, columns=["Condition", "Method", RATIO, "Fold change", "P"])
    return _by_condition(found, table)


def conditions(found: Findings, fit: Fit | None) -> pd.DataFrame:
    adjusted = {(t.stratum, t.level or ""): t for t in fit.find("adjusted_mean")} if fit else {}
    rows = []
    for (group, condition), part in found.cells.items():
        counts: dict[str, Any] = {"People": part.n_people}
        if part.wells is None:
            counts |= {"Samples": part.n_observations, "With 0 copies": part.zeros.sum()}
            if found.samples.is_censored:
                counts["Below a limit"] = np.count_nonzero(part.limits)
            counts["Copies counted"] = part.totals[0]
        else:
            counts |= {"Wells": part.wells.sum(), "Positive": part.totals[0]}
        row = {"Group": group or "", "Condition": condition}
        row |= {heading: formats.number(count, 0) for heading, count in counts.items()}
        row["Pooled rate"] = formats.significant(found.per * part.pooled_rates[0])
        if (group, condition) in adjusted:
            rate = adjusted[group, condition].transformed(lambda rate: found.per * rate)
            row["Model’s rate (95% CI)"] = formats.estimate(rate, None)
        rows.append(row)
    table = pd.DataFrame(rows).fillna(formats.MISSING)
    table = table.loc[:, (table != "").any()]
    return formats.blank_repeats(table) if found.samples.groups else table


def parameters(found: Findings, fit: Fit) -> pd.DataFrame:
    """Everything in the model but its ratios."""
    rows = [
        (term.stratum or "", *row)
        for term in fit.terms
        for row in _parameter(found, term._replace(stratum=None))
    ]
    table = pd.DataFrame(rows, columns=["Model for", "Parameter", "Estimate (95% CI)", "P"])
    table = formats.blank_repeats(table)
    return table.loc[:, ~table.isin(["", formats.MISSING]).all()]


def _parameter(found: Findings, term: Term) -> Iterator[tuple[str, str, str]]:
    if term.kind in SPREADS:
        timed = found.samples.time and term.kind == "correlation"
        name = "Correlation between a person’s level and slope" if timed else SPREADS[term.kind]
        yield name, formats.number(term.estimate, 3 if term.kind == "sd_slope" else 2), ""
    elif term.kind == "log_rate":
        rate = term.transformed(lambda value: found.per * exp(value))
        where = "at the mean time" if found.samples.time else f"in ‘{found.reference}’"
        yield f"Rate {where} ({found.rate_unit})", formats.estimate(rate, None), ""
    elif term.kind not in TERMS:
        unit = "" if term.level is not None else "one unit of "
        effect = term.transformed(lambda value: exp(min(value, 700)))
        shown = formats.estimate(effect, None)
        yield f"Ratio for {unit}{term.name}", shown, formats.p_value(term.p_value)


def sensitivity(found: Findings) -> pd.DataFrame:
    """Each variant beside its main fit. With several comparisons, only the headline's."""
    rows, several = [], len(found.others) > 1
    shown = {m: fit for m, fit in found.main.items() if fit is found.headline or not several}
    for label in found.others:
        for letter, main in shown.items():
            fits = [
                main,
                *filter(None, (found.variant(main, name) for name in ("winsorised", "z"))),
            ]
            for fit in fits if len(fits) > 1 else []:
                term = found.ratios(fit)[label]
                method = f"{letter}. {NAMES[letter]}" if fit is main else ""
                cells = VARIANTS[fit.key.variant], ratio(term), formats.p_value(term.p_value)
                rows.append((label, method, *cells))
    table = pd.DataFrame(rows, columns=["Condition", "Method", "Analysis", RATIO, "P"])
    return _by_condition(found, table)


def _by_condition(found: Findings, table: pd.DataFrame) -> pd.DataFrame:
    if len(found.others) == 1:
        return table.drop(columns="Condition")
    return formats.blank_repeats(table).rename(columns={"Condition": _heading(found)})
