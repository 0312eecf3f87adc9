"""Newton searches that advance in step, so that one call of the likelihood serves them all.

A search is a generator: it yields the point that it wants evaluated, and is sent the result.
"""

from collections.abc import Callable, Generator, Sequence
from math import copysign, inf, sqrt
from operator import mul
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.linalg.lapack import dsyev

from hivcohort.numerics import Floats
from hivcohort.numerics.marginal import SADDLE_CURVATURE
from hivcohort.numerics.marginal.bivariate.likelihood import Evaluation

T = TypeVar("T")
Start = Callable[[Floats, Floats], Floats]
Search = Generator[Floats, Evaluation, T]

ITERATIONS = 60
LONGEST_STEP, SADDLE_STEP = 1.5, 0.2
# A fall in the log-likelihood that may be the error of quadrature alone.
QUADRATURE_NOISE = 3e-3
# Gains in log-likelihood at which a profile's value is found, or near enough to move on from.
PROFILE_GAIN, MOVING_GAIN = 3e-3, 0.2
ROOT_TOLERANCE = 0.04
BEYOND_WALD = 1.1


class Ascent(NamedTuple):
    """The last point evaluated, and Newton's step from it."""

    at: Evaluation
    step: Floats  # (p,)
    gain: float  # that the step should bring: infinite at a saddle
    covariance: Floats  # (p, p), within the directions that were free

    @property
    def parameters(self) -> Floats:
        return self.at.parameters + self.step

    @property
    def value(self) -> float:
        return self.at.value + (self.gain if self.gain < MOVING_GAIN else 0.0)

    def without_last(self) -> "Ascent":
        """In the model that lacks the last parameter, which was held at zero."""
        parameters, value, gradient, information, scores = self.at
        at = Evaluation(
            parameters[:-1], value, gradient[:-1], information[:-1, :-1], scores[:, :-1]
        )
        return Ascent(at, self.step[:-1], self.gain, self.covariance[:-1, :-1])


def together(
    evaluate: Callable[[Floats], Sequence[Evaluation]], searches: Sequence[Search[T]]
) -> list[T]:
    """What each search returns."""
    results: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(searches)))
    with np.errstate(all="ignore"):
        while replies:
            wanted = {}
            for index, reply in replies.items():
                try:
                    wanted[index] = searches[index].send(reply)
                except StopIteration as stop:
                    results[index] = stop.value
            found = evaluate(np.array(list(wanted.values()))) if wanted else ()
            replies = dict(zip(wanted, found, strict=True))
    return [results[index] for index in range(len(searches))]


def ascend(start: Floats | Evaluation, free: Floats, tolerance: float) -> Search[Ascent]:
    """Along the orthonormal columns of `free`, until less than `tolerance` is left to gain."""
    here = _newton(start if isinstance(start, Evaluation) else (yield start), free)
    step = here.step
    for _ in range(ITERATIONS):
        if here.gain < tolerance or here.at.value == -inf:
            break
        trial = yield here.at.parameters + step
        if trial.value > here.at.value - QUADRATURE_NOISE:
            here = _newton(trial, free)
            step = here.step
        elif np.abs(step).max() < 1e-6:
            break
        else:
            step = step / 3
    return here


def _newton(at: Evaluation, free: Floats) -> Ascent:
    if at.value == -inf:
        return Ascent(at, at.gradient, inf, at.information)
    # For so few parameters, LAPACK itself and plain lists take half the time of NumPy's calls.
    curvatures, axes, _ = dsyev(free.T.dot(at.information).dot(free), lower=True)
    axes = free.dot(axes)
    slopes, sizes = at.gradient.dot(axes).tolist(), [abs(c) + 1e-8 for c in curvatures.tolist()]
    lengths = [s / max(size, abs(s) / LONGEST_STEP) for s, size in zip(slopes, sizes, strict=True)]
    gain = sum(map(mul, slopes, lengths)) / 2
    if curvatures[0] < SADDLE_CURVATURE:
        lengths[0], gain = copysign(max(abs(lengths[0]), SADDLE_STEP), lengths[0]), inf
    return Ascent(at, axes.dot(lengths), gain, (axes / sizes).dot(axes.T))


class Limit(NamedTuple):
    distance: float  # from the estimate
    found: Ascent  # the last maximum on the way


class ParameterProfile:
    """The profile likelihood of one parameter, around the maximum `best`.

    `start(shifted, estimates)` mends a point that was moved along the tangent from the maximum.
    """

    def __init__(self, best: Ascent, index: int, start: Start) -> None:
        self.best, self.index, self.start = best, index, start
        self.estimate = float(best.parameters[index])
        identity = np.eye(len(best.step))
        self.unit, self.free = identity[index], np.delete(identity, index, axis=1)

    def deviance(self, found: Ascent) -> float:
        return max(2 * (self.best.value - found.value), 0.0)

    def held_at(self, value: float, near: Ascent | None = None) -> Search[Ascent]:
        """The maximum with the parameter at `value`."""
        return ascend(self._start(value, near), self.free, PROFILE_GAIN)

    def limit(
        self,
        direction: int,
        cutoff: float,
        farthest: float,
        near: Ascent | None = None,
        inside: float = 0.0,
        outside: float = inf,
    ) -> Search[Limit]:
        """Where the deviance reaches `cutoff`: at infinity, if not within `farthest`.

        The distance is known to lie between `inside` and `outside`. The root of the deviance is
        nearly straight, so each step moves along it and towards the maximum at once.
        """
        wald = sqrt(cutoff * self.best.covariance[self.index, self.index])
        distance = min(max(BEYOND_WALD * wald, inside), outside, farthest)
        for _ in range(ITERATIONS):
            start = self._start(self.estimate + direction * distance, near)
            near = found = yield from ascend(start, self.free, MOVING_GAIN)
            root = sqrt(self.deviance(found))
            miss, settled = root - sqrt(cutoff), found.gain < PROFILE_GAIN
            if settled or found.gain > MOVING_GAIN or abs(miss) > 4 * found.gain:
                if miss < 0 and distance == farthest:
                    return Limit(inf, found)
                inside, outside = (distance, outside) if miss < 0 else (inside, distance)
            fall = direction * (found.at.information @ found.step - found.at.gradient)[self.index]
            target = distance - miss * root / fall if fall > 0 else copysign(inf, -miss)
            if settled and abs(miss) < ROOT_TOLERANCE and abs(target - distance) < 0.1 * distance:
                return Limit(min(max(target, inside), outside), found)
            if outside - inside < 1e-4 * distance:
                break
            target = min(target, 2 * distance, farthest)
            if inside < target < outside:
                distance = target
            elif outside < inf:
                distance = (inside + outside) / 2
        return Limit(outside, found)

    def _start(self, value: float, near: Ascent | None) -> Floats:
        """Along the ridge of maxima, from `near` or else from the estimate."""
        if near:
            tangent = -near.covariance @ near.at.information[self.index]
        else:
            tangent = (
                self.best.covariance[self.index] / self.best.covariance[self.index, self.index]
            )
        origin = (near or self.best).parameters
        shift = value - origin[self.index]
        moves = tangent * shift * (1 - self.unit)
        # Where the likelihood is nearly flat, a tangent points much too far.
        moves /= max(np.abs(moves).max() / max(abs(shift), LONGEST_STEP), 1.0)
        start = origin + moves + shift * self.unit
        return start if near else self.start(start, origin)
