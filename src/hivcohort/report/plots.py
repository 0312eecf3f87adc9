"""Plots that more than one analysis draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)
from scipy.special import ndtri

from hivcohort.fitting.runner import subsample
from hivcohort.fitting.terms import Term
from hivcohort.numerics import Floats
from hivcohort.report import formats
from hivcohort.report.style import ACCENT, FAINT, INK, MUTED, line, panels

MOST_PROFILES = 300
MOST_POINTS = 2000
MOST_SMOOTHED = 50_000


class ForestRow(NamedTuple):
    label: str
    term: Term | None  # None for a heading
    note: str = ""  # such as the people used
    emphasised: bool = False


def forest(
    rows: Sequence[ForestRow],
    label: str,
    *,
    reference: float | None = None,
    log: bool = False,
    decimals: int | None = 2,
    note_heading: str = "People",
) -> Figure:
    figure, (axes, text) = panels(1, 2, 0.8 + 0.27 * len(rows), width_ratios=(3, 2))
    draw_forest(axes, text, rows, reference=reference, log=log, decimals=decimals)
    head_forest(text, note_heading)
    axes.set_xlabel(label)
    return figure


def draw_forest(
    axes: Axes,
    text: Axes,
    rows: Sequence[ForestRow],
    *,
    reference: float | None,
    log: bool,
    decimals: int | None,
) -> None:
    """Estimates with intervals, and their numbers at the right. Arrows mark open limits."""
    for y, row in enumerate(rows):
        if row.term is not None:
            look = {"weight": "bold" if row.emphasised else "normal", "in_layout": False}
            text.text(0.03, y, formats.estimate(row.term, decimals), look, va="center")
            text.text(1, y, row.note, look, va="center", ha="right")
    terms = {y: row.term for y, row in enumerate(rows) if row.term is not None}
    values = np.array([(t.estimate, t.conf_low, t.conf_high) for t in terms.values()], dtype=float)
    if log:
        log_axis(axes.xaxis)
    if reference is not None:
        axes.axvline(reference, color=MUTED, linewidth=0.8, linestyle=(0, (3, 3)))
    drawable = values[np.isfinite(values) & ((values > 0) | (not log))]
    axes.plot(drawable, np.zeros(len(drawable)), alpha=0)
    edges = axes.set_xlim(axes.get_xlim())
    for (y, _), (estimate, *limits) in zip(terms.items(), values, strict=True):
        colour = ACCENT if rows[y].emphasised else INK
        ends = np.clip(limits, *edges)
        axes.plot(ends, [y, y], color=colour, linewidth=1.3)
        for end, limit, arrow in zip(ends, limits, "<>", strict=True):
            if end != limit:
                axes.plot(end, y, arrow, color=colour, clip_on=False)
        axes.plot(estimate, y, "D" if rows[y].emphasised else "s", color=colour)
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    for tick, row in zip(axes.get_yticklabels(), rows, strict=True):
        tick.set_fontweight("bold" if row.emphasised else "normal")
        tick.set_fontstyle("italic" if row.term is None else "normal")
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.set_ylim(len(rows) - 0.4, -1.3)
    text.set(xlim=(0, 1), ylim=axes.get_ylim())
    text.set_axis_off()


def head_forest(text: Axes, note_heading: str) -> None:
    text.text(0.03, -1, "Estimate (95% CI)", va="center", color=MUTED)
    text.text(1, -1, note_heading, va="center", ha="right", color=MUTED)


def log_axis(axis: XAxis | YAxis) -> None:
    """A logarithmic axis with plain numbers: at 1, 2 and 5, or more closely, when there is room."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_locator(_RoomyLogLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


class _RoomyLogLocator(LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if vmax < 5 * vmin:
            ticks = MaxNLocator(8, steps=(1, 2, 5, 10)).tick_values(vmin, vmax)
            return [tick for tick in ticks if tick > 0]
        return LogLocator(subs=(1, 2, 5) if vmax < 300 * vmin else (1,), numticks=8).tick_values(
            vmin, vmax
        )


def normal_qq(axes: Axes, values: Floats, label: str) -> None:
    """With the line through the quartiles, as R's `qqline` draws it."""
    ordered = np.sort(values)
    normal = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    # Evenly along the axis, so that the tails keep every point.
    shown = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], MOST_POINTS)))
    low, high = np.quantile(ordered, [0.25, 0.75])
    axes.axline((0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), color=MUTED, lw=0.8)
    axes.plot(normal[shown], ordered[shown], ".", color=ACCENT, markersize=3, rasterized=True)
    axes.set(xlabel="Normal quantile", ylabel=label)


def profiles(axes: Axes, data: pd.DataFrame) -> None:
    """Each person's `value` against `time`, unlabelled, for at most `MOST_PROFILES` people."""
    shown = subsample(data, MOST_PROFILES).sort_values(["id", "time"])
    points = shown[["time", "value"]].to_numpy(float)
    starts = np.flatnonzero(np.diff(pd.factorize(shown["id"])[0])) + 1
    axes.add_collection(
        LineCollection(np.split(points, starts), color=FAINT, linewidth=0.5, rasterized=True)
    )
    axes.plot(*points.T, ".", color=MUTED, markersize=2, alpha=0.6, mew=0, rasterized=True)


def predictive(check: pd.DataFrame, time_label: str, value_label: str) -> Figure:
    """Of a `fitting.predictive.predictive_table`."""
    statistics = dict(iter(check.groupby("statistic", sort=False)))
    figure, grid = panels(1, 1 + ("Censored" in statistics), 3.1)
    for index, (name, rows) in enumerate(statistics.items()):
        axes, is_share = (grid[1], True) if name == "Censored" else (grid[0], False)
        axes.fill_between(rows["time"], rows["low"], rows["high"], color=MUTED, alpha=0.22, lw=0)
        style = {"color": INK} if is_share else line((1, 0, 2)[index]) | {"label": name}
        axes.plot(rows["time"], rows["observed"], marker="o", markersize=3.5, **style)
        axes.set(xlabel=time_label, ylabel="Values censored" if is_share else value_label)
        if is_share:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def smooth(x: Floats, y: Floats, span: float = 0.4) -> tuple[Floats, Floats]:
    """The lowess mean of y at the distinct values of x, as R's `lowess(iter = 0)` gives it."""
    every = -(-len(x) // MOST_SMOOTHED)
    x, y = x[::every], y[::every]
    times, index = np.unique(x, return_inverse=True)
    if len(times) * span < 3:  # too few distinct times to fit a line in each window
        return times, np.bincount(index, y) / np.bincount(index)
    # Lines are fitted about a hundredth of the range apart, and joined.
    reach = np.searchsorted(times, times + 0.01 * np.ptp(times), side="right") - 1
    fitted = [0]
    while fitted[-1] < len(times) - 1:
        fitted.append(max(reach[fitted[-1]], fitted[-1] + 1))
    means = [_local_line(x - time, y, int(span * len(x) + 1e-7)) for time in times[fitted]]
    return times, np.interp(times, times[fitted], means)


def _local_line(x: Floats, y: Floats, neighbours: int) -> float:
    """At x = 0, the line through the nearest points, with tricube weights."""
    distance = np.abs(x)
    radius = np.partition(distance, neighbours - 1)[neighbours - 1]
    weight = (1 - np.minimum(distance / radius, 1) ** 3) ** 3 if radius else distance == 0
    weight = weight / weight.sum()
    centred = x - weight @ x
    variance = weight @ centred**2
    slope = weight @ (centred * y) / variance if variance > (0.001 * np.ptp(x)) ** 2 else 0
    return float(weight @ y - slope * (weight @ x))
