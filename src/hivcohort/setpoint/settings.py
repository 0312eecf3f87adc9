"""The `setpoint:` section of the study file."""

from typing import Literal

from pydantic import Field

from hivcohort.schema import Keys, Task
from hivcohort.setpoint.inputs import Inputs

Method = Literal["A", "B", "C", "D"]

MODULES: dict[Method, str] = {
    "A": "first_measurement",
    "B": "after_cutoff",
    "C": "own_change_points",
    "D": "random_change_point",
}


class Options(Keys):
    """How to fit: keys of the study file, and keyword arguments of `fit`."""

    group: str | None = None
    covariates: tuple[str, ...] = ()
    cutoff: float = 120
    censoring: Literal["likelihood", "limit", "half_limit"] = "likelihood"
    effects_on: tuple[Literal["setpoint", "change_point", "slope"], ...] = ("setpoint",)
    random_slope: bool = False
    delta: float = Field(1.0, gt=0)
    retry_nlme: bool = True
    time_limit: float = Field(300.0, gt=0)


class Planning(Keys):
    """What the report's advice on a future study assumes."""

    cost_ratio: float = Field(5.0, gt=0)
    precision: float = Field(0.9, gt=0, lt=1)
    difference: float = Field(0.5, gt=0)
    power: float = Field(0.8, gt=0.05, lt=1)


class Settings(Inputs, Options):
    methods: tuple[Method, ...] = Field(("A", "B", "C", "D"), min_length=1)
    sensitivity: bool = True
    other_cutoffs: tuple[float, ...] = (90, 120, 150)
    other_deltas: tuple[float, ...] = (0.5, 2)
    design: Planning = Field(default_factory=Planning)

    def tasks(self) -> list[Task]:
        return [Task(m, f"hivcohort.setpoint.{MODULES[m]}") for m in MODULES if m in self.methods]
