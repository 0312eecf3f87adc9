"""The `setpoint:` section of the study file."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from hivcohort.cohort.keys import Overridden
from hivcohort.schema import Keys, Task, one_of
from hivcohort.setpoint.inputs import Inputs
from hivcohort.setpoint.methods import METHODS

MOST_PER_ARM = 50_000

Parameter = Literal["setpoint", "change_point", "slope"]
EVERYWHERE: tuple[Parameter, ...] = get_args(Parameter)

Letter = Annotated[str, one_of(METHODS)]


class Options(Keys):
    """How to fit: keys of the study file, and keyword arguments of `fit`."""

    group: str | None = None
    covariates: tuple[str, ...] = ()
    subgroup: str | None = None
    cutoff: float = 120
    censoring: Literal["likelihood", "limit", "half_limit"] = "likelihood"
    intervals: Literal["calibrated", "wald"] = "calibrated"
    # With one fall for all groups, a difference in early loads passes for one in set point.
    effects_on: tuple[Parameter, ...] = EVERYWHERE
    random_slope: bool = False
    delta: float = Field(default=1.0, gt=0)
    retry_nlme: bool = True
    time_limit: float = Field(default=300.0, gt=0)

    @property
    def calibrates(self) -> bool:
        return self.intervals == "calibrated"

    @property
    def acted_on(self) -> set[str]:
        return {"setpoint", *self.effects_on}

    @property
    def variables(self) -> list[str]:
        return [*filter(None, [self.group]), *self.covariates]


class Planning(Keys):
    """What the advice on a future study aims at."""

    cost_ratio: float = Field(default=5.0, ge=0, le=1e6)
    precision: float = Field(default=0.9, gt=0, le=0.999)
    difference: float = Field(default=0.5, ge=0.001, le=10)
    power: float = Field(default=0.8, gt=0.05, le=0.9999)
    # A visit schedule whose power is simulated, with this many people in each arm.
    days: tuple[Annotated[float, Field(gt=0)], ...] = Field(default=(), max_length=100)
    people: int | None = Field(default=None, ge=2, le=MOST_PER_ARM)
    runs: int = Field(default=1000, ge=10, le=100_000)
    seed: int = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _people_have_a_schedule(self) -> Self:
        if self.people and not self.days:
            raise ValueError("`people` is the size of a simulated study, so give its `days` too")
        return self


class Settings(Inputs, Options):
    methods: tuple[Letter, ...] = Field(default=tuple(METHODS), min_length=1)
    headline: Letter | None = None
    sensitivity: bool = True
    other_cutoffs: tuple[float, ...] = (90, 120, 150)
    other_deltas: tuple[Annotated[float, Field(gt=0)], ...] = (0.5, 2)
    design: Planning = Field(default_factory=Planning)

    def overridden(self) -> Overridden:
        yield from super().overridden()
        for key in ("other_cutoffs", "other_deltas"):
            if getattr(self, key) and not self.sensitivity:
                yield key, "beside `sensitivity: false`. Remove one of them"

    def tasks(self) -> list[Task]:
        chosen = [method for method in METHODS if method in self.methods]
        tasks = [Task(m, "hivcohort.setpoint.api", arguments=(("method", m),)) for m in chosen]
        starts = self.patients and (self.patients.art_start or self.patients.art_time)
        if self.sensitivity and (starts or self.art or self.data.on_art):
            joint = (("method", "leaving"),)
            tasks.append(Task("leaving", "hivcohort.setpoint.api", ("python",), joint))
        if self.design.days:
            tasks.append(
                Task("power", "hivcohort.setpoint.design.power", ("python",), unused_keys=())
            )
        return tasks
