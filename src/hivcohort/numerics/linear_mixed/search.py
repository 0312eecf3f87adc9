"""Fit a mixed model: Fisher scoring to get near the maximum, then the optimiser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hivcohort.errors import NotEstimable
from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed import covariance, smoothness
from hivcohort.numerics.linear_mixed.covariance import Structure
from hivcohort.numerics.linear_mixed.gls import CONFOUNDED, NO_RESIDUAL, ols_residual_weights
from hivcohort.numerics.linear_mixed.likelihood import MixedEvaluation, MixedLikelihood
from hivcohort.numerics.linear_mixed.residuals import Residuals, Uncorrelated
from hivcohort.numerics.linear_mixed.result import (
    LARGEST_SD_RATIO,
    SMALLEST_SD_RATIO,
    TOLERANCE,
    Iterate,
    MixedFit,
)
from hivcohort.numerics.linear_mixed.rows import MixedRows
from hivcohort.numerics.optimiser import Maximum, maximise, positive_inverse

SCORING_STEPS = 6
# One step of scoring leaves at least this share of any variance.
LEAST_SHARE = 0.2


@dataclass(frozen=True)
class SmoothFit(MixedFit):
    edf: Floats  # (smooths,): the effective degrees of freedom of each one's penalised part
    # What the smooths' prior and their uncertainty subtract from the log-likelihood.
    smoothing_penalty: float
    penalty: Floats  # (p,): each coefficient's prior precision, times the residual variance


def fit_mixed_model(
    parts: Sequence[MixedRows],
    *,
    structure: Structure = "unstructured",
    residuals: Residuals | None = None,
    smooths: Sequence[int] = (),
    reml: bool = True,
) -> SmoothFit:
    """`parts` hold different people. `smooths` gives the sizes of the leading runs of
    coefficients that are penalised, each run being independent normal with an SD of its own.
    """
    likelihood = MixedLikelihood(parts, residuals or Uncorrelated(), smooths, reml)
    return best_fit(
        likelihood, structure, lambda guess: VarianceSearch(likelihood, structure, guess)
    )


def best_fit(
    likelihood: MixedLikelihood, structure: Structure, search: Callable[[Floats], "VarianceSearch"]
) -> SmoothFit:
    """Of a search from each guess at the effects' covariance."""
    guesses = [np.diag(likelihood.effect_scales**-2)]
    if structure == "compound_symmetric":
        # One variance must serve effects of different scales, and may settle near either.
        scales = {likelihood.effect_scales.min(), likelihood.effect_scales.max()}
        guesses = [np.eye(len(likelihood.effect_scales)) / scale**2 for scale in sorted(scales)]
    try:
        fits = [search(guess).fit() for guess in guesses]
    except np.linalg.LinAlgError:
        raise NotEstimable(CONFOUNDED) from None
    return max(fits, key=lambda fit: fit.log_likelihood)


