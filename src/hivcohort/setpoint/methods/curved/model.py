"""Method E's model of some viral loads: which curve, on what scale, and where its search starts."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from hivcohort.errors import InputError, NotEstimable
from hivcohort.numerics import Floats
from hivcohort.numerics.nonlinear_mixed.model import MeanFunction, NonlinearModel, Observations
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods.checks import require_values
from hivcohort.setpoint.methods.curved.curves import FALLING, PEAKED
from hivcohort.setpoint.methods.effects import Effects
from hivcohort.setpoint.settings import Options

# Its terms, whose names no group or covariate may take.
TERMS = ("fall", "rise", "bend", "peak", "peak_day", "time_constant", "log_time_constant")
# What `effects_on` calls the parameters.
ALIASES = {
    "peak_day": "change_point",
    "log_time_constant": "change_point",
    "fall": "slope",
    "setpoint": "setpoint",
}
UNITS = {"peak_day": 5.0, "rise": 0.2}
# Of the root: the time constant, the ratio and the set point on it, and the two linear parameters.
FALLING_CELLS = ((0, 0), (2, 0), (3, 0), (3, 3), (4, 3), (4, 4))
START_ANGLE = 0.8
MOST_ROWS, GRID = 5000, 8
# The weight of a person's mean against their changes, as with an ICC of 0.8.
BETWEEN_TO_WITHIN = 4.0
# A peak needs this rise and fall, in log10, and this gain in twice the log-likelihood.
LEAST_PEAK, PEAK_DEVIANCE = 0.5, 20.0


class CommonCurve(NamedTuple):
    """One curve for everyone, but for their levels."""

    squares: float
    means: Floats
    between: float
    within: float


@dataclass(frozen=True)
class CurvedModel:
    engine: NonlinearModel
    data: Observations  # timed from `first_day`
    first_day: float
    effects: dict[str, Effects]  # on each parameter
    start: Floats

    @classmethod
    def of(cls, loads: Loads, options: Options) -> Self:
        loads.require_repeats()
        if len(np.unique(loads.time)) < 4:
            raise NotEstimable("A curve with a bend needs values at four or more different times.")
        if taken := set(TERMS).intersection(options.variables):
            raise InputError(
                f"For Method E, a covariate cannot be called `{min(taken)}`. Rename it."
            )
        first_day = float(loads.time.min())
        data = loads.observations._replace(time=loads.time - first_day)
        curve, common = _choose_curve(data.of_people(data.some_people(MOST_ROWS // 5)))
        full, none = Effects.of(loads, options), Effects.none(loads.n_people)
        effects = {
            name: full if ALIASES.get(name) in options.acted_on else none for name in curve.names
        }
        effects.pop("log_ratio", None)
        level, no_mean = len(curve.nonlinear), np.empty((loads.n_people, 0))
        engine = NonlinearModel(
            curve,
            tuple(effects[name].matrix if name in effects else no_mean for name in curve.names),
            (0, level, level + 1),
            True,
            np.array([UNITS.get(name, 1.0) for name in curve.names]),
            FALLING_CELLS if curve is FALLING else (),
        )
        require_values(loads, len(engine.scales))
        sds = 0.4 * engine.units
        sds[level] = common.between
        start = engine.vector(common.means, np.diag(sds), common.within)
        return cls(engine, data, first_day, effects, start)

    @property
    def has_peak(self) -> bool:
        return self.engine.curve is PEAKED

    def curve(self, days: Floats, parameters: Floats) -> Floats:
        return self.engine.curve(days - self.first_day, parameters)

    def is_random(self, parameter: str) -> bool:
        return self.engine.curve.names.index(parameter) in self.engine.random

    def span(self, parameter: str) -> slice:
        return self.engine.spans[self.engine.curve.names.index(parameter)]


def _choose_curve(data: Observations) -> tuple[MeanFunction, CommonCurve]:
    times = np.unique(data.time)
    constants = np.log(np.geomspace(times[-1] / 60, times[-1] / 2, GRID))
    falling = _best_common(FALLING, data, [(tau, START_ANGLE, 0) for tau in constants])
    if len(times) < 6:
        return FALLING, falling
    # A peak has two times before it, and most of the days after it.
    days = np.geomspace(max(times[1], times[-1] / 100), max(times[1], times[-1] / 3), 2 * GRID)
    peaked = _best_common(PEAKED, data, list(product(days, constants, [START_ANGLE])))
    day, *_, fall, rise = peaked.means
    is_better = peaked.squares < falling.squares * np.exp(-PEAK_DEVIANCE / len(data.time))
    has_peak = is_better and min(fall, rise * day) > LEAST_PEAK
    return (PEAKED, peaked) if has_peak else (FALLING, falling)


def _best_common(curve: MeanFunction, data: Observations, grid: list[tuple]) -> CommonCurve:
    """By generalised least squares at each set of nonlinear parameters, with limits as values."""
    people, nonlinear = data.people, np.array(grid).T
    basis = curve.basis(data.time, *nonlinear[:, :, None])[1:]
    columns = np.stack(np.broadcast_arrays(*basis, data.value), axis=1)  # (grid, columns, rows)
    means = people.mean(columns)
    changes = columns - means[..., people.owner]
    weights = people.sizes / (1 + BETWEEN_TO_WITHIN * people.sizes)
    products = changes @ changes.mT + (means * weights) @ means.mT
    ridge = 1e-9 * np.eye(len(basis))
    linear = np.linalg.solve(products[:, :-1, :-1] + ridge, products[:, :-1, -1:])[..., 0]
    squares = products[:, -1, -1] - np.sum(linear * products[:, :-1, -1], axis=1)
    best, floor = int(squares.argmin()), 0.05 * data.value.std()
    contrast = np.append(-linear[best], 1)
    within = np.sum((contrast @ changes[best]) ** 2) / max(len(data.time) - len(weights), 1)
    return CommonCurve(
        float(squares[best]),
        np.append(nonlinear[:, best], linear[best]),
        max((contrast @ means[best]).std(), floor),
        max(0.8 * np.sqrt(within), floor),
    )
