"""The tables and figures that only two-phase decay has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hivcohort.fitting.terms import Term
from hivcohort.report import formats, plots
from hivcohort.report.style import ACCENT
from hivcohort.trajectories.methods.biphasic.model import CURVE, LN10, PHASES
from hivcohort.trajectories.report import figures as shared
from hivcohort.trajectories.report.tables import pair
from hivcohort.trajectories.report.view import OutcomeView

LABELS = {
    "level_first": "First phase: log10 level",
    "log_rate_first": "First phase: ln rate",
    "level_second": "Second phase: log10 level",
    "log_rate_second": "Second phase: ln rate",
}


def half_lives(view: OutcomeView) -> pd.DataFrame:
    columns = {view.settings.group or "": view.groups}
    for phase in PHASES:
        terms = [view.term(f"half_life_{phase}", level=group) for group in view.groups]
        columns[f"{phase.capitalize()} half-life ({view.keys.time_unit})"] = list(map(_cell, terms))
    return pd.DataFrame(columns)


def ratios(view: OutcomeView) -> pd.DataFrame:
    rows = [
        [pair(view, name), phase.capitalize(), _cell(term), formats.p_value(term.p_value)]
        for name in view.p_values
        for phase in PHASES
        if (term := view.term(f"half_life_ratio_{phase}", level=name))
    ]
    return formats.blank_repeats(pd.DataFrame(rows, columns=["", "Phase", "Ratio (95% CI)", "P"]))


def sentences(view: OutcomeView) -> Iterator[str]:
    """The half-lives of one or two groups. More are left to the tables."""
    for phase in PHASES if len(view.groups) <= 2 else ():
        each = [
            f"{_cell(view.term(f'half_life_{phase}', level=group))} {view.keys.time_unit}"
            + f" in ‘{view.title(group)}’" * (len(view.groups) > 1)
            for group in view.groups
        ]
        compared = ""
        if term := view.term(f"half_life_ratio_{phase}"):
            compared = f": a ratio of {_cell(term)}, {formats.p_equals(term.p_value)}"
        yield f"The {phase} half-life was {' and '.join(each)}{compared}."


def parameters(view: OutcomeView) -> pd.DataFrame:
    """Each one's mean and SD, and under it what acts on it."""
    assert view.fit
    rows = []
    for name, label in LABELS.items():
        sd = formats.number(view.fit[f"sd_{name}"].estimate)
        rows.append([label, "Mean", formats.estimate(view.fit[name]), "", sd])
        rows += [
            [label, term._replace(acts_on=None).name, formats.estimate(term, None), p_value, ""]
            for term in view.fit.terms
            if term.acts_on == name and (p_value := formats.p_value(term.p_value))
        ]
    rows.append(["Residual", "", "", "", formats.number(view.fit["sd_residual"].estimate)])
    table = pd.DataFrame(rows, columns=["Parameter", "Term", "Estimate (95% CI)", "P", "SD"])
    return formats.blank_repeats(table if table["P"].any() else table.drop(columns=["Term", "P"]))


def summary(view: OutcomeView) -> Iterator[str]:
    width = max(map(len, view.groups))
    for group, first, second in half_lives(view).itertuples(index=False):
        yield f"  {group:{width}}  first {first}, second {second}"


def figures(view: OutcomeView) -> Iterator[tuple[str, Figure]]:
    yield "phases", _phases(view)
    if "predictive" in view.details:
        check = view.details["predictive"]
        yield "predictive", plots.predictive(check, view.time_label, view.modelled_label)


def _phases(view: OutcomeView) -> Figure:
    count, fitted = len(view.groups), view.details["fitted"]
    figure, axes = shared.grid(count, 2, 2.6 if count > 1 else 3.2, sharex=True, sharey=True)
    shared.time_ticks(axes[0], view)
    for code, (panel, group) in enumerate(zip(axes, view.groups, strict=True)):
        rows = fitted[fitted["group"] == code].assign(value=lambda own: 10 ** own["value"])
        plots.profiles(panel, rows)
        shared.mark_censored(panel, rows)
        time, means = view.curve("curves", group)["time"].to_numpy(), view.details["phases"][code]
        for level, log_rate in means.reshape(2, 2):
            phase = level - np.exp(log_rate) * time.clip(0) / LN10
            panel.plot(time, 10**phase, **shared.GUIDE)
        panel.plot(time, 10 ** CURVE(time.clip(0), means), color=ACCENT, linewidth=2)
        panel.set_title(shared.short(view.title(group)) if count > 1 else "")
    plots.log_axis(axes[0].yaxis)
    axes[0].set_ylim(10 ** (fitted["value"].min() - 0.4), 10 ** (fitted["value"].max() + 0.2))
    shared.label(figure, view.time_label, view.own_label)
    return figure


def _cell(term: Term | None) -> str:
    return formats.estimate(term, None) if term and term.estimate > 0 else "not determined"
