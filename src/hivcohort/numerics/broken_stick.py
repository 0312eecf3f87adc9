"""The exact least-squares fit of a line that turns flat, for many series at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hivcohort.numerics import Floats
from hivcohort.numerics.segments import Segments

# Sums of squares this close, as a share of the series' own, are tied.
TIE = 1e-10
# Few enough that their arrays stay in the processor's cache.
SERIES_AT_ONCE = 2048


class BrokenSticks(NamedTuple):
    """y = level + slope * max(knot - t, 0). Each is (series,); NaN with under three times."""

    knot: Floats
    slope: Floats
    level: Floats


def broken_sticks(series: Segments, time: Floats, value: Floats) -> BrokenSticks:
    """Rows are sorted by time within each series. Of tied knots, the latest wins."""
    edges = [0, *series.starts[SERIES_AT_ONCE::SERIES_AT_ONCE], len(time)]
    batches = (slice(*ends) for ends in pairwise(edges))
    found = [_fitted(Segments.of(series.owner[rows]), time[rows], value[rows]) for rows in batches]
    return BrokenSticks(*np.hstack(found))


def _fitted(series: Segments, time: Floats, value: Floats) -> BrokenSticks:
    """Between two times, the best knot is either the later one or the point where the line
    through the earlier values meets the mean of the later ones.
    """
    owner, starts, sizes = series
    t, y = time - time[starts][owner], value - value[starts][owner]
    mean = series.mean(y)
    y -= mean[owner]
    # A split is the last row before a new time. Sums run over the rows up to it.
    split = np.flatnonzero((owner[1:] == owner[:-1]) & (time[1:] > time[:-1]))
    split = split[np.bincount(owner[split], minlength=len(sizes))[owner[split]] >= 2]
    sticks = BrokenSticks(*np.full((3, len(sizes)), np.nan))
    if not len(split):
        return sticks
    whose = owner[split]
    n, k = sizes[whose], split - starts[whose] + 1
    sum_t, sum_tt, sum_y, sum_ty = series.cumulative(np.array([t, t * t, y, t * y]))[:, split]
    early_t = sum_t / k
    early_tt, early_ty = sum_tt - sum_t * early_t, sum_ty - sum_y * early_t

    with np.errstate(divide="ignore", invalid="ignore"):
        meeting = early_t - sum_y * n / (k * (n - k)) * early_tt / early_ty
    before, after = t[split], t[split + 1]
    margin = 1e-7 * (after - before)
    is_inside = (before > 0) & (meeting > before + margin) & (meeting < after - margin)
    knots = np.array([np.where(is_inside, meeting, after), after])
    lead = knots - early_t
    xy = lead * sum_y - early_ty
    slopes = xy / (early_tt + k * (n - k) / n * lead**2)
    explained = slopes * xy

    splits = Segments.of(whose)
    enough = splits.max(explained.max(axis=0)) - TIE * series.sum(y * y)[whose[splits.starts]]
    tied = explained >= enough[splits.owner] - 1e-20
    row = splits.max(np.where(tied.any(axis=0), np.arange(len(split)), -1)).astype(int)
    kind, who = tied[1, row].astype(int), whose[row]
    sticks.knot[who] = np.where(kind, time[split[row] + 1], knots[0, row] + time[starts[who]])
    sticks.slope[who] = slopes[kind, row]
    sticks.level[who] = (
        value[starts[who]] + mean[who] - slopes[kind, row] * lead[kind, row] * k[row] / n[row]
    )
    return sticks
