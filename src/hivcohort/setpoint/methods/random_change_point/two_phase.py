"""The two-phase model, y = set point + slope * max(change point - t, 0) + error.

A person's log change point, slope and set point, always in that order, are normal.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from hivcohort.errors import NotEstimable
from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.numerics import Floats, Integers
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods.checks import require_values
from hivcohort.setpoint.methods.effects import Effects
from hivcohort.setpoint.settings import Options

PARAMETERS = ("log_change_point", "slope", "setpoint")
TIMING, SLOPE, LEVEL = range(3)
CORRELATIONS = {
    "correlation": (TIMING, LEVEL),
    "correlation_slope_setpoint": (SLOPE, LEVEL),
    "correlation_slope_change_point": (TIMING, SLOPE),
}
# The optimiser sees the slope as the fall over this many days, which is of order one.
UNITS = np.array([1, 1 / 30, 1])


class Population(NamedTuple):
    means: Floats  # (3, people)
    root: Floats  # (3, 3): the lower Cholesky factor of the covariance, with free signs
    sigma: float


@dataclass(frozen=True)
class TwoPhase:
    """Its parameter vector is the coefficients, the free cells of `root`, and log sigma."""

    effects: tuple[Effects, Effects, Effects]
    random_slope: bool

    @classmethod
    def of(cls, loads: Loads, options: Options) -> Self:
        loads.require_repeats()
        if len(np.unique(loads.time)) < 3:
            raise NotEstimable("A change point needs values at three or more different times.")
        full, none = Effects.of(loads, options), Effects.none(loads.n_people)
        timing, slope = (
            full if on in options.acted_on else none for on in ("change_point", "slope")
        )
        model = cls((timing, slope, full), options.random_slope)
        # The paper's model, with one fall for everyone, is fitted wherever it can be.
        require_values(loads, len(model.units), barely=timing.size == slope.size == 1)
        return model

    def of_people(self, people: Integers) -> Self:
        if len(people) == len(self.effects[0].matrix):
            return self
        timing, slope, level = (replace(e, matrix=e.matrix[people]) for e in self.effects)
        return replace(self, effects=(timing, slope, level))

    @cached_property
    def blocks(self) -> list[slice]:
        """Where each parameter's coefficients are in the vector."""
        ends = accumulate((effects.size for effects in self.effects), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def n_coefficients(self) -> int:
        return self.blocks[-1].stop

    @cached_property
    def random(self) -> list[int]:
        return [TIMING, SLOPE, LEVEL] if self.random_slope else [TIMING, LEVEL]

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.array([(i, j) for i in self.random for j in self.random if j <= i]).T
        return rows, columns

    @cached_property
    def units(self) -> Floats:
        """What one unit of each parameter of the vector is, in days and log10 copies/mL."""
        sizes = [effects.size for effects in self.effects]
        return np.concatenate([UNITS.repeat(sizes), UNITS[self.cells[0]], [1]])

    def vector(self, means: Floats, root: Floats, sigma: float) -> Floats:
        """With these three intercepts, and no effect of any covariate."""
        coefficients = np.zeros(self.n_coefficients)
        coefficients[[block.start for block in self.blocks]] = means
        return np.concatenate([coefficients, root[self.cells], [np.log(sigma)]]) / self.units

    def signs(self, vector: Floats) -> Floats:
        """Multiplying by these gives the same model, with a root whose diagonal is positive."""
        rows, columns = self.cells
        cells = vector[self.n_coefficients : -1]
        signs = np.copysign(1, cells[rows == columns])[np.searchsorted(self.random, columns)]
        return np.concatenate([np.ones(self.n_coefficients), signs, [1]])

    def population(self, vector: Floats) -> Population:
        natural = vector * self.units
        means = [
            e.matrix @ natural[block] for e, block in zip(self.effects, self.blocks, strict=True)
        ]
        return Population(np.array(means), self.root(vector), np.exp(natural[-1]))

    def root(self, vector: Floats) -> Floats:
        root = np.zeros((3, 3))
        root[self.cells] = (vector * self.units)[self.n_coefficients : -1]
        return root

    def means(self, coefficients: Floats, covariance: Floats) -> list[Term]:
        """With Wald's intervals."""
        return [
            term
            for i in (LEVEL, SLOPE, TIMING)
            for at in [self.blocks[i]]
            for term in self.effects[i].terms(PARAMETERS[i], coefficients[at], covariance[at, at])
        ]

    def terms(self, means: list[Term], between: Floats, sigma: float) -> tuple[Term, ...]:
        """The `means`, and what follows from them and the (3, 3) covariance between people."""
        terms = list(means)
        with np.errstate(all="ignore"):
            timings = [term for term in terms if term.kind == "log_change_point"]
            terms += [term.transformed(np.exp, "change_point") for term in timings]
            sds = np.sqrt(between.diagonal())
            # A slope's SD counts by how far it moves the load before the change point.
            noise = sigma / np.array([1, np.exp(timings[0].estimate), 1])
            terms += [
                Term.sd(f"sd_{PARAMETERS[i]}", sds[i], noise=noise[i]) for i in self.random[::-1]
            ]
            terms += [
                Term(name, between[i, j] / (sds[i] * sds[j]), role="correlation")
                for name, (i, j) in CORRELATIONS.items()
                if {i, j} <= set(self.random)
            ]
        icc = sds[LEVEL] ** 2 / (sds[LEVEL] ** 2 + sigma**2)
        return (
            *terms,
            Term.sd("sd_residual", sigma, noise=sigma),
            Term("icc", icc, role="derived"),
        )


def broken_stick(days: Floats, parameters: Floats) -> Floats:
    timing, slope, level = parameters
    return level + slope * np.maximum(np.exp(timing) - days, 0)


def mean_curve(fit: Fit, days: Floats) -> Floats:
    """Over people, whose different change points round off the corner."""
    found = {term.name: term.estimate for term in fit.terms}
    mean, sd = found["log_change_point"], max(found["sd_log_change_point"], 1e-9)
    z = (mean - np.log(np.maximum(days, 1e-9))) / sd
    weighted = np.exp(mean + sd**2 / 2) * ndtr(z + sd)
    curve = found["setpoint"] + found["slope"] * (weighted - days * ndtr(z))
    linked = found.get("correlation_slope_change_point", 0) * found.get("sd_slope", 0)
    return curve + np.nan_to_num(linked) * sd * weighted
