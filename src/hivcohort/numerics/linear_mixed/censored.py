"""The likelihood when some values are known only to lie beyond a limit.

Each such value's distance past its limit, u > 0, is an unknown to integrate out. Expectation
propagation (Minka 2001) replaces the step at u = 0 by a Gaussian factor, its site, chosen so that
u keeps the right mean and variance. What is left is Gaussian, and comes from cross-products. At
the sites' fixed point, the gradient is that of the Gaussian model with the sites held.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import log, pi
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed.gls import solve_gls
from hivcohort.numerics.linear_mixed.likelihood import MixedEvaluation, MixedLikelihood
from hivcohort.numerics.linear_mixed.padded import Padded, padded, regress
from hivcohort.numerics.linear_mixed.residuals import Residuals
from hivcohort.numerics.linear_mixed.rows import MixedRows, WorkingRows
from hivcohort.numerics.normal import lower_tail

# The prior SD of an unpenalised term, in multiples of the largest response. It matters only where
# every value that bears on the term is censored, and the likelihood has no maximum.
VAGUE = 10
# The prior SD of the log of a part's scale, about the parts' mean.
LOG_SCALE_SD = 0.5
# Sweeps end when no value's mean moves by this many SDs, or by this share of the first move.
SETTLED, SHARE_OF_FIRST = 1e-4, 0.02
MOST_SWEEPS = 60
STEP = 1e-6


class Sites(NamedTuple):
    """Each is exp(shift u - precision u² / 2)."""

    precision: Floats
    shift: Floats


class _Sweep(NamedTuple):
    products: Floats  # (m, m): with the censored values integrated out
    residual_weights: Floats  # (m,)
    covariance: Floats  # (m, m): of those weights, over the residual variance
    log_determinant: float  # of the precision of all that was integrated out but people's effects
    mean: Floats  # (sites,): of u
    variance: Floats


class CensoredLikelihood(MixedLikelihood):
    """Nothing is profiled out: the residuals' parameters end with each part's log residual SD.

    A censored mean rests on its variance, so a variance shared by unlike parts would bias their
    difference. `sd` is the geometric mean, to which other variances are relative.
    """

    def __init__(
        self,
        parts: Sequence[MixedRows],
        residuals: Residuals,
        smooths: Sequence[int],
        reml: bool,
        sd: float,
    ) -> None:
        super().__init__(parts, residuals, smooths, reml)
        self.parts, self.sd, self.shapes = parts, sd, len(self.residual_information)
        self.people: list[_CensoredPeople] = []
        count = 0
        for part, rows in enumerate(parts):
            for some in padded(rows):
                self.people.append(_CensoredPeople(part, rows, some, residuals, self.size, count))
                count = self.people[-1].sites.stop
        self.sites = Sites(np.full(count, sd**-2), np.full(count, 1 / sd))
        squares = np.zeros(self.size - 1)
        for rows in parts:
            squares[rows.used] += (rows.fixed**2).sum(axis=0)
        squares[: len(self.smooth_of)] = 0
        largest = max(np.abs(rows.response).max() for rows in parts)
        self.vague = squares / sum(len(rows.person) for rows in parts) / (VAGUE * largest) ** 2
        self.settled = False

    def at(
        self, factor: Floats, residual_parameters: Floats, smooth_sds: Floats
    ) -> MixedEvaluation:
        """log ∫ p(observed, u, coefficients) Π sites(u), plus each site's normalising constant."""
        shapes, log_sds = np.split(residual_parameters, [self.shapes])
        self.sd, deviations = float(np.exp(log_sds.mean())), log_sds - log_sds.mean()
        for people in self.people:
            people.prepare(factor, shapes, float(np.exp(deviations[people.part])))
        sweep, normalisers = self._settle(smooth_sds, self.weights[:-1])
        weights, df = sweep.residual_weights / self.sd, self.weights[-1]
        moments = np.outer(weights, weights) + sweep.covariance
        scaled, scale = self.penalise(sweep.products, smooth_sds)
        penalised = slice(len(self.smooth_of))
        standard = weights / np.where(scale, scale, 1)
        squares = float(standard @ scaled @ standard)
        # As if these were plain cross-products, whose residual variance is the one given.
        for products in (sweep.products, scaled):
            products[-1, -1] += (df - squares) * self.sd**2
        solved = solve_gls(scaled, self.weights)
        excess = -2 * solved.by_products.diagonal()[penalised] - 1
        by_covariance, by_shapes, by_scales, precisions = zip(
            *(people.derivatives(moments) for people in self.people), strict=True
        )
        by_log_sds = np.bincount([people.part for people in self.people], by_scales)
        by_log_sds += excess.sum() / len(log_sds) - deviations / LOG_SCALE_SD**2
        determinants = sweep.log_determinant + sum(each.log_determinant for each in self.people)
        dimension = (df - len(sweep.mean)) * log(2 * pi * self.sd**2)
        prior = deviations @ deviations / LOG_SCALE_SD**2
        return MixedEvaluation(
            normalisers - (squares + determinants + dimension + prior) / 2,
            solved.rescaled(scale),
            sweep.products,
            np.sum(by_covariance, axis=0),
            np.append(np.sum(by_shapes, axis=0), by_log_sds),
            np.bincount(self.smooth_of, excess, self.smooths),
            list(precisions),
        )

    def penalty(self, smooth_sds: Floats) -> Floats:
        return super().penalty(smooth_sds) + self.vague * self.sd**2

    def maximum(self, smooth_sds: Floats) -> "CensoredMaximum":
        """Over the coefficients, at the variances of the last call of `at`."""
        integrated, nothing = self.sites, np.zeros(self.size - 1)
        for _ in range(3):
            sweep, normalisers = self._settle(smooth_sds, nothing)
        weights, penalty = sweep.residual_weights, self.penalty(smooth_sds)
        squares = weights @ sweep.products @ weights - self.vague * self.sd**2 @ weights[:-1] ** 2
        observed = sum(len(rows.person) for rows in self.parts) - len(sweep.mean)
        determinants = sweep.log_determinant + sum(each.log_determinant for each in self.people)
        deviance = squares / self.sd**2 + determinants + observed * log(2 * pi * self.sd**2)
        information = sweep.products[:-1, :-1] + np.diag(penalty - self.vague * self.sd**2)
        scales = np.outer(*[information.diagonal() ** -0.5] * 2)
        found = CensoredMaximum(
            -weights[:-1],
            self.sd**2 * np.linalg.inv(information * scales) * scales,
            normalisers - deviance / 2,
            self._effects(weights),
            [self._working(part) for part in range(len(self.parts))],
        )
        self.sites = integrated
        return found

    def _settle(self, smooth_sds: Floats, integrated: Floats) -> tuple[_Sweep, float]:
        """Update all sites at once until they stay. Also gives the sum of their log constants."""
        sites, share, previous, enough = self.sites, 1.0, np.zeros(len(self.sites.shift)), None
        for _ in range(MOST_SWEEPS):
            sweep, used = self._sweep(sites, smooth_sds, integrated), sites
            better, move, normalisers = _matched(sites, sweep.mean, sweep.variance)
            largest = np.abs(move).max()
            enough = enough or max(SETTLED, SHARE_OF_FIRST * min(largest, 0.5))
            if not largest > enough:
                break
            # Sites that overlap overshoot together, which shows as a move that undoes the last.
            overshot = move @ previous < -0.3 * (previous @ previous)
            share, previous = share / 2 if overshot else min(1.0, 1.25 * share), move
            sites = Sites(
                *(old + share * (new - old) for old, new in zip(sites, better, strict=True))
            )
        self.settled = bool(largest <= enough)
        if np.isfinite(largest):
            self.sites = used
        return sweep, normalisers

    def _sweep(self, sites: Sites, smooth_sds: Floats, integrated: Floats) -> _Sweep:
        products = np.diag(np.append(self.vague * self.sd**2, 0))
        relative = Sites(sites.precision * self.sd**2, sites.shift * self.sd**2)
        for people in self.people:
            products[people.cells] += people.products(relative)
        scaled, scale = self.penalise(products, smooth_sds)
        root, singular = dpotrf(scaled[:-1, :-1], lower=True)
        inverse = dtrtri(root, lower=True)[0] * (np.nan if singular else scale[:-1])
        weights = np.append(-(inverse @ products[:-1, -1]) @ inverse, 1)
        covariance = np.zeros(products.shape)
        covariance[:-1, :-1] = inverse.T * integrated @ inverse
        moments = [people.moments(weights, covariance) for people in self.people]
        mean, variance = np.concatenate(moments, axis=1)
        log_determinant = 2 * float(integrated @ np.log(root.diagonal()))
        return _Sweep(products, weights, covariance, log_determinant, mean, variance * self.sd**2)

    def _effects(self, residual_weights: Floats) -> Floats:
        found = [np.zeros((len(rows.edges) - 1, rows.random.shape[1])) for rows in self.parts]
        for people in self.people:
            found[people.part][people.padded.people] = people.effects(residual_weights)
        return np.concatenate(found)

    def _working(self, part: int) -> WorkingRows:
        rows = self.parts[part]
        response, extra_sd = rows.response.copy(), np.zeros(len(rows.response))
        for people in self.people:
            if people.part == part:
                precision, shift = (each[people.sites] for each in self.sites)
                response[people.censored] += people.sides * shift / precision
                extra_sd[people.censored], scale = precision**-0.5 / self.sd, people.scale
        fields = vars(replace(rows, response=response, censored=None))
        return WorkingRows(**fields, extra_sd=extra_sd, scale=scale)


