"""The visits model's rows and columns, which both engines fit."""

import numpy as np

from hivcohort.errors import NotEstimable
from hivcohort.fitting.design_matrix import design_matrix
from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed.rows import MixedRows
from hivcohort.trajectories.methods.visits.schedule import at_visits
from hivcohort.trajectories.series import MarkerSeries
from hivcohort.trajectories.settings import MarkerModel

MOST_MEANS = 120


class TooFewValues(NotEstimable):
    """To tell the variance from the means. The baseline values may yet do so."""


class VisitsDesign:
    """The coefficients are each group's mean at each of its visits, the baseline value's slope at
    each visit, and the covariates'. The baseline value and the covariates are centred.
    """

    def __init__(self, series: MarkerSeries, model: MarkerModel) -> None:
        series = at_visits(series.at_limits() if model.censoring == "limit" else series, model)
        column = model.baseline_covariate if model.adjust_for_baseline else None
        if len(series.times) < 2 and not column:
            raise NotEstimable("Every value is at the same visit, so there is no change.")
        self.baseline, self.is_adjusted = float(series.times[0]), model.adjust_for_baseline
        before, everyone = np.zeros(len(series.time)), series
        if column:
            self.baseline, before = 0.0, series.table[column].to_numpy(float)
        elif self.is_adjusted:
            series, before = _after_baseline(series)
        # Who is not in the analysis, which a trial's reader must be told beside its answer.
        self.notes_on_baseline = series.messages[len(everyone.messages) :]
        self.lost_groups = [name for name in everyone.groups if name not in series.groups]
        self.series, before = _with_enough(series, before, self.is_adjusted)
        series = self.series
        self.visit = np.searchsorted(series.times, series.time)
        self.indicators = np.eye(len(series.times))[self.visit]
        cells, cell = np.unique(series.group * len(series.times) + self.visit, return_inverse=True)
        if len(cells) > MOST_MEANS:
            raise NotEstimable(
                f"The groups and visits need {len(cells)} means, and there may be {MOST_MEANS}."
            )
        self.cells = np.divmod(cells, len(series.times))  # the group and visit of each mean
        self.cell_sizes = np.bincount(cell)
        weights = 1 / (np.bincount(series.person)[series.person] * series.n_people)
        self.level = float(weights @ (before if self.is_adjusted else series.value))

        members = np.eye(len(cells))[cell]
        within = before - (np.bincount(cell, before) / self.cell_sizes)[cell]
        self.has_slope = within**2 @ self.indicators > 1e-12 * (before @ before)
        slopes = (before - self.level)[:, None] * self.indicators[:, self.has_slope]
        self.covariates = design_matrix(
            series.table.assign(time=series.time) if model.interactions else series.table,
            [term for term in model.terms if term != column],
            np.hstack([members, slopes]),
        )
        centred = self.covariates.values - weights @ self.covariates.values
        self.matrix = np.hstack([members, slopes, centred])
        self.df = series.n_people - len(series.groups) - self.is_adjusted - centred.shape[1]
        if self.df < 1:
            raise TooFewValues(
                f"There are too few people ({series.n_people}) for the groups and covariates."
            )
        if self.is_adjusted and np.count_nonzero(series.censored == 0) <= self.matrix.shape[1]:
            raise TooFewValues("There are no more quantified values than coefficients.")
        self.messages = (*series.messages, *self.covariates.messages)

    def parts(self) -> list[MixedRows]:
        series, found = self.series, []
        for rows in series.rows_of_groups:
            used = np.flatnonzero(self.matrix[rows].any(axis=0))
            found.append(
                MixedRows(
                    series.value[rows] - self.level,
                    self.matrix[rows, used],
                    self.indicators[rows],
                    series.person[rows],
                    used,
                    series.gaps[rows],
                    series.censored[rows],
                )
            )
        return found

    @property
    def allows_unstructured(self) -> bool:
        """Every two visits need people in common, and each enough people with a number."""
        series, k = self.series, len(self.series.times)
        quantified = np.zeros((series.n_people, k))
        quantified[series.person, self.visit] = series.censored == 0
        most_censored = np.bincount(self.visit, series.censored != 0).max()
        has_enough = (quantified.T @ quantified).min() > 1 and self.df - most_censored >= k
        return bool(has_enough or k == 1)


def _after_baseline(series: MarkerSeries) -> tuple[MarkerSeries, Floats]:
    """The later values of those who have a baseline value, and that value beside each."""
    is_baseline = series.time == series.times[0]
    own = np.full(series.n_people, np.nan)
    own[series.person[is_baseline]] = series.value[is_baseline]
    rows = np.flatnonzero(~is_baseline & np.isfinite(own[series.person]))
    if not len(rows):
        raise NotEstimable(
            "Nobody has both a baseline value and a later one. With `adjust_for_baseline: false`, "
            "no baseline value is needed."
        )
    later, lacking = series.taking(rows), np.isnan(own).sum()
    counts = {
        "no baseline value": lacking,
        "no value after baseline": len(own) - lacking - later.n_people,
    }
    notes = [
        f"Of the people, {n:,} had {what}, and were left out." for what, n in counts.items() if n
    ]
    if series.censored[is_baseline].any():
        notes.append("As a covariate, a censored baseline value was taken as its limit.")
    return later.noting(*notes), own[series.person[rows]]


def _with_enough(
    series: MarkerSeries, before: Floats, is_adjusted: bool
) -> tuple[MarkerSeries, Floats]:
    """Without any visit whose own coefficients would fit all of its values.

    So few people that the visits must share a variance anyway keep them all.
    """
    visit = np.searchsorted(series.times, series.time)
    counts = np.zeros((len(series.times), len(series.groups)))
    np.add.at(counts, (visit, series.group), 1)
    is_enough = counts.sum(axis=1) > np.count_nonzero(counts, axis=1) + is_adjusted
    if not is_enough.any():
        raise TooFewValues("No visit has more values than it needs for its own means.")
    if is_enough.all() or series.n_people - len(series.groups) - is_adjusted < is_enough.sum():
        return series, before
    rows = np.flatnonzero(is_enough[visit])
    notes = (
        f"The visit at time {time:g} had too few values, and was left out."
        for time in series.times[~is_enough]
    )
    return series.taking(rows).noting(*notes), before[rows]
