"""One marker's values, checked and in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from hivcohort.errors import InputError, NotEstimable
from hivcohort.fitting import frames
from hivcohort.fitting.design_matrix import levels
from hivcohort.fitting.subgroups import Subgroups
from hivcohort.numerics import Flags, Floats, Integers
from hivcohort.numerics.splines import ThinPlate, log_time

MOST_GROUPS = 20
# With more groups than this, each is compared with the first alone.
MOST_FOR_ALL_PAIRS = 4
EVERYONE = "all"


@dataclass(frozen=True)
class MarkerSeries:
    """Rows are sorted by group, person and time."""

    table: pd.DataFrame
    person: Integers  # 0, 1, ...
    time: Floats
    value: Floats  # the limit, where censored
    censored: Integers  # -1 below the limit, 0 quantified, 1 above
    group: Integers
    groups: tuple[str, ...]
    messages: tuple[str, ...] = ()
    subgroups: Subgroups | None = None  # whose cells the groups are, if they are

    @classmethod
    def of(cls, data: pd.DataFrame, group: str | None) -> Self:
        data = frames.as_frame(data, ("id", "time", "value"))
        if data.empty:
            raise InputError("The data must be a data frame with rows.")
        time, value = frames.numbers(data, "time"), frames.numbers(data, "value")
        person = frames.people(data)[0]
        codes, labels = np.zeros(len(data), np.intp), [EVERYONE]
        if group is not None:
            codes, labels = levels(frames.column(data, group))
            check_groups(group, codes, labels, person)
        censored = frames.censoring(data).astype(np.intp)
        series = cls(data, person, time, value, censored, codes, tuple(labels))
        if len(labels) > 1 or (person[1:] < person[:-1]).any():
            series = series.taking(np.argsort(codes * len(data) + person, kind="stable"))
        # Most tables are in order within a person, and sorting by time and value is slow.
        if (series.gaps <= 0).any():
            keys = series.censored, series.value, series.time, series.person
            series = series.taking(np.lexsort(keys))
        return series._with_curves()

    @property
    def n_people(self) -> int:
        return int(self.person[-1]) + 1

    @cached_property
    def is_first(self) -> Flags:
        return np.diff(self.person, prepend=-1) != 0

    @cached_property
    def gaps(self) -> Floats:
        """The time since the person's last value, which is infinite at their first."""
        return np.where(self.is_first, np.inf, np.diff(self.time, prepend=0))

    @cached_property
    def rows_of_groups(self) -> list[slice]:
        edges = np.searchsorted(self.group, np.arange(len(self.groups) + 1)).tolist()
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def times_of_groups(self) -> list[Floats]:
        return [np.unique(self.time[rows]) for rows in self.rows_of_groups]

    @cached_property
    def times(self) -> Floats:
        return reduce(np.union1d, self.times_of_groups)

    @property
    def group_sizes(self) -> Integers:
        return np.bincount(self.group[self.is_first])

    @property
    def origin(self) -> float:
        """Where a response begins: zero, or the first time if follow-up does not hold zero."""
        return 0.0 if self.times[0] <= 0 < self.times[-1] else float(self.times[0])

    @property
    def baseline(self) -> float:
        """What changes are measured from: zero, or else the first time that all groups share."""
        if self.times[0] <= 0 < self.times[-1]:
            return 0.0
        return float(max(times[0] for times in self.times_of_groups))

    @cached_property
    def spline(self) -> Callable[[int, float], ThinPlate]:
        """By its size and τ. Every model of these times shares it."""
        time, origin = self.time, self.origin
        return cache(lambda size, tau: ThinPlate.through(log_time(time, origin, tau), size))

    def pooled(self) -> Self:
        return replace(self, group=np.zeros_like(self.group), groups=(EVERYONE,))

    def within(self, subgroups: Subgroups) -> Self:
        """With each arm within each subgroup as a group."""
        if (count := len(subgroups.labels)) > MOST_GROUPS:
            raise NotEstimable(
                f"The groups and subgroups make {count} sets of people, and there may be "
                f"{MOST_GROUPS}. Merge some."
            )
        rows = subgroups.rows[np.argsort(subgroups.cell[subgroups.rows], kind="stable")]
        cells = replace(self, group=subgroups.cell, groups=subgroups.labels, subgroups=subgroups)
        return cells.taking(rows)._with_curves()

    def at_limits(self) -> Self:
        """As if each censored value were its limit."""
        return replace(self, censored=0 * self.censored) if self.censored.any() else self

    def rounded(self, step: float) -> Self:
        return replace(self, time=(self.time / step).round() * step)

    def averaged(self, why: str) -> Self:
        """With one value for each person and time."""
        is_new = self.gaps > 0
        if is_new.all():
            return self
        occasion = np.cumsum(is_new) - 1
        sizes = np.bincount(occasion)
        message = (
            f"{sizes[sizes > 1].sum():,} values share a person and a time with another, "
            f"and were averaged {why}."
        )
        # Where any value was quantified, those that were not are left out.
        has_number = np.bincount(occasion, self.censored == 0) > 0
        used = (self.censored == 0) | ~has_number[occasion]
        means = np.bincount(occasion, self.value * used) / np.bincount(occasion, used)
        sides = np.sign(np.bincount(occasion, self.censored * used)).astype(np.intp)
        firsts = self.taking(np.flatnonzero(is_new))
        return replace(firsts, value=means, censored=sides).noting(message)

    def taking(self, rows: Integers) -> Self:
        present = np.flatnonzero(np.bincount(self.group[rows]))
        return replace(
            self,
            table=self.table.iloc[rows],
            person=np.cumsum(np.diff(self.person[rows], prepend=-1) != 0) - 1,
            time=self.time[rows],
            value=self.value[rows],
            censored=self.censored[rows],
            group=np.searchsorted(present, self.group[rows]),
            groups=tuple(self.groups[code] for code in present),
        )

    def noting(self, *messages: str) -> Self:
        return replace(self, messages=(*self.messages, *messages))

    def _with_curves(self) -> Self:
        """Without any group that was seen at only one time, unless all were."""
        has_curve = np.array([len(times) > 1 for times in self.times_of_groups])
        if has_curve.all() or not has_curve.any():
            return self
        left_out = [
            f"The group '{label}' was seen at only one time, and was left out."
            for label in np.array(self.groups, dtype=object)[~has_curve]
        ]
        return self.taking(np.flatnonzero(has_curve[self.group])).noting(*left_out)


