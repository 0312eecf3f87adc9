"""The visits model's own sentences, table and figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hivcohort.report import formats
from hivcohort.report.plots import log_axis
from hivcohort.report.style import INK, marker
from hivcohort.trajectories.report import figures, tables
from hivcohort.trajectories.report.view import OutcomeView

# Groups are set side by side within this share of follow-up.
DODGE = 0.04
# Two labels of this many characters fit side by side under a panel.
SHORT_LABEL = 16


def own_changes(view: OutcomeView) -> str:
    """What lies behind the comparison of two groups. More are left to the table."""
    primary = view.details["primary"]
    terms = {group: view.term("change", level=group, time=primary.time) for group in view.groups}
    each = [
        f"{formats.estimate(view.contrast(term), None)} in ‘{view.title(group)}’"
        for group, term in terms.items()
        if term
    ]
    if not (primary.of_change and len(each) == len(terms) == 2):
        return ""
    return f"The {'fold' if view.scale.gives_ratios else 'mean'} change was {' and '.join(each)}."


def windows(view: OutcomeView) -> str:
    given = view.details["model"].visit_windows
    return ", ".join("{:g} to {:g}".format(*given[time]) for time in view.times if time in given)


def covariance(view: OutcomeView) -> pd.DataFrame:
    """Each visit's SD, its slope on the baseline value, and its correlation with earlier visits."""

    def column(kind: str, **parts: object) -> list[str]:
        terms = (view.term(kind, time=time, **parts) for time in view.times)
        return [formats.significant(term.estimate) if term else "" for term in terms]

    columns = {"": [tables.when(view, time) for time in view.times], "SD": column("sd")}
    if view.term("baseline"):
        columns["Slope on baseline"] = column("baseline")
    for time in view.times[:-1]:
        columns[tables.when(view, time)] = column("cor", level=f"{time:g}")
    return pd.DataFrame(columns)


def figure(view: OutcomeView) -> Figure:
    """The groups' means, and beside them their differences."""
    figure, axes = figures.grid(1 + bool(view.p_values), 2, 2.9 + 0.17 * len(view.p_values))
    means = {view.title(group): view.curve("curves", group) for group in view.groups}
    _points(axes[0], view, means, view.own_label, transformed=True)
    if view.on_log_axis:
        log_axis(axes[0].yaxis)
    if view.details["model"].adjust_for_baseline:  # every group starts from the same value
        start = view.details["baseline"], view.scale.back(view.details["baseline_mean"])
        for line in [line for line in axes[0].lines if line.get_linestyle() == "-"]:
            axes[0].plot(*np.c_[start, line.get_xydata()[:1].T], ":", color=line.get_color(), lw=1)
        axes[0].plot(*start, "o", color=INK, mfc="white", ms=4)
    for limit in view.limits:
        axes[0].axhline(view.scale.back(limit), **figures.LIMIT)
    if view.p_values:
        ratios = view.scale.gives_ratios
        pairs = {tables.pair(view, name): view.curve("differences", name) for name in view.p_values}
        label = "Ratio" if ratios else "Difference"
        # The first pairs compare each later group with the reference, and take that group's look.
        _points(axes[1], view, pairs, label, transformed=ratios, first=1)
        axes[1].axhline(float(ratios), **figures.GUIDE)
        if ratios:
            log_axis(axes[1].yaxis)
        for panel, letter in zip(axes, "AB", strict=True):
            panel.set_title(letter)
    return figure


def _points(
    axes: Axes,
    view: OutcomeView,
    curves: dict[str, pd.DataFrame],
    label: str,
    *,
    transformed: bool,
    first: int = 0,
) -> None:
    back = view.scale.back if transformed else np.asarray
    times = np.union1d(view.details["baseline"], view.times)
    shifts = (np.arange(len(curves)) - (len(curves) - 1) / 2) * DODGE * np.ptp(times) / len(curves)
    for index, (name, curve) in enumerate(curves.items()):
        time, look = curve["time"] + shifts[index], marker(first + index)
        colour = look["color"]
        axes.plot(time, back(curve["estimate"]), ms=4, lw=1, label=figures.short(name), **look)
        is_closed = curve["estimate"].notna()
        axes.vlines(
            time[is_closed],
            *back(curve[["conf_low", "conf_high"]][is_closed].to_numpy().T),
            color=colour,
        )
        for end, shape in (("conf_high", "v"), ("conf_low", "^")):
            is_bound = ~is_closed & np.isfinite(curve[end])
            axes.plot(time[is_bound], back(curve[end][is_bound]), shape, color=colour, ms=5)
    axes.set(xlabel=view.time_label, ylabel=label)
    axes.set_xticks(times if len(times) <= 6 else view.ticks)
    if len(view.groups) > 1:
        is_short = max(map(len, curves)) <= SHORT_LABEL
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=1 + is_short)