class VarianceSearch:
    """The parameters are those of the effects, then the residuals, then the smooths."""

    tolerance = TOLERANCE

    def __init__(self, likelihood: MixedLikelihood, structure: Structure, guess: Floats) -> None:
        self.likelihood = likelihood
        neutral = np.zeros(len(likelihood.residual_information))
        smooth_sds = np.zeros(likelihood.smooths)
        for step in range(SCORING_STEPS):
            self.last = likelihood.at(np.linalg.cholesky(guess), neutral, smooth_sds)
            if step == 0:
                unpenalised = slice(len(likelihood.smooth_of), None)
                ols_residual_weights(self.last.products[unpenalised, unpenalised])
            if not np.isfinite(self.last.value):
                raise NotEstimable(NO_RESIDUAL)
            scans, smooth_sds = self._best_smooths(smooth_sds)
            guess, gain = _scored(guess, structure, self.last)
            if gain < 2 and (step or not scans):
                break
        self.units = np.array([each.unit for each in scans])
        self.basis, effects = covariance.parametrise(guess, structure)
        self.cuts = [len(effects), len(effects) + len(neutral)]
        self.start = np.concatenate([effects, neutral, self._smooth_parameters(smooth_sds)])
        self.point: Iterate | None = None

    def fit(self) -> SmoothFit:
        best = self._maximise(self.start)
        point = self.at(best.parameters)
        if self.likelihood.smooths:
            _, restart_sds = self._best_smooths(self.unpacked(best.parameters)[2])
            restart = np.append(
                best.parameters[: self.cuts[1]], self._smooth_parameters(restart_sds)
            )
            if self.at(restart).value > best.value:
                best = self._maximise(restart)
            point = self.at(best.parameters)
        sizes = np.linalg.svd(
            point.factor * self.likelihood.effect_scales[:, None], compute_uv=False
        )
        if (sizes > LARGEST_SD_RATIO).any():
            raise NotEstimable(NO_RESIDUAL)
        sds = self.unpacked(best.parameters)[2]
        boundary = bool((sizes < SMALLEST_SD_RATIO).any())
        edf, penalty = self._edf(sds), self.likelihood.penalty(sds)
        return SmoothFit(
            self, point, best.converged, boundary, edf, self._smoothing_penalty(sds), penalty
        )

    def at(self, parameters: Floats) -> Iterate:
        """Through G = FF', F = Σ sinh(x) basis, and a smooth's SD = unit |sinh x|."""
        if self.point is None or not np.array_equal(parameters, self.point.parameters):
            effects, smooths = parameters[: self.cuts[0]], parameters[self.cuts[1] :]
            factor, residuals, smooth_sds = self.unpacked(parameters)
            self.last = found = self.likelihood.at(factor, residuals, smooth_sds)
            by_effects = (self.basis * (2 * found.by_covariance @ factor)).sum(axis=(1, 2))
            by_smooths = found.by_log_smooth_sd / np.where(smooths, np.tanh(smooths), np.inf)
            gradient = np.concatenate(
                [by_effects * np.cosh(effects), found.by_residuals, by_smooths]
            )
            self.point = Iterate(parameters, found.value, gradient, found.gls, factor, residuals)
        return self.point

    def effects(self, point: Iterate) -> Floats:
        residual_weights = point.gls.residual_weights
        return self.likelihood.effects(point.factor, point.residual_parameters, residual_weights)

    def unpacked(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        first, last = self.cuts
        factor = (self.basis.T @ np.sinh(parameters[:first])).T
        return factor, parameters[first:last], self.units * np.abs(np.sinh(parameters[last:]))

    def _smooth_parameters(self, smooth_sds: Floats) -> Floats:
        return np.arcsinh(smooth_sds / np.where(self.units, self.units, 1))

    def _maximise(self, start: Floats) -> Maximum:
        return maximise(
            lambda x: self.at(x)[1:3], start, self._information, tolerance=self.tolerance
        )

    def _information(self, parameters: Floats) -> Floats:
        """Roughly. The identity keeps it definite at a boundary, where Fisher's is zero."""
        smooth_sds = self.unpacked(parameters)[2]
        effects, _ = fisher_information(self._directions(parameters), self.last)
        others = np.append(self.likelihood.residual_information, 1.5 * self._edf(smooth_sds))
        information = np.diag(np.append(np.zeros(len(effects)), others) + 1 / 2)
        information[: len(effects), : len(effects)] += effects
        return information

    def _directions(self, parameters: Floats) -> Floats:
        """The derivatives (r, q, q) of the effects' covariance."""
        factor = self.unpacked(parameters)[0]
        halves = np.cosh(parameters[: self.cuts[0], None, None]) * self.basis @ factor.T
        return halves + halves.mT

    def _edf(self, smooth_sds: Floats) -> Floats:
        likelihood = self.likelihood
        scaled, _ = likelihood.penalise(self.last.products, smooth_sds)
        shrunk = np.linalg.inv(scaled[:-1, :-1]).diagonal()[: len(likelihood.smooth_of)]
        return np.bincount(likelihood.smooth_of, 1 - shrunk, likelihood.smooths)

    def _smoothing_penalty(self, smooth_sds: Floats) -> float:
        products, solved = self.last.products, self.last.gls
        penalised = slice(len(self.likelihood.smooth_of))
        scaled, _ = self.likelihood.penalise(products, smooth_sds)
        penalty = (
            solved.df
            - solved.residual_weights @ products @ solved.residual_weights / solved.variance
        )
        return float(np.linalg.slogdet(scaled[penalised, penalised])[1] + penalty) / 2

    def _best_smooths(self, smooth_sds: Floats) -> tuple[list[smoothness.SmoothScan], Floats]:
        scans, best = [], smooth_sds.copy()
        for smooth in range(len(best)):
            scans.append(smoothness.scan(self.likelihood, self.last.products, best, smooth))
            best[smooth] = scans[-1].best
        return scans, best


def fisher_information(directions: Floats, at: MixedEvaluation) -> tuple[Floats, Floats]:
    """The information along directions (r, q, q) of the effects' covariance, with the residual
    variance profiled out; and the share by which each lowers that variance.
    """
    q = directions.shape[1]
    flat = [precision.reshape(q * q, precision.shape[2]) for precision in at.precisions]
    squares = np.sum([each @ each.T for each in flat], axis=0).reshape(q, q, q, q)
    traces = directions.reshape(len(directions), q * q) @ np.sum(
        [each.sum(axis=1) for each in flat], axis=0
    )
    information = np.einsum("abcd,rbc,sda->rs", squares, directions, directions)
    shares = traces / at.gls.df
    return (information - np.outer(traces, shares)) / 2, shares


def _scored(guess: Floats, structure: Structure, at: MixedEvaluation) -> tuple[Floats, float]:
    """The covariance after a step of Fisher scoring, and the gain that the step promised."""
    directions = covariance.directions(structure, len(guess))
    directions = directions + directions.mT
    information, shares = fisher_information(directions, at)
    score = (directions * at.by_covariance).sum(axis=(1, 2))
    step = positive_inverse(information) @ score
    change = directions.T @ step / max(1 - float(shares @ step), 0.05)
    root = np.linalg.cholesky(guess)
    growth, axes = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, change).T))
    axes = root @ axes
    return axes * np.clip(1 + growth, LEAST_SHARE, 100) @ axes.T, float(score @ step) / 2
