"""The report's tables, with their cells formatted."""

import pandas as pd
from markupsafe import Markup

from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.report import formats
from hivcohort.trajectories.report.view import OutcomeView, term_of

QUESTIONS = {
    "random": "Random effects (REML)",
    "covariance": "Their covariance (ML)",
    "serial": "Residuals (REML)",
}
VARIANCES = {
    "sd_intercept": "SD of intercepts, at time 0",
    "sd_slope": "SD of slopes",
    "sd_quadratic": "SD of quadratic terms",
    "cor_intercept_slope": "Correlation of intercept and slope",
    "cor_intercept_quadratic": "Correlation of intercept and quadratic term",
    "cor_slope_quadratic": "Correlation of slope and quadratic term",
    "sd_residual": "SD of residuals",
    "serial_correlation": "Correlation of residuals a median gap apart",
}


def answer(view: OutcomeView) -> pd.DataFrame:
    table = means(view, view.headline_times)
    if view.keys.threshold is not None:
        way = "rise" if view.details["rising"] else "fall"
        heading = f"{view.keys.time_unit.capitalize()} to {way} to {threshold(view)}"
        table[heading] = [view.time_to_threshold(group) for group in view.groups]
    return table


def threshold(view: OutcomeView) -> str:
    return f"{view.keys.threshold:g} {view.keys.unit or ''}".strip()


def means(view: OutcomeView, times: list[float]) -> pd.DataFrame:
    columns = {
        when(view, time): [_mean(view, group, time) for group in view.groups] for time in times
    }
    return pd.DataFrame({view.settings.group or "": view.groups, **columns})


def _mean(view: OutcomeView, group: str, time: float) -> str:
    cell = _cell(view.mean(group, time), view.decimals)
    seen = view.people_at_visits.get((group, time))
    return f"{cell}; n\u00a0=\u00a0{seen:,}" if seen else cell


def means_by_time(view: OutcomeView) -> pd.DataFrame:
    """With whichever of the groups and the times are fewer across the page."""
    table = means(view, list(view.times))
    if len(view.groups) > len(view.times):
        return table
    return table.set_index(table.columns[0]).T.reset_index(names="", allow_duplicates=True)


def differences(view: OutcomeView) -> pd.DataFrame:
    table = _contrasts(view, "difference", {name: pair(view, name) for name in view.p_values})
    return table.assign(P=list(map(formats.p_value, view.p_values.values())))


def changes(view: OutcomeView) -> pd.DataFrame | None:
    """Each group's change from baseline, then their differences."""
    own = _contrasts(view, "change", {group: view.title(group) for group in view.groups})
    pairs = {name: pair(view, name) for name in view.p_values}
    table = pd.concat([own, _contrasts(view, "difference_in_change", pairs)])
    return table.fillna(formats.MISSING) if len(table.columns) > 1 else None


def _contrasts(view: OutcomeView, kind: str, titles: dict[str, str]) -> pd.DataFrame:
    decimals = 2 if view.scale.gives_ratios else _decimals_of_differences(view)
    columns = {"": list(titles.values())}
    for time in view.times:
        terms = [view.term(kind, level=label, time=time) for label in titles]
        if any(terms):
            columns[when(view, time)] = [
                _stacked(term and view.contrast(term), None if view.on_log_axis else decimals)
                for term in terms
            ]
    return pd.DataFrame(columns, dtype=object)


def pair(view: OutcomeView, label: str) -> str:
    """A difference's label, which reads well even where a group's name has a dash."""
    names = {f"{b} - {a}": (b, a) for a in view.groups for b in view.groups}
    return " vs ".join(map(view.title, names[label]))


def covariates(view: OutcomeView) -> pd.DataFrame:
    rows = []
    for term in (view.fit[name] for name in view.details["covariates"] if view.fit):
        ratio = [formats.estimate(view.contrast(term), 3)] if view.scale.gives_ratios else []
        rows.append(
            [term.name, formats.estimate(term, None), *ratio, formats.p_value(term.p_value)]
        )
    ratio = ["Ratio (95% CI)"] if view.scale.gives_ratios else []
    return pd.DataFrame(rows, columns=["Term", "Coefficient (95% CI)", *ratio, "P"])


