"""The two fits on which intervals rest, both at the variances that either engine found.

A penalised spline flattens bends, and is straight at both ends of follow-up, which is just where
a response to treatment bends most. Its own bands leave out that bias, and so cover too seldom.
The undersmoothed fit frees a cubic in time, and relaxes the penalty.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hivcohort.errors import NotEstimable
from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed.gls import NO_RESIDUAL
from hivcohort.numerics.linear_mixed.residuals import Uncorrelated
from hivcohort.numerics.linear_mixed.result import VarianceComponents
from hivcohort.numerics.linear_mixed.robust import cluster_robust, normal_equations
from hivcohort.numerics.linear_mixed.rows import MixedRows
from hivcohort.numerics.splines import powers
from hivcohort.trajectories.methods.design import MeanStructure
from hivcohort.trajectories.methods.estimation import MarkerDesign, MarkerEstimates

PENALTY_KEPT = 0.05
POWERS = np.array([2, 3])
# On the scale of a column's own information: enough to settle a power that the covariates repeat.
RIDGE = 1e-10


class LinearFit(NamedTuple):
    prediction_matrix: Floats  # (groups, times, p)
    coefficients: Floats
    covariance: Floats
    df: Callable[[Floats], Floats]  # of contrasts (k, p)


def refits(
    design: MarkerDesign, fitted: MarkerEstimates, times: Floats
) -> tuple[LinearFit, LinearFit]:
    """The fit itself, and the undersmoothed one. A polynomial is taken at its word."""
    mean, serial, is_robust = design.mean, design.serial, design.model.has_robust_intervals
    residuals, censored = serial or Uncorrelated(), fitted.censored
    parameters = serial.parameters(fitted.serial_range) if serial else np.empty(0)
    variances = VarianceComponents(fitted.effect_covariance, fitted.residual_sd, parameters)

    def robust(parts: list[MixedRows], matrix: Floats, penalty: Floats) -> LinearFit:
        added = len(penalty) - mean.size
        extra = np.pad(censored.extra_covariance, (0, added)) if censored else None
        try:
            found = cluster_robust(parts, residuals, variances, penalty, extra)
        except np.linalg.LinAlgError:
            raise NotEstimable(NO_RESIDUAL) from None
        return LinearFit(matrix, found.coefficients, found.covariance, found.df)

    def model_df(contrasts: Floats) -> Floats:
        return np.full(len(contrasts), mean.df)

    own = LinearFit(fitted.prediction_matrix, fitted.coefficients, fitted.covariance, model_df)
    parts, matrix, penalty = design.parts, mean.typical(times), np.zeros(mean.size)
    if censored:
        parts, penalty = [*censored.working_parts], censored.penalty
    if not mean.spline:
        own = robust(parts, matrix, penalty) if is_robust else own
        return own, own
    freed, wider = _with_cubics(mean, parts, matrix, times)
    information, score = normal_equations(freed, residuals, variances)
    if not censored:
        penalty[: mean.penalised] = _penalties(mean, information, fitted.edf)
    relaxed = RIDGE * information.diagonal() + (information.diagonal() == 0)
    relaxed[: mean.size] += PENALTY_KEPT * penalty
    if is_robust:
        return robust(parts, matrix, penalty), robust(freed, wider, relaxed)
    scale = (information.diagonal() + relaxed) ** -0.5
    scales = np.outer(scale, scale)
    inverse = np.linalg.inv((information + np.diag(relaxed)) * scales) * scales
    covariance = fitted.residual_sd**2 * inverse @ information @ inverse
    return own, LinearFit(wider, inverse @ score, covariance, model_df)


def _with_cubics(
    mean: MeanStructure, parts: list[MixedRows], matrix: Floats, times: Floats
) -> tuple[list[MixedRows], Floats]:
    """The rows and the prediction matrix, with the powers that each curve's times can settle."""
    series, freed = mean.series, []
    span = np.ptp(mean.scaled(series.times))
    matrix = np.pad(matrix, [(0, 0), (0, 0), (0, len(POWERS) * mean.curves)])
    for group, part in enumerate(parts):
        curve = group % mean.curves
        own = mean.size + len(POWERS) * curve + np.arange(len(POWERS))
        observed, matrix[group][:, own] = (
            powers((mean.scaled(each) - mean.centre) / span, 4)[:, POWERS]
            * (len(mean.times_of_curves[curve]) - mean.has_corner > POWERS)
            for each in (series.time[series.rows_of_groups[group]], times)
        )
        columns = np.append(mean.coefficients(group), own)
        freed.append(replace(part, fixed=np.hstack([part.fixed, observed]), coefficients=columns))
    return freed, matrix


def _penalties(mean: MeanStructure, information: Floats, edf: Floats) -> Floats:
    """Those on our columns that give each curve its effective df, whichever basis was fitted."""
    found, free = [], slice(mean.penalised, mean.size)
    for curve, wanted in enumerate(edf - 1):
        own = slice(curve * mean.spline_columns, (curve + 1) * mean.spline_columns)
        taken = information[own, free] @ np.linalg.solve(
            information[free, free], information[free, own]
        )
        strengths = np.linalg.eigvalsh(information[own, own] - taken).clip(0)
        penalties = information[own, own].trace() * np.geomspace(1e4, 1e-12, 400)
        dfs = (strengths / (strengths + penalties[:, None])).sum(axis=1)
        found.append(np.exp(np.interp(wanted, dfs, np.log(penalties))))
    return np.repeat(found, mean.spline_columns)
