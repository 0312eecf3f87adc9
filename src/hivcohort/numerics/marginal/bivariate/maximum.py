"""The highest maximum from several starts, and a profile interval that agrees with its test."""

from collections.abc import Callable, Sequence
from functools import partial
from math import copysign, inf
from typing import Any, NamedTuple

import numpy as np

from hivcohort.numerics import Floats
from hivcohort.numerics.marginal import CONVERGED_GAIN
from hivcohort.numerics.marginal.bivariate.likelihood import BivariateLikelihood, Evaluation
from hivcohort.numerics.marginal.bivariate.newton import (
    PROFILE_GAIN,
    Ascent,
    ParameterProfile,
    Search,
    Start,
    ascend,
    together,
)

# With more clusters, the errors of a coarse rule would add up to too much.
MOST_FOR_COARSE_RULE = 60
FINAL_GAIN = 1e-7
# A search must beat an earlier one by this much to have found another maximum.
HIGHER = 1e-3
# In log-likelihood. In 9,000 simulated small studies, no start over half this far below won.
FAR_BELOW = 7


class Ridges(NamedTuple):
    """The starts from which a profile is followed."""

    for_limits: Sequence[Start]
    for_test: Sequence[Start]


class ProfileInterval(NamedTuple):
    low: float
    high: float
    deviance_at_zero: float


def _searching(likelihood: BivariateLikelihood) -> Callable[[Floats], list[Evaluation]]:
    return partial(likelihood, coarse=len(likelihood.clusters) <= MOST_FOR_COARSE_RULE)


@np.errstate(all="ignore")
def maxima(
    likelihood: BivariateLikelihood, starts: Sequence[Floats], free: Sequence[Floats] = ()
) -> list[Ascent]:
    """Roughly: from the first start, and from each other that is not far below the best other.

    Each may have its own `free` directions, as columns.
    """
    evaluate = _searching(likelihood)
    first, *others = evaluate(np.array(starts))
    least = max((at.value for at in others), default=0) - FAR_BELOW
    pairs = zip((first, *others), free or [np.eye(len(starts[0]))] * len(starts), strict=True)
    kept = [(at, axes) for at, axes in pairs if at is first or at.value >= least]
    return together(evaluate, [ascend(at, axes, PROFILE_GAIN) for at, axes in kept])


def highest(found: Sequence[Ascent]) -> Ascent:
    """On a tie, the first."""
    most = max(each.value for each in found)
    return next(each for each in found if each.value >= most - HIGHER)


class Maximiser:
    def __init__(self, likelihood: BivariateLikelihood, rough: Ascent) -> None:
        self.likelihood = likelihood
        self.evaluate = _searching(likelihood)
        self.rough = rough
        self.best = self._refined(self.rough)

    @property
    def converged(self) -> bool:
        return self.best.gain < CONVERGED_GAIN

    def _refined(self, rough: Ascent) -> Ascent:
        search = ascend(rough.parameters, np.eye(len(rough.step)), FINAL_GAIN)
        return together(self.likelihood, [search])[0]

    def improved_by(self, parameters: Floats, value: float) -> bool:
        """Whether this point led to a higher maximum, which then replaces the estimate."""
        if value < self.rough.value + HIGHER:
            return False
        (rough,) = maxima(self.likelihood, [parameters])
        best = self._refined(rough)
        if improved := best.value > self.best.value + HIGHER:
            self.rough, self.best = rough, best
        return improved

    def interval(
        self, index: int, cutoff: float, farthest: float, ridges: Ridges
    ) -> ProfileInterval:
        """Of one parameter. A limit beyond `farthest` from both the estimate and zero is open.

        A profile may have several ridges, of which the highest counts.
        If one passes over a higher maximum, that replaces the estimate.
        """
        for_limits, for_test = (
            [ParameterProfile(self.rough, index, start) for start in starts] for starts in ridges
        )
        profile, estimate = for_test[0], for_test[0].estimate
        to_zero, reach = -1 if estimate > 0 else 1, abs(estimate) + farthest
        searches: list[Search[Any]] = [ridge.held_at(0.0) for ridge in for_test]
        for ridge in for_limits:
            searches += ridge.limit(to_zero, cutoff, reach), ridge.limit(-to_zero, cutoff, farthest)
        found, tests = together(self.evaluate, searches), len(for_test)
        null = max(found[:tests], key=lambda ascent: ascent.value)
        near, far = (max(found[tests + i :: 2], key=lambda limit: limit.distance) for i in (0, 1))
        if near.distance > abs(estimate) and profile.deviance(null) > cutoff:
            # The search for the limit may have found a higher ridge than the one for the test.
            (again,) = together(self.evaluate, [profile.held_at(0.0, near.found)])
            null = max(null, again, key=lambda ascent: ascent.value)
        holds_zero = profile.deviance(null) <= cutoff
        if holds_zero != (near.distance >= abs(estimate)):
            bracket = (abs(estimate), inf) if holds_zero else (0.0, abs(estimate))
            (near,) = together(
                self.evaluate, [profile.limit(to_zero, cutoff, reach, null, *bracket)]
            )

        top = max(null, near.found, far.found, key=lambda ascent: ascent.value)
        if self.improved_by(top.parameters, top.value):
            return self.interval(index, cutoff, farthest, ridges)
        nearer = estimate + to_zero * near.distance
        if not nearer:  # a limit of exactly zero must lie on the side that the test says
            nearer = copysign(1e-9, to_zero if holds_zero else -to_zero)
        low, high = sorted([nearer, estimate - to_zero * far.distance])
        return ProfileInterval(low, high, profile.deviance(null))
