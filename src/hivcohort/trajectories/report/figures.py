"""Figures of what was fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from hivcohort.fitting import frames
from hivcohort.fitting.results import Fit
from hivcohort.numerics import Floats
from hivcohort.report.plots import log_axis, normal_qq
from hivcohort.report.style import ACCENT, COLOURS, FAINT, INK, MUTED, panels
from hivcohort.trajectories.report import attrition
from hivcohort.trajectories.report.tables import pair, when
from hivcohort.trajectories.report.view import OutcomeView

GUIDE: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": (0, (3, 3))}
LIMIT: dict[str, Any] = {"color": COLOURS[1], "linewidth": 0.9, "linestyle": (0, (1, 2))}
DOTS: dict[str, Any] = {"linestyle": "", "marker": ".", "mew": 0, "rasterized": True}
PEOPLE_SHOWN = 9
LONGEST_TITLE = 34


def grid(count: int, columns: int, height: float, **sharing: Any) -> tuple[Figure, np.ndarray]:
    """`count` panels, each row of this height."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure, axes = panels(rows, columns, 0.45 + rows * height, **sharing)
    figure.set_layout_engine("constrained", h_pad=0.07)
    for spare in axes[count:]:
        spare.remove()
    for lowest in axes[:count][-columns:]:
        lowest.tick_params(labelbottom=True)
    return figure, axes[:count]


def label(figure: Figure, x: str, y: str) -> None:
    figure.supxlabel(x, fontsize="medium")
    figure.supylabel(y, fontsize="medium")


def short(title: str) -> str:
    return title if len(title) <= LONGEST_TITLE else title[: LONGEST_TITLE - 1] + "…"


def time_ticks(axes: Axes, view: OutcomeView, *, narrow: bool = False) -> Floats:
    ticks = view.ticks
    labels = [f"{tick:,.6g}" for tick in ticks]
    every = 2 if narrow and sum(map(len, labels)) > 10 else 1
    axes.set_xticks(ticks[::every], labels[::every])
    return ticks


def mark_censored(axes: Axes, rows: pd.DataFrame) -> None:
    """Triangles at the limit, which point to where the value lies."""
    for side, shape in ((-1, "v"), (1, "^")):
        beyond = rows[frames.censoring(rows) == side]
        axes.plot(
            beyond["time"], beyond["value"], shape, color=COLOURS[1], ms=3.5, mew=0, rasterized=True
        )


def curves(view: OutcomeView) -> Figure:
    """With the people still in follow-up under each."""
    count = len(view.groups)
    figure, axes = grid(count, 2, 2.25 if count > 1 else 3, sharex=True, sharey=True)
    ticks = time_ticks(axes[0], view)
    for panel, group in zip(axes, view.groups, strict=True):
        for other in view.groups:
            curve = view.curve("curves", other)
            panel.plot(curve["time"], view.scale.back(curve["estimate"]), color=FAINT, lw=0.9)
        _bands(panel, view.curve("curves", group), view.scale.back)
        if view.keys.threshold is not None:
            panel.axhline(view.keys.threshold, **GUIDE)
        for limit in view.limits:
            panel.axhline(view.scale.back(limit), **LIMIT)
        panel.set_title(short(view.title(group)) if count > 1 else "")
        panel.tick_params(labelbottom=True)
        for tick, people in zip(ticks, attrition.under_curve(view, group, ticks), strict=True):
            where: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "xytext": (0, -20)}
            look: dict[str, Any] = {"ha": "center", "va": "top", "color": MUTED, "fontsize": 8}
            panel.annotate(people, (tick, 0), textcoords="offset points", **where, **look)
    _keep_in_view(
        axes[0], view.details["curves"], view.scale.back, view.keys.threshold, log=view.on_log_axis
    )
    deaths = " and [deaths so far]" * attrition.records_deaths(view)
    label(figure, f"{view.time_label}, with (people still in follow-up){deaths}", view.own_label)
    return figure


def rates(view: OutcomeView) -> Figure:
    figure = _against_zero(
        view, "rates", {group: view.title(group) for group in view.groups}, 4, np.asarray
    )
    unit = view.keys.time_unit.removesuffix("s")
    label(figure, view.time_label, f"Change per {unit}")
    return figure


def differences(view: OutcomeView) -> Figure:
    titles = {name: pair(view, name) for name in view.p_values}
    ratios = view.scale.gives_ratios
    figure = _against_zero(
        view, "differences", titles, 3, view.scale.back if ratios else np.asarray
    )
    label(figure, view.time_label, "Ratio" if ratios else "Difference")
    return figure


def _against_zero(
    view: OutcomeView, kind: str, titles: dict[str, str], columns: int, back: Callable[[Any], Any]
) -> Figure:
    figure, axes = grid(len(titles), columns, 1.75, sharex=True, sharey=True)
    time_ticks(axes[0], view, narrow=len(axes) > 2)
    for panel, (name, title) in zip(axes, titles.items(), strict=True):
        # On every time of the grid, so that a line breaks where it has no value.
        times = pd.Index(np.unique(view.details["curves"]["time"]), name="time")
        _bands(panel, view.curve(kind, name).set_index("time").reindex(times).reset_index(), back)
        panel.axhline(back(0.0), **GUIDE)
        if len(view.groups) > 1:
            panel.set_title(short(title), fontsize=8 if len(title) > 20 else 9.5)
    are_ratios = view.scale.gives_ratios and kind != "rates"
    _keep_in_view(axes[0], view.details[kind], back, back(0.0), log=are_ratios)
    return figure


