"""Confidence bands for a curve that is linear in estimated coefficients."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from hivcohort.numerics import Floats


class Band(NamedTuple):
    """A simultaneous band comes from the volume-of-tube formula (Hotelling 1939; Naiman 1986),
    which needs no simulation and errs, slightly, on the wide side.
    """

    estimate: Floats  # (points,)
    std_error: Floats  # (points,)
    length: float  # of the path that the standardised curve traces on the unit sphere
    df: float

    @classmethod
    def of(cls, design: Floats, coefficients: Floats, covariance: Floats, df: float) -> Self:
        """`design` (points, p) runs along the curve in small steps."""
        spread = design @ covariance
        errors = np.sqrt(np.maximum((spread * design).sum(axis=1), 0))
        scales = errors[1:] * errors[:-1]
        links = (spread[1:] * design[:-1]).sum(axis=1)[scales > 0] / scales[scales > 0]
        return cls(design @ coefficients, errors, float(np.arccos(links.clip(-1, 1)).sum()), df)

    def pointwise(self, confidence: float) -> tuple[Floats, Floats]:
        return self._limits(float(stdtrit(self.df, (1 + confidence) / 2)))

    def simultaneous(self, confidence: float) -> tuple[Floats, Floats]:
        multiples = np.geomspace(0.5, 1e4, 400)
        rarity = -np.log(np.maximum(self._chance_beyond(multiples), 1e-300))
        return self._limits(float(np.interp(-np.log1p(-confidence), rarity, multiples)))

    @property
    def p_value(self) -> float:
        """For the curve being zero everywhere: the level at which its band first leaves zero."""
        varies = self.std_error > 0
        largest = np.abs(self.estimate[varies] / self.std_error[varies]).max(initial=0)
        return min(float(self._chance_beyond(largest)), 1.0)

    def _chance_beyond(self, multiple: Floats) -> Floats:
        crossings = self.length / np.pi * (1 + multiple**2 / self.df) ** (-self.df / 2)
        return crossings + 2 * stdtr(self.df, -multiple)

    def _limits(self, multiple: float) -> tuple[Floats, Floats]:
        return self.estimate - multiple * self.std_error, self.estimate + multiple * self.std_error


def first_crossing(x: Floats, y: Floats) -> float:
    """Where y first reaches zero from below, between points; infinity if it never does."""
    reached = np.flatnonzero(y >= 0)
    if not len(reached):
        return np.inf
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(0, y[around], x[around]))
