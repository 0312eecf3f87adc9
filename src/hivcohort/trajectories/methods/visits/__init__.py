"""The mixed model for repeated measures (MMRM): a mean for each group at each visit."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from hivcohort.fitting.results import Fit
from hivcohort.fitting.runner import Estimator
from hivcohort.fitting.terms import Term
from hivcohort.trajectories.methods import censoring
from hivcohort.trajectories.methods.comparisons import PrimaryComparison, comparison_terms
from hivcohort.trajectories.methods.curves import tabulate
from hivcohort.trajectories.methods.method import Specification, TrajectoryMethod, people_for_r
from hivcohort.trajectories.methods.variances import correlation
from hivcohort.trajectories.methods.visits.contrasts import VisitContrasts
from hivcohort.trajectories.methods.visits.design import VisitsDesign
from hivcohort.trajectories.methods.visits.estimation import VisitsEstimates, solve
from hivcohort.trajectories.series import Markers, group_pairs

# What gls fits in about half a minute at four visits. It slows as the square of their number.
R_SIZE, R_VISITS = 12_000, 4
FALLBACK = {
    "compound_symmetric": "one variance and one correlation (compound symmetry)",
    "independent": "one variance and no correlation",
}
UNADJUSTED = (
    "Too few later values have a number to adjust for the baseline value, so the baseline was "
    "modelled as a visit."
)


def estimators(data: Markers, wanted: Specification) -> list[Estimator]:
    visits = data.n_observations / data.n_people
    most = people_for_r(data, wanted, R_SIZE * min(1, R_VISITS / visits) ** 2)
    both: list[Estimator] = [
        Estimator("reml", "python", "REML", _estimate),
        Estimator("gls", "r", "REML", _estimate, most),
    ]
    return censoring.for_censored(*both) if wanted.is_censored(data) else both


def _estimate(blank: Fit, data: Markers, wanted: Specification) -> Fit:
    design, fitted = solve(data[0], wanted.model, blank.engine)
    series, model = design.series, wanted.model.but(adjust_for_baseline=design.is_adjusted)
    if blank.engine == "r" and not series.censored.any():  # as when only baselines were
        blank = blank.relabelled(estimator="gls")
    contrasts = VisitContrasts(design, fitted)
    groups = dict(zip(series.groups, np.eye(len(series.groups)), strict=True))
    pairs = group_pairs(series.groups)
    means, differences = contrasts.curves(groups), contrasts.curves(pairs)
    tabulations = {
        "mean": means,
        "difference": differences,
        "change": contrasts.curves(groups, change=True),
        "difference_in_change": differences
        if design.is_adjusted
        else contrasts.curves(pairs, change=True),
    }
    shared = contrasts.times[1:][contrasts.seen[:, 1:].all(axis=0)]
    last = float(shared[-1] if len(shared) else series.times[-1])
    primary = PrimaryComparison(model.primary_visit or last, of_change=True)
    lacking = [
        f"The group '{series.groups[group]}' has no value at time {contrasts.times[visit]:g}, "
        "so it has no mean or difference there."
        for group, visit in np.argwhere(~contrasts.seen)
    ]
    lacking += [
        f"Nobody in the group '{name}' has both a baseline value and a later one, so it was left "
        "out. With `adjust_for_baseline: false`, no baseline value is needed."
        for name in design.lost_groups
    ]
    if design.baseline > 0:
        lacking.append(
            f"No visit is at or before time 0, so the baseline is at time {design.baseline:g}. "
            "Any effect of treatment by then is missing from the changes and their differences."
        )
    if primary.time not in contrasts.times[1:]:
        listed = ", ".join(f"{time:g}" for time in contrasts.times[1:])
        lacking.append(f"`primary_visit` is {primary.time:g}, but the visits are at {listed}.")
    fallback = [
        f"The data could not settle an unstructured covariance, so the visits were given {words}."
        for structure, words in FALLBACK.items()
        if structure == fitted.structure
    ]
    if wanted.model.adjust_for_baseline and not design.is_adjusted:
        lacking.append(UNADJUSTED)
    return replace(
        blank,
        status="fallback" if fallback or UNADJUSTED in lacking else "converged",
        terms=(
            *_slopes(design, fitted),
            *(
                term
                for kind, curves in tabulations.items()
                for curve in curves
                for term in curve.terms(kind, contrasts.times, test=kind != "mean")
            ),
            *(curve.test() for curve in differences),
            *comparison_terms(contrasts, series, primary, contrasts.times),
            *_variance_terms(design, fitted),
        ),
        log_likelihood=fitted.log_likelihood,
        n_people=series.n_people,
        n_observations=len(series.time),
        messages=(*design.messages, *censoring.facts(data[0], model), *fallback),
        details={
            "curves": tabulate(means),
            "differences": tabulate(differences),
            "model": model,
            "groups": dict(zip(series.groups, series.group_sizes.tolist(), strict=True)),
            "people_at_visits": {
                (series.groups[group], float(series.times[visit])): int(size)
                for group, visit, size in zip(*design.cells, design.cell_sizes, strict=True)
            },
            "covariates": design.covariates.names,
            "times": series.times,
            "origin": design.baseline,
            "baseline": design.baseline,
            "baseline_mean": design.level,
            "primary": primary,
            "notes_on_baseline": design.notes_on_baseline,
            "structure": fitted.structure,
            "is_robust": fitted.is_robust,
        },
    ).cautioning(*lacking, *censoring.cautions(means))


def _slopes(design: VisitsDesign, fitted: VisitsEstimates) -> list[Term]:
    """On the baseline value at each visit, and on the covariates."""
    parts = [
        *(("baseline", None, time) for time in design.series.times[design.has_slope].tolist()),
        *((kind, level, None) for kind, level in design.covariates.parts),
    ]
    rows = np.eye(len(fitted.coefficients))[len(design.cells[0]) :]
    numbers = (
        rows @ fitted.coefficients,
        rows @ np.sqrt(fitted.covariance.diagonal()),
        fitted.df(rows),
    )
    return [
        Term.wald(kind, estimate, error, df, level=level, time=time)
        for (kind, level, time), estimate, error, df in zip(parts, *numbers, strict=True)
    ]


def _variance_terms(design: VisitsDesign, fitted: VisitsEstimates) -> list[Term]:
    times, covariance = design.series.times.tolist(), fitted.visit_covariance
    sds = np.sqrt(covariance.diagonal())
    return [
        *(Term.sd("sd", sd, noise=sd, time=time) for sd, time in zip(sds, times, strict=True)),
        *(
            Term(
                "cor",
                correlation(covariance, a, b),
                role="correlation",
                level=f"{times[a]:g}",
                time=times[b],
            )
            for a, b in combinations(range(len(times)), 2)
        ),
    ]


METHOD = TrajectoryMethod("visits", "visits model", estimators)
