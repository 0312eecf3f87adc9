"""The `setpoint:` section of the study file."""

from typing import Literal

from pydantic import Field

from hivcohort.schema import Task
from hivcohort.setpoint.inputs import Inputs

Method = Literal["A", "B", "C", "D"]

MODULES: dict[Method, str] = {
    "A": "first_measurement",
    "B": "after_cutoff",
    "C": "own_change_points",
    "D": "random_change_point",
}


class Settings(Inputs):
    methods: tuple[Method, ...] = Field(("A", "B", "C", "D"), min_length=1)

    def tasks(self) -> list[Task]:
        return [Task(m, f"hivcohort.setpoint.{MODULES[m]}") for m in MODULES if m in self.methods]