class Markers(tuple[MarkerSeries, ...]):
    """The one or two markers of a model."""

    @cached_property
    def n_people(self) -> int:
        if len(self) == 1:
            return self[0].n_people
        return pd.concat([series.table["id"] for series in self]).nunique()

    @property
    def n_observations(self) -> int:
        return sum(len(series.time) for series in self)


def group_pairs(groups: tuple[str, ...]) -> dict[str, Floats]:
    """The differences that are reported, as weights on the groups."""
    own = np.eye(len(groups))
    return {
        f"{groups[b]} - {groups[a]}": own[b] - own[a]
        for a, b in combinations(range(len(groups)), 2)
        if a == 0 or len(groups) <= MOST_FOR_ALL_PAIRS
    }


def check_groups(name: str, codes: Integers, labels: list[str], person: Integers) -> None:
    if (codes < 0).any():
        raise InputError(f"`{name}` has missing values. Remove those rows, or give them a label.")
    if len(labels) > MOST_GROUPS:
        raise InputError(
            f"`{name}` has {len(labels):,} different values, and there may be {MOST_GROUPS} "
            "groups. Merge some, or make it a covariate."
        )
    own = np.empty(person.max() + 1, np.intp)
    own[person] = codes
    if movers := len(np.unique(person[own[person] != codes])):
        raise InputError(
            f"`{name}` changes over time for {movers:,} of the people. Give each their group at "
            "the start, or, if ids are reused in different groups, make the ids distinct."
        )