def _bands(axes: Axes, curve: pd.DataFrame, back: Callable[[Any], Any]) -> None:
    # An open limit is drawn as one that lies out of view.
    numbers = curve.filter(regex="_low|_high").to_numpy()
    far = 20 * (1 + np.abs(numbers[np.isfinite(numbers)]).max(initial=0))
    for kind, alpha in (("band", 0.13), ("conf", 0.25)):
        if f"{kind}_low" in curve:
            with np.errstate(over="ignore"):
                limits = [back(curve[f"{kind}_{end}"].clip(-far, far)) for end in ("low", "high")]
            axes.fill_between(curve["time"], *limits, color=ACCENT, alpha=alpha, linewidth=0)
    axes.plot(curve["time"], back(curve["estimate"]), color=ACCENT)


def _keep_in_view(
    axes: Axes, table: pd.DataFrame, back: Callable[[Any], Any], guide: float | None, *, log: bool
) -> None:
    """A band that flares where few people are left must not flatten every curve."""
    lows, highs = (table[end][np.isfinite(table[end])] for end in ("band_low", "band_high"))
    seen = [
        *table["estimate"].dropna(),
        *lows.quantile([0.05]).dropna(),
        *highs.quantile([0.95]).dropna(),
    ]
    low, high = min(seen, default=0), max(seen, default=0)
    with np.errstate(over="ignore"):
        ends = np.nan_to_num([back(low), back(high), back(low) if guide is None else guide])
    if log:
        log_axis(axes.yaxis)
        ends = ends.clip(1e-12, 1e12)
        factor = max(ends.max() / ends.min(), 1.2) ** 0.06
        axes.set_ylim(ends.min() / factor, ends.max() * factor)
        return
    margin = 0.06 * np.ptp(ends) or 1
    axes.set_ylim(ends.min() - margin, ends.max() + margin)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:z,.6g}".replace("-", "−")))


def people(view: OutcomeView) -> Figure:
    """Observed and predicted values of nine people, drawn from those with several visits."""
    fitted = view.details["fitted"]
    visits = fitted["id"].value_counts(sort=False)
    candidates = visits[visits >= min(3, visits.max())]
    chosen = candidates.sample(min(PEOPLE_SHOWN, len(candidates)), random_state=1).index
    figure, axes = grid(len(chosen), 3, 1.15, sharex=True, sharey=True)
    time_ticks(axes[0], view, narrow=True)
    axes[0].yaxis.set_major_locator(MaxNLocator(3))
    for panel, person in zip(axes, chosen, strict=True):
        rows = fitted[fitted["id"] == person]
        panel.plot(rows["time"], rows["fitted"], color=ACCENT, linewidth=1.2)
        measured = rows[rows["censored"] == 0]
        panel.plot(measured["time"], measured["value"], "o", color=INK, ms=3, fillstyle="none")
        mark_censored(panel, rows)
    label(figure, view.time_label, view.modelled_label)
    return figure


def predictions(view: OutcomeView) -> Figure:
    """Observed against predicted around four times, then the residuals."""
    fitted = view.details["fitted"].query("censored == 0")
    time, residuals = fitted["time"].to_numpy(), (fitted["value"] - fitted["fitted"]).to_numpy()
    centres = np.unique(np.quantile(time, [0, 0.35, 0.65, 0.9], method="nearest"))
    figure, axes = grid(len(centres) + 2, 3, 2.05)
    ends = fitted["value"].min(), fitted["value"].max()
    for panel, centre in zip(axes, centres, strict=False):
        near = fitted[np.abs(time - centre) <= 0.02 * np.ptp(time)]
        panel.plot(ends, ends, **GUIDE)
        panel.plot(near["fitted"], near["value"], color=ACCENT, markersize=3, alpha=0.6, **DOTS)
        title = f"Around {when(view, float(f'{centre:.2g}')).lower()}"
        panel.set(title=title, xlabel="Predicted", ylabel="Observed")
    axes[-2].plot(time, residuals, color=ACCENT, markersize=2.5, alpha=0.4, **DOTS)
    axes[-2].axhline(0, **GUIDE)
    axes[-2].set(title="Residuals over time", xlabel=view.time_label, ylabel="Residual")
    time_ticks(axes[-2], view, narrow=True)
    normal_qq(axes[-1], residuals, "Residual")
    axes[-1].set_title("Against the normal")
    return figure


def marginal_correlation(fit: Fit, view: OutcomeView) -> Figure:
    figure, (axes,) = panels(height=2.5)
    _bands(axes, fit.details["marginal"], np.asarray)
    axes.axhline(0, **GUIDE)
    time_ticks(axes, view)
    axes.set(xlabel=view.time_label, ylabel="Marginal correlation")
    return figure
