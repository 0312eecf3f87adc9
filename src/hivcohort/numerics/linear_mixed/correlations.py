"""Intervals for the correlations in a model of two responses.

With few people an estimated correlation is often ±1, where its curvature says nothing. So a value
r is tested by whether covariance - r (k variance + other variance / k) / 2 is zero, where k is
the ratio of the SDs. That is linear in the covariances, and one step of Fisher scoring estimates
it even beyond their range. Its standard error comes from each person's share of that step. Those
shares have long tails, which a small sample often misses, so the model's variance is a floor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, ndtri

from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed.padded import Padded, padded
from hivcohort.numerics.linear_mixed.residuals import Paired, Role
from hivcohort.numerics.linear_mixed.result import VarianceComponents
from hivcohort.numerics.linear_mixed.rows import MixedRows, WorkingRows

# With these degrees of freedom the floor is half the model's variance. With very few people the
# range of a correlation, -1 to 1, already makes its interval cover too often.
HALF_FLOOR_DF = 25


class Correlations(NamedTuple):
    estimate: Floats
    std_error: Floats
    low: Floats
    high: Floats
    p_value: Floats


class ScoringStep(NamedTuple):
    """For the r free entries of diag(G, R): the effects' covariance, and a pair's residuals'."""

    basis: Floats  # (r, q + 2, q + 2)
    fitted: Floats  # (r,)
    shares: Floats  # (people, r)
    covariance: Floats  # (r, r): of their sum, under the model

    def correlations(
        self, first: Floats, second: Floats, df: float, confidence: float
    ) -> Correlations:
        """Of k pairs of combinations (k, q + 2) of the effects and residuals.

        `df` is the number of people, less the coefficients that are estimated between them.
        """
        pairs = (first, first), (first, second), (second, second)
        entries = np.stack(
            [np.einsum("ka,rab,kb->kr", a, self.basis, b, optimize=True) for a, b in pairs], 1
        )
        centred = self.shares - self.shares.mean(axis=0)
        covariance = entries @ (centred.T @ centred) @ entries.mT * len(centred) / df
        floor = entries @ self.covariance @ entries.mT / (1 + (HALF_FLOOR_DF / df) ** 2)
        covariance, fitted = _at_least(covariance, floor), entries @ self.fitted
        return invert_test(
            fitted, fitted + entries @ self.shares.sum(axis=0), covariance, confidence
        )


def _at_least(covariance: Floats, floor: Floats) -> Floats:
    """Each of the matrices (k, 3, 3), raised in every direction in which it is below its floor."""
    sds = np.sqrt(np.abs(floor.diagonal(axis1=1, axis2=2)))
    scales = sds[:, :, None] * sds[:, None]
    shortfalls, axes = np.linalg.eigh((floor - covariance) / np.where(scales > 0, scales, np.inf))
    return covariance + axes * shortfalls.clip(0)[:, None] @ axes.mT * scales


@np.errstate(divide="ignore", invalid="ignore")
def invert_test(
    fitted: Floats, stepped: Floats, covariance: Floats, confidence: float
) -> Correlations:
    """From k triples (k, 3) of variance, covariance and variance, before and after the step."""
    sds = np.sqrt(fitted[:, 0] * fitted[:, 2])
    estimate = np.clip(fitted[:, 1] / sds, -1, 1)
    # A variance near zero would give the other all the weight.
    first, second = (fitted[:, i] + np.sqrt(covariance[:, i, i]) / 2 for i in (0, 2))
    ratio, zero = np.sqrt(second / first), np.zeros(len(fitted))
    weights = np.array([[zero, zero + 1, zero], [ratio / 2, zero, 1 / ratio / 2]]).transpose(
        2, 0, 1
    )
    top, bottom = (weights @ stepped[:, :, None])[:, :, 0].T
    (of_top, shared), (_, of_bottom) = (weights @ covariance @ weights.mT).transpose(1, 2, 0)

    def error(r: Floats | float) -> Floats:
        return np.sqrt(of_top - 2 * r * shared + r * r * of_bottom)

    def z(r: Floats | float) -> Floats:
        return (top - r * bottom) / error(r)

    def least(a: Floats | float, b: Floats | float) -> Floats:
        """|z| is least at an end, unless it passes through zero."""
        return np.minimum(np.abs(z(a)), np.abs(z(b))) * (z(a) * z(b) > 0)

    # Where no r fits well, keep those within one standard error of the best.
    quantile, best = ndtri((1 + confidence) / 2), least(-1, 1)
    limit = np.maximum(quantile, best + 1)
    a, b, c = (
        x * y - limit**2 * v
        for x, y, v in ((bottom, bottom, of_bottom), (top, bottom, shared), (top, top, of_top))
    )
    roots = (b + np.array([[-1], [1]]) * np.sqrt(b * b - a * c)) / a
    ends = [np.where(np.abs(z(end)) > limit, np.nan, end) for end in (-1, 1)]
    accepted = [estimate, *ends, *np.where(np.abs(roots) <= 1, roots, np.nan)]
    # The interval has no gaps, so zero is rejected only with all that lies beyond it.
    beyond = least(0, np.where(estimate > 0, -1, 1))
    p_value = 2 * ndtr(-np.minimum(beyond, quantile * (beyond - best)))
    low, high = np.fmin.reduce(accepted), np.fmax.reduce(accepted)
    return Correlations(estimate, error(estimate) / sds, low, high, p_value)


