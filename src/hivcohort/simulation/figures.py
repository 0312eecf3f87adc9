"""Performance measures as plots. Bars are 95% Monte Carlo intervals."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hivcohort.report.style import MUTED, line, marker, panels
from hivcohort.results import CONFIDENCE
from hivcohort.simulation.gather import as_text
from hivcohort.simulation.performance import Z
from hivcohort.simulation.view import OF_TERMS, SHARES, View

MOST_SIDE_BY_SIDE = 4
MOST_PANEL_ROWS = 6
IDEAL = {"bias": 0, "coverage": 100 * CONFIDENCE}
GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": (0, (3, 3)), "zorder": 0}


def performance_figure(view: View, term: str) -> Figure:
    """Curves if a number takes three or more values in the grid; else a row for each model."""
    rows = view.measures[view.measures["term"] == term]
    measures = [
        m for m in ("bias", "empirical_se", "coverage", "power") if m in set(rows["measure"])
    ]
    grid = pd.DataFrame(
        [s.varied for s in view.scenarios], index=[s.number for s in view.scenarios]
    )
    counts = grid.select_dtypes("number").nunique()
    if len(counts) and counts.max() >= 3:
        return _curves(rows, measures, grid, str(counts.idxmax()))
    return _dots(rows, measures, {s.number: s.label for s in view.scenarios[:MOST_SIDE_BY_SIDE]})


def _dots(rows: pd.DataFrame, measures: list[str], scenarios: dict[int, str]) -> Figure:
    models = pd.Index(rows["model"].unique())
    count = len(scenarios)
    height = 0.9 + 0.2 * (count // 2) + len(models) * (0.17 + 0.08 * count)
    figure, axes = panels(1, len(measures), height, sharey=True)
    for panel, measure in zip(axes, measures, strict=True):
        for index, (number, label) in enumerate(scenarios.items()):
            found = rows[(rows["measure"] == measure) & (rows["scenario"] == number)]
            y = models.get_indexer(found["model"]) + 0.72 * (index - (count - 1) / 2) / count
            value, margin = _scaled(found, measure)
            look = marker(index) | {"linestyle": "", "markersize": 4, "elinewidth": 0.9}
            panel.errorbar(value, y, xerr=margin, label=label, **look)
        for stripe in range(0, len(models), 2):
            panel.axhspan(stripe - 0.5, stripe + 0.5, color="#f3f6f8", linewidth=0, zorder=-1)
        if measure in IDEAL:
            panel.axvline(IDEAL[measure], **GUIDE)
        panel.set_title(OF_TERMS[measure])
        panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.tick_params(left=False)
        panel.spines["left"].set_visible(False)
    axes[0].set_yticks(range(len(models)), models)
    axes[0].set_ylim(len(models) - 0.5, -0.5)
    if count > 1:
        _legend(figure, axes[0], 2)
    return figure


def _curves(rows: pd.DataFrame, measures: list[str], grid: pd.DataFrame, along: str) -> Figure:
    main = rows[rows["primary"].astype(bool) & (rows["engine"] == rows["engine"].min())]
    rows = (main if len(main) else rows).assign(x=rows["scenario"].map(grid[along]))
    slices = list(_slices(grid.drop(columns=along)))[:MOST_PANEL_ROWS]
    figure, axes = panels(
        len(slices), len(measures), 0.6 + 2 * len(slices), sharex=True, sharey="col"
    )
    for (label, numbers), row in zip(slices, axes.reshape(len(slices), -1), strict=True):
        for panel, measure in zip(row, measures, strict=True):
            found = rows[(rows["measure"] == measure) & rows["scenario"].isin(numbers)]
            for index, model in enumerate(rows["model"].unique()):
                points = found[found["model"] == model].sort_values("x")
                look = line(index) | marker(index) | {"markersize": 3.5, "linewidth": 1.1}
                panel.errorbar(points["x"], *_scaled(points, measure), label=model, **look)
            if measure in IDEAL:
                panel.axhline(IDEAL[measure], **GUIDE)
        row[0].set_ylabel(label.replace(", ", "\n"), fontsize=8)
    for top, bottom, measure in zip(axes, axes[-len(measures) :], measures, strict=False):
        top.set_title(OF_TERMS[measure])
        bottom.set_xlabel(along)
    _legend(figure, axes[0], 5)
    return figure


def _slices(others: pd.DataFrame) -> Iterator[tuple[str, pd.Index]]:
    """The scenarios that share each setting of the grid's other parameters."""
    labels = pd.Series(
        [", ".join(f"{k} = {as_text(v)}" for k, v in row.items()) for row in _records(others)],
        index=others.index,
    )
    for label, numbers in labels.groupby(labels, sort=False):
        yield label, numbers.index


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.to_dict("index").values())


def _scaled(found: pd.DataFrame, measure: str) -> tuple[np.ndarray, np.ndarray]:
    scale = 100 if measure in SHARES else 1
    return scale * found["value"].to_numpy(), scale * Z * found["mc_error"].to_numpy()


def _legend(figure: Figure, source: Axes, columns: int) -> None:
    figure.legend(*source.get_legend_handles_labels(), loc="outside lower center", ncols=columns)
