"""The keys of `trajectories:` that cleaning reads."""

from typing import Literal

from hivcohort.cohort.keys import CohortKeys, Series


class Outcome(Series):
    label: str | None = None
    unit: str | None = None
    transform: Literal["none", "log", "log10", "sqrt"] = "none"
    threshold: float | None = None


class Inputs(CohortKeys):
    outcomes: dict[str, Outcome]
    group: str | None = None
    interactions: tuple[tuple[str, str], ...] = ()
