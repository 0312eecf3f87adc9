"""Viral loads as sorted arrays, which is how every method takes them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from hivcohort.errors import InputError, NotEstimable
from hivcohort.fitting import frames
from hivcohort.fitting.design_matrix import DesignMatrix, design_matrix
from hivcohort.fitting.subgroups import Subgroups
from hivcohort.numerics import Flags, Floats, Integers
from hivcohort.numerics.nonlinear_mixed.model import Observations
from hivcohort.numerics.segments import Segments
from hivcohort.setpoint.settings import Options

LARGEST_LOG10 = 12


@dataclass(frozen=True)
class Loads:
    """Each array is (rows,), sorted by person and time."""

    source: pd.DataFrame
    row: Integers  # in `source`
    people: Segments
    time: Floats
    value: Floats  # the limit, where censored
    censored: Floats  # -1 below the limit, 0 quantified, 1 above
    which: str = "in the window"  # these values, as a message would say
    subgroups: Subgroups | None = None  # if each level of the group is one of their cells

    @classmethod
    def of(cls, data: pd.DataFrame, options: Options) -> Self:
        data = frames.as_frame(data, ("id", "time", "value"))
        person = frames.people(data)[0]
        time, value = frames.numbers(data, "time"), frames.numbers(data, "value")
        if len(value) and value.mean() > LARGEST_LOG10:
            raise InputError("`value` is too large to be log10 copies/mL. Take log10 first.")
        censored = frames.censoring(data)
        if options.censoring == "half_limit":
            value = value - np.log10(2) * (censored < 0)
        if options.censoring != "likelihood":
            censored = np.zeros(len(value))
        row = _order(person, time, value, censored)
        return cls(data, row, Segments.of(person[row]), time[row], value[row], censored[row])

    def where(self, keep: Flags | Integers, which: str = "") -> Self:
        return replace(
            self,
            row=self.row[keep],
            people=Segments.of(self.people.owner[keep]),
            time=self.time[keep],
            value=self.value[keep],
            censored=self.censored[keep],
            which=which or self.which,
        )

    def of_people(self, people: Integers) -> Self:
        """`people` are in order."""
        if len(people) == self.n_people:
            return self
        return self.where(self.people.take(people)[1])

    def stayers(self, day: float) -> Self:
        """The people with a value from this day on."""
        return self.of_people(np.flatnonzero(self.people.max(self.time) >= day))

    @property
    def n_people(self) -> int:
        return len(self.people.starts)

    @property
    def n_observations(self) -> int:
        return len(self.row)

    @property
    def observations(self) -> Observations:
        return Observations(self.people, self.time, self.value, self.censored)

    @property
    def has_limits(self) -> bool:
        """Whether any result was beyond a limit, even if the limit now stands in for it."""
        return bool(frames.censoring(self.source).any())

    @cached_property
    def is_censored(self) -> bool:
        return bool(self.censored.any())

    @cached_property
    def varies_within(self) -> bool:
        return bool((self.value != self.value[self.people.starts][self.people.owner]).any())

    def per_person(self, column: str) -> pd.Series:
        return self.source[column].iloc[self.row[self.people.starts]]

    def design(self, options: Options) -> DesignMatrix:
        """The group and covariates, with one row for each person."""
        frame = self.source.iloc[self.row[self.people.starts]]
        if options.group in frame:
            frame = frame.astype({options.group: "category"})
        design = design_matrix(frame, [(name,) for name in options.variables])
        for name in options.variables:
            frames.require_constant(self.source[[name]].iloc[self.row], name, self.people.owner)
        return design

    def require_variation(self) -> None:
        if self.n_people < 2:
            who = "Only one person has" if self.n_people else "Nobody has"
            raise NotEstimable(f"{who} a value {self.which}.")
        if self.censored.all():
            raise NotEstimable(f"Every value {self.which} is censored.")
        if self.value.min() == self.value.max():
            raise NotEstimable(f"Every value {self.which} is the same.")

    def require_repeats(self) -> None:
        self.require_variation()
        if self.people.sizes.max() == 1:
            raise NotEstimable(
                f"Nobody has two values {self.which}, so variation between people cannot be told "
                "from variation within them."
            )
        if not self.varies_within:
            raise NotEstimable(f"Each person's values {self.which} are constant.")


def _order(person: np.ndarray, time: Floats, value: Floats, censored: Floats) -> Integers:
    same = person[1:] == person[:-1]
    if np.where(same, time[1:] > time[:-1], person[1:] > person[:-1]).all():
        return np.arange(len(person))
    return np.lexsort((censored, value, time, person))