def scoring_step(
    parts: Sequence[MixedRows],
    components: VarianceComponents,
    coefficients: Floats,
    covariance: Floats,
) -> ScoringStep:
    """From a fit of `Paired` rows. `covariance` is the model's, of the coefficients."""
    effects, sd, parameters = components
    fitted = block_diag(effects, sd**2 * Paired.covariance(parameters))
    is_paired = any(np.any(rows.context == Role.SECOND_OF_PAIR) for rows in parts)
    free = block_diag(np.tri(len(effects)), np.tri(2) if is_paired else np.eye(2)) > 0
    basis = np.eye(free.size)[free.ravel()].reshape(-1, *free.shape)
    basis = np.maximum(basis, basis.mT)
    scores, information = [], np.zeros((len(basis), len(basis)))
    for rows in parts:
        own = covariance[np.ix_(rows.used, rows.used)]
        for some in padded(rows):
            found = _scores(rows, some, basis, fitted, sd, coefficients[rows.used], own)
            scores.append(found[0])
            information += (found[1] + found[1].T) / 2
    inverse = np.linalg.pinv(information, hermitian=True)
    return ScoringStep(basis, fitted[free], np.concatenate(scores) @ inverse, inverse)


def _scores(
    rows: MixedRows,
    some: Padded,
    basis: Floats,
    fitted: Floats,
    sd: float,
    coefficients: Floats,
    covariance: Floats,
) -> tuple[Floats, Floats]:
    """Each person's (a'Da - tr PD) / 2, and the sum of tr(P D V⁻¹ D') / 2, where D = dV / d entry.

    a = V⁻¹(y - Xb), and P = V⁻¹ - V⁻¹X cov(b) X'V⁻¹ is its covariance.
    """
    scale, diagonal = 1.0, 1.0 * ~some.present
    if isinstance(rows, WorkingRows):
        scale = rows.scale
        diagonal += (sd * some.take(rows.extra_sd) / scale) ** 2
    z, x = some.take(rows.random), some.take(rows.fixed) / scale
    residual = some.take(rows.response) / scale - x @ coefficients
    q, roles = z.shape[2], some.context.astype(np.intp)
    visit = np.where(some.present, np.cumsum(roles != Role.SECOND_OF_PAIR, axis=1), np.nan)
    together = visit[:, :, None] == visit[:, None]
    markers = (roles % 2)[:, :, None], (roles % 2)[:, None]
    is_effect = basis[:, :q].any(axis=(1, 2))
    of_effects = basis[is_effect, :q, :q]
    of_residuals = basis[~is_effect, q:, q:][:, *markers] * together

    v = z @ fitted[:q, :q] @ z.mT + fitted[q:, q:][markers] * together
    inverse = np.linalg.inv(v + diagonal[:, :, None] * np.eye(v.shape[1]))
    weighted, a = inverse @ x, inverse @ residual[:, :, None]
    projection = inverse - weighted @ covariance @ weighted.mT
    excess = a * a.mT - projection
    by_effects = np.einsum("iab,rab->ir", z.mT @ excess @ z, of_effects)
    by_residuals = np.einsum("iab,riab->ir", excess, of_residuals)

    left, right = projection @ z, inverse @ z
    products = np.tensordot(z.mT @ left, z.mT @ right, (0, 0))
    effects = np.einsum("abcd,rbc,sda->rs", products, of_effects, of_effects)
    mixed = np.einsum("riab,sab->rs", left.mT @ of_residuals @ right, of_effects, optimize=True)
    one, other = (
        each.reshape(len(each), -1) for each in (projection @ of_residuals, of_residuals @ inverse)
    )
    information = np.block([[effects, mixed.T], [mixed, one @ other.T]])
    return np.hstack([by_effects, by_residuals]) / 2, information / 2
