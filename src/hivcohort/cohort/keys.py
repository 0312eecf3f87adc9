"""The study file's keys for raw tables, which all three analyses share."""

from typing import Annotated, Literal

from hivcohort.schema import File, Keys

TimeUnit = Literal["days", "weeks", "months", "years"]
DAYS_IN: dict[TimeUnit, float] = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


class Table(Keys):
    file: File
    id: str


class Series(Table):
    time: str
    time_unit: TimeUnit = "days"
    value: str
    same_day: Literal["mean", "keep"] = "mean"


class CohortKeys(Keys):
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    reference: dict[str, str] = {}
