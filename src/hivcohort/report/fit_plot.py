"""One fit as a figure, for `fit.plot()`."""

from collections import defaultdict
from io import BytesIO
from math import isnan

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hivcohort.errors import InputError
from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import CONFIDENCE, Term
from hivcohort.report.fit_table import heading, main_terms
from hivcohort.report.formats import MISSING, p_value
from hivcohort.report.plots import ForestRow, draw_forest, head_forest
from hivcohort.report.style import STYLE, WIDTH, line

MOST_BANDS = 4


class InlineFigure(Figure):
    """A notebook shows it without pyplot, which would keep it open and show it twice."""

    def _repr_png_(self) -> bytes:
        png = BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def plot(fit: Fit) -> Figure:
    if not (fit.usable and main_terms(fit)):
        raise InputError(" ".join(("This fit has no estimate to plot.", *fit.messages)))
    with mpl.rc_context(STYLE):  # the caller's own figures keep their style
        figure = InlineFigure(figsize=(WIDTH, 4), layout="constrained")
        if "curves" in fit.details:
            _curves(figure.subplots(), fit)
        elif "kaplan_meier" in fit.details:
            _steps(figure.subplots(), fit)
        else:
            _forests(figure, fit)
        figure.suptitle(heading(fit), x=0.01, ha="left", weight="bold", size="medium")
    return figure


def _curves(axes: Axes, fit: Fit) -> None:
    curves = dict(list(fit.details["curves"].groupby("group", sort=False)))
    for index, curve in enumerate(curves.values()):
        axes.plot(curve["time"], curve["estimate"], **line(index))
        if len(curves) <= MOST_BANDS:
            limits = curve["conf_low"], curve["conf_high"]
            axes.fill_between(curve["time"], *limits, color=line(index)["color"], alpha=0.13, lw=0)
    _label(axes, list(curves), "Time", f"Mean {fit.key.outcome}")


def _steps(axes: Axes, fit: Fit) -> None:
    curves = fit.details["kaplan_meier"]
    for index, curve in enumerate(curves.values()):
        time = np.append(0, curve.time)
        axes.step(time, np.append(1, curve.survival), where="post", **line(index))
        if len(curves) <= MOST_BANDS:
            edges = time[:: 1 + len(time) // 1000]
            limits = curve.limits((edges[1:] + edges[:-1]) / 2, CONFIDENCE).repeat(2, axis=1)
            colour = line(index)["color"]
            axes.fill_between(edges.repeat(2)[1:-1], *limits, color=colour, alpha=0.13, lw=0)
    _label(axes, list(curves), "Days", f"Share without {fit.key.method}")


def _label(axes: Axes, groups: list[object], x: str, y: str) -> None:
    axes.set(xlabel=x, ylabel=y + ", with pointwise 95% CI" * (len(groups) <= MOST_BANDS))
    if len(groups) > 1:
        axes.legend(axes.lines, list(map(str, groups)))


def _forests(figure: Figure, fit: Fit) -> None:
    """One axis for each kind of term, since their units differ."""
    alike: dict[object, list[Term]] = defaultdict(list)
    terms = main_terms(fit)
    for term in [term for term in terms if term.role != "test"] or terms:
        is_correlation = term.role == "correlation"
        alike[is_correlation or (term.marker, term.acts_on, term.kind)].append(term)
    heights = [len(terms) + 0.9 for terms in alike.values()]
    figure.set_figheight(0.4 + 0.25 * sum(heights) + 0.3 * len(heights))
    grid = figure.subplots(len(alike), 2, squeeze=False, width_ratios=(3, 2), height_ratios=heights)
    for terms, (axes, text) in zip(alike.values(), grid, strict=True):
        first = terms[0]
        is_tested, is_ratio = not isnan(first.p_value), bool(fit.find(f"log_{first.kind}"))
        no_effect = 1 if is_ratio else None if first.role == "derived" else 0
        draw_forest(
            axes,
            text,
            [ForestRow(t.name, t, p_value(t.p_value).replace(MISSING, "")) for t in terms],
            reference=no_effect if is_tested else None,
            log=is_ratio and is_tested,
            decimals=None,
        )
    head_forest(grid[0, 1], "P" if any(term.p_value >= 0 for term in main_terms(fit)) else "")
