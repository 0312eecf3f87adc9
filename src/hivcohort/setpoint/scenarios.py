"""Simulated cohorts that a study file can ask for."""

from typing import Literal

from pydantic import Field

from hivcohort.schema import Keys


class Scenario(Keys):
    """The defaults are the paper's design. It gives only the set point and the change point."""

    people: int = Field(default=120, ge=2, le=1_000_000)
    design: Literal["balanced", "sparse"] = "balanced"
    days: tuple[float, ...] = Field(default=(14, 28, 56, 84, 112, 140, 168, 224), min_length=1)
    # Each person follows one of these lists of days, in place of `design` and `days`.
    schedules: tuple[tuple[float, ...], ...] = ()
    setpoint: float = 4.2
    sd_setpoint: float = Field(default=0.87, ge=0)
    log_change_point: float = 4.0
    sd_log_change_point: float = Field(default=0.5, ge=0)
    correlation: float = Field(default=0.0, ge=-1, le=1)
    slope: float = 0.03
    sd_slope: float = Field(default=0.005, ge=0)
    sd_residual: float = Field(default=0.35, gt=0)
    # Values below this, in log10 copies/mL, are censored.
    limit: float | None = None
    # If given, people alternate between two arms whose set points differ by this much.
    difference: float | None = None
    # How each cohort is analysed.
    cutoff: float = 120
    random_slope: bool = False
    # Also score the share of people whose own intervals, under Method D, hold their true values.
    individuals: bool = False
