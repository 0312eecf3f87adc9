"""What the joint model says of how two markers go together."""

from itertools import combinations
from math import nan

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from hivcohort.fitting.terms import CONFIDENCE, NEGLIGIBLE_SD, NUMBERS, Term
from hivcohort.numerics import Floats
from hivcohort.numerics.linear_mixed.correlations import scoring_step
from hivcohort.numerics.splines import powers
from hivcohort.trajectories.methods.joint.design import JointDesign, JointEstimates
from hivcohort.trajectories.methods.variances import EFFECTS, effect_sd


def associations(
    stack: JointDesign, fitted: JointEstimates, grid: Floats, tabulated: Floats
) -> tuple[list[Term], pd.DataFrame]:
    """The correlations, r_E first, and the SDs; and the marginal correlation along the grid."""
    effects = [
        (marker, kind)
        for marker, design in stack.markers.items()
        for kind in EFFECTS[: design.effects.count]
    ]
    q, plain = len(effects), stack.to_plain
    sds = np.sqrt((plain @ block_diag(*fitted.covariances) * plain).sum(axis=1))
    residual_sds = dict(zip(stack.markers, sds[q:], strict=True))
    vanished = [
        sd * (np.ptp(grid) if kind == "slope" else 1) < NEGLIGIBLE_SD * residual_sds[marker]
        for sd, (marker, kind) in zip(sds[:q], effects, strict=True)
    ]
    pairs = list(combinations(range(q), 2))
    blanks = [*(_blank(effects[a], effects[b]) for a, b in pairs), Term("r_residual", nan)]
    first, second = (
        np.vstack([plain[list(side)], values])
        for side, values in zip(
            zip(*pairs, (q, q + 1), strict=True), _values(stack, grid), strict=True
        )
    )
    parts = fitted.censored.working_parts if fitted.censored else stack.parts
    step = scoring_step(parts, fitted.components, fitted.coefficients, fitted.covariance)
    df = stack.people - max(each.series.n_people - each.mean.df for each in stack.markers.values())
    numbers = np.transpose(step.correlations(first, second, df, CONFIDENCE))
    numbers[: len(pairs)][[vanished[a] or vanished[b] for a, b in pairs]] = nan, nan, -1, 1, nan
    *between, within = map(_filled, blanks, numbers)
    marginal = pd.DataFrame(numbers[len(blanks) :], columns=NUMBERS)
    terms = [
        next((term for term in between if term.kind == "r_e"), Term("r_e", nan)),
        *(
            _filled(Term("r_m", nan, time=time), row)
            for time, row in zip(grid.tolist(), numbers[len(blanks) :], strict=True)
            if time in tabulated
        ),
        *([within] if stack.pairs else []),
        *(term for term in between if term.kind != "r_e"),
        *(
            effect_sd(kind, sd * (not gone), residual_sds[marker], grid, marker=marker)
            for (marker, kind), sd, gone in zip(effects, sds[:q], vanished, strict=True)
        ),
        *(Term.sd("sd_residual", sd, noise=sd, marker=m) for m, sd in residual_sds.items()),
    ]
    return terms, pd.concat(
        [pd.Series(grid, name="time"), marginal.drop(columns="p_value")], axis=1
    )


def _values(stack: JointDesign, times: Floats) -> list[Floats]:
    """Each marker's departure from its mean at these times, in effects and residuals."""
    columns = [powers(times, marker.effects.count) for marker in stack.markers.values()]
    residuals = np.eye(2).repeat(len(times), axis=0)
    return np.split(np.hstack([block_diag(*columns), residuals]) @ stack.to_plain, 2)


def _blank(a: tuple[str, str], b: tuple[str, str]) -> Term:
    """The correlation of two effects, each a marker and a kind."""
    if a[0] == b[0]:
        return Term(f"cor_{a[1]}_{b[1]}", nan, marker=a[0])
    return Term("r_e" if a[1] == b[1] == "slope" else f"r_{a[1]}_{b[1]}", nan)


def _filled(blank: Term, numbers: Floats) -> Term:
    return blank._replace(**dict(zip(NUMBERS, numbers.tolist(), strict=True)), role="correlation")
