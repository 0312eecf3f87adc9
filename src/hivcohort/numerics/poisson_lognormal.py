"""Poisson counts whose log rates in a cluster's two cells are bivariate normal.

The parameters are the coefficients, then the weights of some basis matrices (m, 2, 2), whose sum
is a symmetric square root of the covariance. Unlike a Cholesky factor, that root stays well
determined when either variance vanishes.
"""

from functools import cache

import numpy as np
from scipy.special import gammaln

from hivcohort.numerics import Floats, Integers
from hivcohort.numerics.marginal import NEWTON_STEPS, OFF_CENTRE, nodes_for
from hivcohort.numerics.quadrature import LOG_ROOT_TWO_PI, gauss_hermite, posterior

MOST_NODES = 90
IDENTITY = np.eye(2)


@cache
def _grid(nodes: int) -> tuple[Floats, Floats]:
    """The product rule without its corners: points (2, q) and log weights (q,)."""
    points, log_weights = gauss_hermite(nodes)
    index = np.indices((nodes, nodes)).reshape(2, -1)
    index = index[:, np.hypot(*points[index]) < 1.1 * points[-1]]
    return points[index], log_weights[index].sum(axis=0) - 2 * LOG_ROOT_TWO_PI


class PoissonLognormal:
    """By adaptive Gauss-Hermite quadrature. Rows are sorted by cluster; `side` is 0 or 1."""

    off_centre = OFF_CENTRE["quadrature"]

    def __init__(
        self,
        counts: Floats,
        design: Floats,
        offset: Floats,
        cluster: Integers,
        side: Integers,
        basis: Floats,
    ) -> None:
        self.counts, self.design, self.offset = counts, design, offset
        self.basis = basis.reshape(-1, 4)
        cluster = cluster - cluster[0]
        self.starts = np.searchsorted(cluster, np.arange(cluster[-1] + 1))
        self.cell = 2 * cluster + side
        self.totals = self._by_cell(counts)
        self.log_factorials = gammaln(counts + 1).sum()
        self.modes = np.zeros_like(self.totals)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        columns = self.design.shape[1]
        root = (parameters[columns:] @ self.basis).reshape(2, 2)
        fixed = self.design @ parameters[:columns] + self.offset
        rates = np.exp(fixed)
        exposure = self._by_cell(rates)
        scores = np.empty((len(self.starts), len(parameters)))
        try:
            means, covariance = self._find_modes(exposure, root)
            value, residuals, by_root = self._integrate(means, covariance, root)
        except np.linalg.LinAlgError:
            return np.nan, scores
        # A cell's rows share its expected total in proportion to their rates.
        by_row = self.counts - rates * ((self.totals - residuals) / exposure).take(self.cell)
        scores[:, :columns] = np.add.reduceat(self.design * by_row[:, None], self.starts)
        scores[:, columns:] = by_root.reshape(-1, 4) @ self.basis.T
        value += self.counts @ fixed + np.vdot(self.totals, self.modes @ root) - means.sum()
        return value - self.log_factorials, scores

    def _by_cell(self, by_row: Floats) -> Floats:
        return np.bincount(self.cell, by_row, 2 * len(self.starts)).reshape(-1, 2)

    def _find_modes(self, exposure: Floats, root: Floats) -> tuple[Floats, Floats]:
        """Move the standardised effects to their modes. Return the means and covariance there."""
        modes, squares = self.modes, (root[:, :, None] * root[:, None]).reshape(2, 4)
        for _ in range(NEWTON_STEPS):
            means = exposure * np.exp(modes @ root)
            rise = (self.totals - means) @ root - modes
            covariance = np.linalg.inv((means @ squares).reshape(-1, 2, 2) + IDENTITY)
            step = np.vecdot(covariance, rise[:, None])
            if np.vecdot(step, rise).max() < self.off_centre:
                self.modes = modes
                return means, covariance
            # On a log link, a long Newton step overshoots by about its own exponential.
            length = np.hypot(*(step @ root).T)[:, None] + 1e-300
            modes = modes + step * (np.arcsinh(length) / length)
        raise np.linalg.LinAlgError

    def _integrate(
        self, means: Floats, covariance: Floats, root: Floats
    ) -> tuple[float, Floats, Floats]:
        """The log-likelihood less the counts' part at the modes, and its derivatives by each
        cell's log rate (clusters, 2) and by the root (clusters, 2, 2)."""
        factor = np.linalg.cholesky(covariance)
        loadings = root @ factor
        width, sd = np.vecdot(loadings, loadings).max() ** 0.5, np.hypot(*root).max()
        points, log_weights = _grid(nodes_for(width, sd, MOST_NODES))
        z = factor @ points + self.modes[:, :, None]
        shifts = loadings @ points
        growth = np.expm1(shifts)
        growth *= means[:, :, None]
        terms = self.totals[:, :, None] * shifts - growth - 0.5 * z * z
        values, shares = posterior(terms[:, 0] + terms[:, 1] + log_weights)
        residuals = ((self.totals - means)[:, :, None] - growth) * shares[:, None]
        value = (values + np.log(factor[:, 0, 0] * factor[:, 1, 1])).sum()
        return value, residuals.sum(axis=2), residuals @ z.mT


class LaplaceLognormal(PoissonLognormal):
    """With one node, whose movement with the parameters then counts in the gradient."""

    off_centre = OFF_CENTRE["laplace"]

    def _integrate(
        self, means: Floats, covariance: Floats, root: Floats
    ) -> tuple[float, Floats, Floats]:
        residuals, leverage = self.totals - means, root @ covariance
        # What the log determinant gains from a cell's log rate, directly and via the mode.
        direct = -0.5 * means * np.vecdot(leverage, root)
        by_rise = np.vecdot(covariance, (direct @ root)[:, None])
        by_cell = residuals + direct - means * (by_rise @ root)
        by_root = (
            by_cell[:, :, None] * self.modes[:, None]
            + residuals[:, :, None] * by_rise[:, None]
            - means[:, :, None] * leverage
        )
        value = 0.5 * (np.linalg.slogdet(covariance)[1].sum() - np.vdot(self.modes, self.modes))
        return value, by_cell, by_root