def variances(view: OutcomeView) -> pd.DataFrame:
    found = ((label, view.term(name)) for name, label in VARIANCES.items())
    rows = [(label, formats.significant(term.estimate)) for label, term in found if term]
    return pd.DataFrame(rows, columns=["Component", "Estimate"])


def basis(view: OutcomeView) -> pd.DataFrame | None:
    if not (view.fit and (larger := view.larger_basis)):
        return None
    rows = []
    for group in view.groups:
        curve = group if larger.find("edf", level=group) else "all"
        values = [term for fit in (view.fit, larger) for term in fit.find("edf", level=curve)]
        values += larger.find("shift", level=group)
        rows.append([group, *(formats.number(term.estimate) for term in values)])
    sizes = (f"Effective df, basis of {f.details['model'].basis_size}" for f in (view.fit, larger))
    return pd.DataFrame(rows, columns=["", *sizes, "Largest shift (SEs)"])


def compared(view: OutcomeView, *, of_means: bool) -> tuple[pd.DataFrame | None, list[int]]:
    """And the rows of the main model."""
    if view.comparison.empty:
        return None, []
    rows = view.comparison[(view.comparison["question"] == "mean") == of_means].reset_index()
    table = pd.DataFrame(
        {
            "": rows["question"].map(QUESTIONS),
            "Model": rows["label"] + rows["status"].map(_remark),
            "Parameters": [formats.number(count, int(of_means)) for count in rows["parameters"]],
            "ΔAIC": [formats.number(change, 1) for change in rows["aic_change"]],
            "χ²": [formats.number(ratio, 1) for ratio in rows["likelihood_ratio"]],
            "df": rows["df"].replace("", formats.MISSING),
            "P": rows["p_value"].map(formats.p_value),
        }
    )
    table = table.drop(columns="") if of_means else formats.blank_repeats(table)
    return table, list(rows.index[rows["is_main"]])


def correlations(fits: dict[str, Fit], views: list[OutcomeView]) -> pd.DataFrame:
    """A column for each version of the joint model."""
    first, second = (view.label for view in views)
    main = next(iter(fits.values()))
    labels = {
        "r_e": Markup("Slopes (r<sub>E</sub>)"),
        "r_intercept_intercept": "Intercepts, at time 0",
        "r_intercept_slope": f"Intercept of {first}, slope of {second}",
        "r_slope_intercept": f"Slope of {first}, intercept of {second}",
        "r_residual": "Residuals at one visit",
    }
    shown = [(label, term) for kind, label in labels.items() for term in main.find(kind)]
    shown += [
        (Markup("Values (r<sub>M</sub>), {}").format(when(views[0], t.time).lower()), t)
        for t in main.find("r_m")
        if t.time is not None
    ]
    rows = [
        [label, *(_cell(term_of(fit, term.kind, time=term.time), 2) for fit in fits.values())]
        for label, term in shown
    ]
    return pd.DataFrame(rows, columns=["Correlation of", *fits], dtype=object)


def when(view: OutcomeView, time: float) -> str:
    if round(time, 3) != time:  # as is day 88, in weeks
        time = round(time, 1) if abs(time) >= 10 else float(f"{time:.3g}")
    return f"{view.keys.time_unit.removesuffix('s').capitalize()} {time:,.6g}"


def _cell(term: Term | None, decimals: int | None) -> str:
    return formats.estimate(term, decimals) if term else formats.MISSING


def _stacked(term: Term | None, decimals: int | None) -> str:
    """With the interval on a line of its own, where many columns must fit the page."""
    if term is None:
        return formats.MISSING
    estimate = formats.estimate(Term(term.kind, term.estimate), decimals)
    parts = estimate, formats.interval(term, decimals)
    return Markup("{}<br><small>{}</small>").format(*parts)


def _decimals_of_differences(view: OutcomeView) -> int:
    typical = view.details["curves"]["std_error"].median()
    return min(len(formats.significant(typical, 2).partition(".")[2]), 6)


def _remark(status: str) -> str:
    return "" if status == "converged" else f" ({formats.words(status)})"
