"""Slow, plain versions of the set-point calculations, which share no code with the package."""

import numpy as np
from scipy import integrate, stats
from scipy.special import log_ndtr, logsumexp


def squared_error(time, value, knot):
    columns = np.column_stack([np.ones(len(time)), np.maximum(knot - time, 0)])
    return np.sum((value - columns @ np.linalg.lstsq(columns, value)[0]) ** 2)


def log_likelihood(data, means, covariance, sigma):
    """`means` (3,) and `covariance` (3, 3) are of the log change point, slope and set point."""
    return sum(_person(rows, means, covariance, sigma) for _, rows in data.groupby("id"))


def _person(rows, means, covariance, sigma):
    time, value = rows["time"].to_numpy(), rows["value"].to_numpy()
    side = rows["censored"].to_numpy() if "censored" in rows else np.zeros(len(rows))
    sd = np.sqrt(covariance[0, 0])
    loading = covariance[1:, 0] / sd
    rest = covariance[1:, 1:] - np.outer(loading, loading)
    values, vectors = np.linalg.eigh(rest)
    grids = [np.arange(-8, 8.01, 0.08) if v > 1e-14 else np.zeros(1) for v in values]
    units = np.array([axis.ravel() for axis in np.meshgrid(*grids)])
    log_weights = -0.5 * (units**2).sum(axis=0)
    log_weights -= logsumexp(log_weights)
    effects = vectors * np.sqrt(np.maximum(values, 0)) @ units

    def log_integrand(z):
        x = np.maximum(np.exp(means[0] + sd * z) - time, 0)
        design = np.column_stack([x, np.ones(len(x))])
        residual = value - design @ (means[1:] + loading * z)
        if not side.any():
            variance = design @ rest @ design.T + sigma**2 * np.eye(len(x))
            distance = residual @ np.linalg.solve(variance, residual)
            return -0.5 * (distance + np.linalg.slogdet(2 * np.pi * variance)[1] + z * z)
        scaled = (residual[:, None] - design @ effects) / sigma
        densities = stats.norm.logpdf(scaled[side == 0]) - np.log(sigma)
        tails = log_ndtr(-side[side != 0, None] * scaled[side != 0])
        return logsumexp(densities.sum(axis=0) + tails.sum(axis=0) + log_weights) - z * z / 2

    reach = 8 if side.any() else 25
    corners = (np.log(time) - means[0]) / sd
    edges = np.union1d(np.arange(-reach, reach + 0.1, 2), corners[np.abs(corners) < reach])
    peak = max(map(log_integrand, edges))
    area = integrate.quad(
        lambda z: np.exp(log_integrand(z) - peak),
        -reach,
        reach,
        points=edges[1:-1],
        limit=500,
        epsrel=1e-8,
    )[0]
    return np.log(area / np.sqrt(2 * np.pi)) + peak