class CensoredMaximum(NamedTuple):
    coefficients: Floats
    covariance: Floats  # given the variances
    log_likelihood: float  # given the coefficients, and without any penalty
    effects: Floats  # (people, q)
    working_parts: list[WorkingRows]


def _matched(sites: Sites, mean: Floats, variance: Floats) -> tuple[Sites, Floats, float]:
    """Sites that give each u the moments of its cavity (its law without the site) cut at zero.

    Also how far that moves each mean, in SDs, and the sum of the present sites' log constants.
    """
    precision = np.maximum(1 / variance - sites.precision, 1e-9 / variance)
    sd = precision**-0.5
    z = (mean / variance - sites.shift) * sd
    log_chance, hazard = lower_tail(z)
    lost = np.clip(hazard * (z + hazard), 1e-9, 1 - 1e-9)
    new = precision * lost / (1 - lost)
    better = Sites(new, new * sd * (z + 1 / np.maximum(z + hazard, 1e-9)))
    constants = log_chance - (np.log(variance * precision) + mean**2 / variance - z**2) / 2
    return better, (sd * (z + hazard) - mean) / np.sqrt(variance), float(constants.sum())


class _CensoredPeople:
    """Some people of one part. Their residuals are [E, W] @ [u, residual weights] - Z @ effects."""

    def __init__(
        self, part: int, rows: MixedRows, some: Padded, residuals: Residuals, size: int, first: int
    ) -> None:
        self.part, self.padded, self.residuals = part, some, residuals
        sides = np.zeros(len(rows.person)) if rows.censored is None else rows.censored
        indicators = some.indicators(sides)
        self.censored = some.rows[some.take(sides) != 0]
        self.sides, self.sites = sides[self.censored], slice(first, first + len(self.censored))
        self.cells_of_sites, self.c = np.flatnonzero(indicators.any(axis=1)), indicators.shape[2]
        self.random = some.take(rows.random)
        plain = some.take(rows.fixed), some.take(rows.response[:, None])
        self.columns = np.concatenate([indicators, *plain], axis=2)
        self.used = np.append(rows.used, size - 1)
        self.cells = np.ix_(self.used, self.used)

    def prepare(self, factor: Floats, shapes: Floats, scale: float) -> None:
        """Integrate out the effects, which leaves E'V⁻¹E and E'V⁻¹W of each, and W'V⁻¹W."""
        some, c, self.shapes, self.scale = self.padded, self.c, shapes, scale
        self.whitened_random = some.whitened(self.random, self.residuals, shapes)
        self.whitened = some.whitened(self.columns, self.residuals, shapes) / scale
        self.regression = regress(self.whitened, self.whitened_random, factor)
        left, m = self.regression.residuals, len(self.used)
        indicators = self.whitened[:, :, :c].mT
        self.ee, self.ew = indicators @ left[:, :, :c], indicators @ left[:, :, c:]
        self.ww = self.whitened[:, :, c:].reshape(-1, m).T @ left[:, :, c:].reshape(-1, m)

    def products(self, sites: Sites) -> Floats:
        """W'V⁻¹W, with u integrated out too."""
        m, diagonal = len(self.used), np.ones(self.ee.shape[:2])
        diagonal.put(self.cells_of_sites, sites.precision[self.sites])
        self.precision, cross = self.ee.copy(), self.ew.copy()
        np.einsum("icc->ic", self.precision)[...] += diagonal
        cross.reshape(-1, m)[self.cells_of_sites, -1] -= sites.shift[self.sites]
        self.posterior = np.linalg.inv(self.precision)
        self.coefficients = self.posterior @ cross  # -u, for each column of W
        return self.ww - cross.reshape(-1, m).T @ self.coefficients.reshape(-1, m)

    def moments(self, residual_weights: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """Of each u: its mean, and its variance over the residual variance."""
        rows = self.coefficients.reshape(-1, len(self.used)).take(self.cells_of_sites, axis=0)
        own = self.posterior.diagonal(axis1=1, axis2=2).take(self.cells_of_sites)
        through_weights = np.vecdot(rows @ covariance[self.cells], rows)
        return -rows @ residual_weights[self.used], own + through_weights

    @property
    def log_determinant(self) -> float:
        _, variances = self.padded.autoregression(self.residuals, self.shapes)
        inner = sum(
            np.linalg.slogdet(each)[1].sum() for each in (self.regression.precision, self.precision)
        )
        return float(
            inner + np.log(variances).sum() + 2 * log(self.scale) * self.padded.present.sum()
        )

    def effects(self, residual_weights: Floats) -> Floats:
        return (
            self.scale
            * self._of_weights(self.regression.coefficients)
            @ residual_weights[self.used]
        )

    def derivatives(self, moments: Floats) -> tuple[Floats, Floats, float, Floats]:
        """The posterior mean of the score of -(r'V⁻¹r + log|V|) / 2, with V = s²(ZGZ' + R).

        By G, by R's parameters and by log s; and each Z'V⁻¹Z. `moments` (m, m) are the second
        moments of the residual weights.
        """
        moments, random, c, m = moments[self.cells], self.whitened_random, self.c, len(self.used)
        scores, zz = random.mT @ self.regression.residuals, random.mT @ random
        precision = zz - zz @ self.regression.posterior @ zz
        precision -= scores[:, :, :c] @ self.posterior @ scores[:, :, :c].mT
        scores = self._of_weights(scores)
        by_covariance = (scores @ moments @ scores.mT - precision).sum(axis=0) / 2
        changes = (self.ee @ self.coefficients - 2 * self.ew).reshape(-1, m)
        squares = self.ww + self.coefficients.reshape(-1, m).T @ changes
        by_scale = np.vdot(self.ee, self.posterior) + np.vdot(squares, moments)
        by_scale -= self.padded.present.sum()
        by_shapes = self._by_shapes(moments) if len(self.shapes) else np.empty(0)
        return by_covariance, by_shapes, float(by_scale), precision.transpose(1, 2, 0)

    def _by_shapes(self, moments: Floats) -> Floats:
        """Of -Σ ((e[j] - lag e[j - 1])² / variance + log variance) / 2, by central differences."""
        errors = self.columns / self.scale - self.random @ self.regression.coefficients
        # Errors are linear in three independent things: u, the weights and the effects.
        sources = [
            (loadings @ second_moments, loadings)
            for loadings, second_moments in (
                (errors[:, :, : self.c], self.posterior),
                (self._of_weights(errors), moments),
                (self.random, self.regression.posterior),
            )
        ]
        squares = np.sum([np.vecdot(left, right) for left, right in sources], axis=0)
        lagged = np.sum([np.vecdot(left[:, 1:], right[:, :-1]) for left, right in sources], axis=0)

        def expected(shapes: Floats) -> float:
            lag, variance = self.padded.autoregression(self.residuals, shapes)
            lag, innovations = lag[:, 1:], squares.copy()
            innovations[:, 1:] += lag * (lag * squares[:, :-1] - 2 * lagged)
            return -float((innovations / variance + np.log(variance)).sum()) / 2

        steps = STEP * np.eye(len(self.shapes))
        return np.array([expected(self.shapes + h) - expected(self.shapes - h) for h in steps]) / (
            2 * STEP
        )

    def _of_weights(self, combinations: Floats) -> Floats:
        """Combinations of [E, W], as those of W alone once u is at its conditional mean."""
        return combinations[:, :, self.c :] - combinations[:, :, : self.c] @ self.coefficients
