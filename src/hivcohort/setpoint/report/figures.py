"""The set-point report's figures. None of them names a person."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hivcohort.fitting.results import Fit
from hivcohort.fitting.runner import subsample
from hivcohort.numerics import Floats
from hivcohort.report import plots
from hivcohort.report.plots import ForestRow
from hivcohort.report.style import ACCENT, FAINT, INK, line, panels
from hivcohort.setpoint.report import tables

LOAD = "Viral load (log₁₀ copies/mL)"
SET_POINT = "Set point (log₁₀ copies/mL)"


def methods(main: Mapping[str, Fit], headline: Fit) -> Figure:
    rows = [
        ForestRow(tables.title(method), fit["setpoint"], f"{fit.n_people:,}", fit is headline)
        for method, fit in main.items()
    ]
    return plots.forest(rows, SET_POINT)


def contrasts(main: Mapping[str, Fit], names: Sequence[str], headline: Fit) -> Figure:
    rows = []
    for name in names:
        rows.append(ForestRow(name, None))
        rows += [
            ForestRow(tables.title(method), fit[name], f"{fit.n_people:,}", fit is headline)
            for method, fit in main.items()
            if name in fit
        ]
    return plots.forest(rows, "Difference in set point (log₁₀)", reference=0)


def sensitivity(fits: Sequence[Fit], headline: Fit | None) -> Figure:
    rows = []
    for method, own in groupby(fits, lambda fit: fit.key.method):
        rows.append(ForestRow(tables.title(method), None))
        rows += [
            ForestRow(tables.variant(fit), fit["setpoint"], f"{fit.n_people:,}", fit.primary)
            for fit in own
        ]
    quoted = headline["setpoint"].estimate if headline else np.nan
    return plots.forest(rows, SET_POINT, reference=quoted if np.isfinite(quoted) else None)


def profiles(data: pd.DataFrame, curved: Fit | None, cutoff: float, time_label: str) -> Figure:
    figure, (axes,) = panels(height=3.8)
    plots.profiles(axes, data)
    _censored(axes, subsample(data, plots.MOST_PROFILES), label="Censored, at its limit")
    time, value = data["time"].to_numpy(), data["value"].to_numpy()
    axes.plot(*plots.smooth(time, value), label="Lowess", **line(1))
    if curved and np.isfinite(curved["setpoint"].estimate):
        label = f"Method {curved.key.method}’s mean"
        axes.plot(*curved.details["mean_curve"], label=label, lw=2, **line(0))
    if time.min() < cutoff < time.max():
        axes.axvline(cutoff, color=INK, lw=0.8, linestyle=":", label=f"Cut-off, day {cutoff:g}")
    axes.set(xlabel=time_label, ylabel=LOAD, ylim=_around(value))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _around(values: Floats) -> tuple[float, float]:
    """A curve may run far below the limit, where there is nothing to see."""
    return values.min() - 0.5, values.max() + 0.5


def _censored(axes: Axes, data: pd.DataFrame, label: str | None = None) -> None:
    for side, shape in ((-1, "v"), (1, "^")):
        if len(rows := data[data["censored"] == side]):
            axes.plot(rows["time"], rows["value"], shape, ms=4, mfc="white", mec=INK, mew=0.6)
            axes.lines[-1].set(label=label, rasterized=len(rows) > 200)
            label = None


def change_points(knots: Floats, two_phase: Fit | None) -> Figure:
    figure, (histogram, qq) = panels(1, 2, 2.9)
    edges = np.exp(np.histogram_bin_edges(np.log(knots), int(np.clip(len(knots) ** 0.5, 5, 30))))
    histogram.hist(knots, edges, color=FAINT, edgecolor="white", linewidth=0.6)
    histogram.axvline(np.median(knots), label="C’s median", **line(1))
    if two_phase:
        histogram.axvline(two_phase["change_point"].estimate, label="D’s median", **line(0))
    plots.log_axis(histogram.xaxis)
    histogram.yaxis.get_major_locator().set_params(integer=True)
    histogram.set(xlabel="Change point by Method C (days)", ylabel="People")
    histogram.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    plots.normal_qq(qq, np.log(knots), "ln change point")
    return figure


def residuals(by_method: Mapping[str, Floats]) -> Figure:
    figure, grid = panels(1, len(by_method), 2.4, sharex=True)
    for axes, (method, values) in zip(grid, by_method.items(), strict=True):
        plots.normal_qq(axes, values, "Residual (log₁₀)" if axes is grid[0] else "")
        axes.set_title(f"Method {method}")
    return figure


def individuals(data: pd.DataFrame, fit: Fit, time_label: str) -> Figure:
    curves = fit.details["own_curves"]
    shown = fit.details["people"].loc[curves.columns]
    rows, (first, last) = -(-len(shown) // 4), data["time"].agg(["min", "max"])
    data = data[data["id"].isin(shown["id"])]
    height = 0.6 + 1.25 * rows
    figure, grid = panels(rows, 4, height, sharex=True, sharey=True)
    # Fixed margins, since measuring so many panels is most of the cost of drawing them.
    figure.set_layout_engine(None)
    figure.subplots_adjust(0.085, 0.5 / height, 0.99, 1 - 0.1 / height, 0.08, 0.12)
    for axes, person in zip(grid, shown.itertuples(), strict=False):
        own = data[data["id"] == person.id]
        axes.fill_between(
            [first, last], person.setpoint_low, person.setpoint_high, color=FAINT, lw=0
        )
        axes.plot(curves[person.Index], color=ACCENT, linewidth=1.3)
        axes.plot("time", "value", ".", color=INK, data=own[own["censored"] == 0])
        _censored(axes, own)
    for axes in grid[len(shown) :]:
        axes.set_axis_off()
    grid[0].set_ylim(_around(data["value"].to_numpy()))
    grid[0].locator_params(nbins=3)
    figure.supxlabel(time_label, fontsize="medium")
    figure.supylabel(LOAD, fontsize="medium")
    return figure
