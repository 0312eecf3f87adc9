"""The keys of `setpoint:` that cleaning reads."""

from hivcohort.schema import Keys


class Inputs(Keys):
    data: dict[str, str]
    group: str | None = None
    covariates: tuple[str, ...] = ()
    cutoff: float = 120
