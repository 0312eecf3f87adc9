"""Two markers as the rows of one model: what either engine is asked, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from hivcohort.errors import FitFailed, NotEstimable
from hivcohort.numerics import Floats, Integers
from hivcohort.numerics.mixed_model.residuals import Paired, Role
from hivcohort.numerics.mixed_model.result import Components
from hivcohort.numerics.mixed_model.rows import Rows
from hivcohort.numerics.mixed_model.search import fit_mixed_model
from hivcohort.trajectories.pairing import visits
from hivcohort.trajectories.solution import STALLED, Problem

FEWEST_SHARED = 5
# With fewer pairs than this, their residuals' correlation runs to ±1.
FEWEST_PAIRS = 10


class Spread(NamedTuple):
    effects: Floats  # (q, q): the first marker's, then the second's
    residuals: Floats  # (2, 2): within a visit


@dataclass(frozen=True)
class JointSolution:
    """Of the rows of a `Stack`, on their standard scales."""

    coefficients: Floats
    covariance: Floats
    spread: Spread
    standard_errors: Callable[[Callable[[Spread], Floats]], Floats]
    log_likelihood: float
    messages: tuple[str, ...] = ()
    seconds: float = nan


class Stack:
    """Each response and column is scaled to a size of 1, since R's optimisers need that."""

    def __init__(self, markers: Mapping[str, Problem], pair_within: float) -> None:
        self.markers = markers
        first, second = problems = list(markers.values())
        for name, problem in markers.items():
            if not problem.effects.count:
                raise NotEstimable(f"Nobody has more than one value of {name}.")
            if not np.ptp(problem.series.value):
                raise NotEstimable(f"Every value of {name} is the same.")
        person = pd.factorize(pd.concat([p.series.table["id"] for p in problems]))[0]
        time = np.concatenate([p.series.time for p in problems])
        is_second = np.arange(len(time)) >= len(first.series.time)
        self.people = int(person.max()) + 1
        self.shared = first.series.people + second.series.people - self.people
        if self.shared < FEWEST_SHARED:
            raise NotEstimable(
                f"Fewer than {FEWEST_SHARED} people have both markers. Are their ids written alike?"
            )
        order, roles = visits(person, time, is_second, pair_within)
        self.pairs = int(np.count_nonzero(roles == Role.FIRST_OF_PAIR))
        if self.pairs < FEWEST_PAIRS:
            self.pairs, roles = 0, is_second[order].astype(np.intp)
        self.is_second = is_second[order]
        self.sds = np.array([p.series.value.std() for p in problems])
        response = np.concatenate([p.series.value - p.level for p in problems])[order]
        fixed = _diagonal([p.mean.matrix() for p in problems], order)
        self.sizes = np.sqrt(np.einsum("ij,ij->j", fixed, fixed) / len(order))
        fixed /= self.sizes
        random = _diagonal([p.effects.columns for p in problems], order)
        response /= np.where(self.is_second, *self.sds[::-1])
        self.rows = Rows(response, fixed, random, person[order], context=roles)

    @property
    def units(self) -> Floats:
        """What turns each standard coefficient into that of its marker's own column."""
        return np.repeat(self.sds, [p.mean.size for p in self.markers.values()]) / self.sizes

    @property
    def log_jacobian(self) -> float:
        """What turns the restricted log-likelihood into that of the values as they were given."""
        rows = [len(problem.series.time) for problem in self.markers.values()]
        return float(np.log(self.units).sum() - np.log(self.sds) @ rows)

    def plain(self, spread: Spread) -> Spread:
        """In the markers' own units, with intercepts at time 0 and slopes per unit of time."""
        recodings = [problem.effects.to_plain_time for problem in self.markers.values()]
        recoding = block_diag(*map(np.multiply, recodings, self.sds))
        residuals = spread.residuals * np.outer(self.sds, self.sds)
        return Spread(
            recoding @ spread.effects @ recoding.T,
            residuals if self.pairs else residuals * np.eye(2),
        )


def _diagonal(blocks: list[Floats], order: Integers) -> Floats:
    """The block-diagonal matrix with its rows in this order, made without a second copy."""
    first, second = blocks
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    matrix = np.zeros((len(order), first.shape[1] + second.shape[1]))
    matrix[place[: len(first)], : first.shape[1]] = first
    matrix[place[len(first) :], first.shape[1] :] = second
    return matrix


def solve(stack: Stack) -> JointSolution:
    found = fit_mixed_model([stack.rows], residuals=Paired())
    if not found.converged:
        raise FitFailed(STALLED)
    return JointSolution(
        found.coefficients,
        found.covariance,
        _spread(found.components),
        lambda quantities: found.standard_errors(lambda near: quantities(_spread(near))),
        found.log_likelihood,
    )


def _spread(components: Components) -> Spread:
    effects, sd, parameters = components
    return Spread(effects, sd**2 * Paired.covariance(parameters))
