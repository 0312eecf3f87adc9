"""Thin-plate regression splines of one variable (Wood 2003), as mgcv's `s(x)` makes them."""

from dataclasses import dataclass
from math import isinf
from typing import Self

import numpy as np

from hivcohort.numerics import Floats, Integers

# Above this many distinct values mgcv would sample its knots at random.
MOST_KNOTS = 2000
ITERATIONS = 8


def log_time(time: Floats, origin: float, tau: float) -> Floats:
    """τ log(1 + t/τ), with t from the origin, and its mirror image before the origin."""
    if isinf(tau):
        return time
    return origin + np.sign(time - origin) * tau * np.log1p(np.abs(time - origin) / tau)


def powers(x: Floats, count: int) -> Floats:
    """1, x, x², ... (len(x), count). Each column is contiguous, which speeds sums over rows."""
    return np.reshape([x**power for power in range(count)], (count, len(x))).T


def choose_knots(x: Floats) -> Floats:
    """The distinct values, evenly thinned if there are too many."""
    distinct = np.unique(x)
    kept = np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_KNOTS))
    return distinct[kept.round().astype(int)]


@dataclass(frozen=True)
class ThinPlate:
    """The penalised columns of a spline: with a constant and a line, they span it.

    Each has mean zero in the data, and the sum of their squared coefficients is proportional
    to the integral of the squared second derivative.
    """

    knots: Floats
    pieces: Floats  # (4, knots + 1, columns): each power's coefficient on each stretch

    @classmethod
    def through(cls, x: Floats, size: int) -> Self:
        """`size` counts the constant and the line, and is at most the number of knots."""
        knots = choose_knots(x)
        points = _standard(knots, knots)
        values, vectors = _leading_eigenvectors(points, size)
        line = np.column_stack([np.ones(len(points)), points])
        natural = np.linalg.qr(vectors.T @ line, mode="complete")[0][:, 2:]
        roughness, rotation = np.linalg.eigh(natural.T * values @ natural)
        weights = vectors @ natural @ rotation / np.sqrt(np.abs(roughness))
        spline = cls(knots, _pieces(points, weights))
        distinct, counts = np.unique(x, return_counts=True)
        spline.pieces[0] -= counts @ spline(distinct) / len(x)
        return spline

    def __call__(self, x: Floats) -> Floats:
        """(len(x), columns)"""
        return _horner(self.pieces, np.searchsorted(self.knots, x), _standard(x, self.knots))


def _standard(x: Floats, knots: Floats) -> Floats:
    return 2 * (x - knots[0]) / (knots[-1] - knots[0]) - 1


def _pieces(points: Floats, weights: Floats) -> Floats:
    """The sum of weights[j] * |x - points[j]|³ is a cubic between neighbouring points."""
    expansion = np.array([-(points**3), 3 * points**2, -3 * points, np.ones(len(points))])
    passed = np.zeros((4, len(points) + 1, weights.shape[1]))
    np.cumsum(expansion[:, :, None] * weights, axis=1, out=passed[:, 1:])
    return 2 * passed - passed[:, -1:]


def _horner(pieces: Floats, stretch: Integers, x: Floats) -> Floats:
    values = pieces[-1][stretch]
    for coefficients in pieces[-2::-1]:
        values *= x[:, None]
        values += coefficients[stretch]
    return values


def _leading_eigenvectors(points: Floats, count: int) -> tuple[Floats, Floats]:
    """Of the matrix |points[i] - points[j]|³, by magnitude, without forming it.

    Its eigenvalues fall as the fourth power of their rank, so iterating on a subspace of
    three times the size gains about two digits a round.
    """
    n = len(points)
    angles = np.pi * (np.arange(n) + 0.5) / n
    image = np.cos(angles[:, None] * np.arange(min(n, 3 * count)))
    for _ in range(ITERATIONS):
        space = np.linalg.qr(image)[0]
        image = _horner(_pieces(points, space), np.arange(n), points)
    values, rotation = np.linalg.eigh(space.T @ image)
    leading = np.argsort(-np.abs(values))[:count]
    return values[leading], space @ rotation[:, leading]
