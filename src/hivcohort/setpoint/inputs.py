"""The keys of `setpoint:` that cleaning reads."""

from typing import Literal

from hivcohort.cohort.keys import CohortKeys, Series


class ViralLoads(Series):
    scale: Literal["copies", "log10"] = "copies"


class Inputs(CohortKeys):
    data: ViralLoads
    group: str | None = None
    window: tuple[float, float] = (15, 365)
    cutoff: float = 120
