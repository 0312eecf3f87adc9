"""Method D by maximising its exact likelihood."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hivcohort.errors import FitFailed, NotEstimable
from hivcohort.numerics import Floats
from hivcohort.numerics.marginal import Likelihood, Solution, solve
from hivcohort.numerics.optimiser import Maximum, maximise, positive_inverse
from hivcohort.results import Fit, Term
from hivcohort.setpoint.likelihood import blocks
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.settings import Options
from hivcohort.setpoint.starts import STARTS, starts
from hivcohort.setpoint.two_phase import CORRELATIONS, LEVEL, PARAMETERS, TIMING, UNITS, TwoPhase

DENSE = 5  # values for each person
PRECISE, FAIRLY_PRECISE = 0.08, 0.13  # standard errors of the log change point
# Rival maxima are sought among at most this many people.
MOST_EXPLORED = 2000
ROUGH: dict[str, Any] = {"tolerance": 2e-3, "longest_step": 1.0, "iterations": 60}
# A search that comes this near to a known maximum, in squared SEs, will end there.
SAME_HILL = 2.0
# An SD below this, on the optimiser's scale, is zero.
ZERO = 5e-3
# With a larger standard error, the interval for the change point spans a factor of 2,500.
VAGUEST_LOG_CHANGE_POINT = 2.0


class _KnownHill(Exception):
    pass


def exact(blank: Fit, loads: Loads, options: Options) -> Fit:
    model = TwoPhase.of(loads, options)
    solution, hills = _maximum(model, loads)
    population = model.population(solution.parameters)
    natural = solution.parameters * model.units
    covariance = _covariance(model, solution) * model.units * model.units[:, None]
    terms = model.terms(natural, covariance, population.root @ population.root.T, population.sigma)
    fit = replace(blank, terms=terms, log_likelihood=solution.value)
    _require_two_phases(fit, loads)
    if not solution.converged:
        raise FitFailed("The search for the maximum likelihood did not converge.")
    edges, undefined = _boundaries(model, population.root)
    return replace(
        fit,
        status="boundary" if edges else "converged",
        terms=tuple(t._replace(estimate=np.nan) if t.name in undefined else t for t in terms),
        details={
            "parameters": natural,
            "covariance": covariance,
            "reach": {"sd_slope": fit["change_point"].estimate},
        },
    ).noting(*model.effects[LEVEL].messages, *edges, *_cautions(fit["slope"], hills))


def _maximum(model: TwoPhase, loads: Loads) -> tuple[Solution, list[Maximum]]:
    """The highest maximum, and all the distinct ones, roughly located."""
    everyone = explored = blocks(model, loads)
    if (every := max(loads.n_people // MOST_EXPLORED, 1)) > 1:
        model = model.of_people(np.arange(0, loads.n_people, every))
        loads = loads.where(loads.people.owner % every == 0)
        explored = blocks(model, loads)
    for block in explored:
        block.is_rough = True
    hills = sorted(_climbs(model, loads, Likelihood(explored)), key=lambda hill: -hill.value)
    for block in explored:
        block.is_rough = False
    information = every * positive_inverse(hills[0].covariance)
    top = maximise(Likelihood(everyone), hills[0].parameters, information, longest_step=1.0)
    return solve(everyone, top.parameters), hills


def _climbs(model: TwoPhase, loads: Loads, likelihood: Likelihood) -> Iterator[Maximum]:
    known: list[tuple[Floats, Floats]] = []

    def unless_known(vector: Floats) -> tuple[float, Floats]:
        for top, information in known:
            if (gap := vector * model.signs(vector) - top) @ information @ gap < SAME_HILL:
                raise _KnownHill
        return likelihood(vector)

    vectors = starts(model, loads)
    wanted = len(vectors)
    for tried, start in enumerate(vectors, 1):
        with suppress(_KnownHill):
            yield (found := maximise(unless_known, start, likelihood.rough_information, **ROUGH))
            if found.converged:
                signs = model.signs(found.parameters)
                information = positive_inverse(found.covariance) * signs * signs[:, None]
                known.append((found.parameters * signs, information))
            wanted = _starts_wanted(found, model, loads) if tried == 1 else len(vectors)
        if tried == wanted:
            return


def _starts_wanted(first: Maximum, model: TwoPhase, loads: Loads) -> int:
    """Rival maxima arise near a boundary, and where data say little about the change point."""
    root, error = model.population(first.parameters).root, np.sqrt(first.covariance[0, 0])
    if not first.converged or min(abs(root[TIMING, TIMING]), abs(root[LEVEL, LEVEL])) < 0.1:
        return len(STARTS)
    if error < PRECISE and len(loads.time) >= DENSE * loads.n_people:
        return 1
    return 3 if error < FAIRLY_PRECISE else len(STARTS)


def _covariance(model: TwoPhase, solution: Solution) -> Floats:
    """If change points do not vary, the likelihood has corners and its curvature misleads."""
    if abs(solution.parameters[model.n_coefficients]) > ZERO:
        return solution.covariance
    return positive_inverse(solution.scores.T @ solution.scores)


def _require_two_phases(fit: Fit, loads: Loads) -> None:
    times = np.unique(loads.time)
    if fit["change_point"].estimate > times[-1]:
        raise NotEstimable(
            "The viral load is still changing at the last visit, so no set point is seen."
        )
    if not fit["log_change_point"].std_error < VAGUEST_LOG_CHANGE_POINT:
        raise NotEstimable(
            "The values show too little of an early fall to place a change point. "
            "Method B, with an earlier cut-off, uses them all."
        )


def _boundaries(model: TwoPhase, root: Floats) -> tuple[list[str], set[str]]:
    """What is at the edge of its range, and the correlations that this leaves undefined."""
    scaled = root / UNITS[:, None]
    fixed = [i for i in model.random if np.linalg.norm(scaled[i]) < ZERO]
    words = [name.replace("_", " ").replace("setpoint", "set point") for name in PARAMETERS]
    messages = [f"The {words[i]} does not vary between people: its SD is zero." for i in fixed]
    if not fixed and np.abs(scaled.diagonal()[model.random]).min() < ZERO:
        messages.append(
            "One random effect is determined by the other two."
            if model.random_slope
            else "The correlation between set point and change point is at its limit, 1 or -1."
        )
    return messages, {name for name, pair in CORRELATIONS.items() if set(pair) & set(fixed)}


def _cautions(slope: Term, hills: list[Maximum]) -> list[str]:
    messages = []
    if slope.conf_high < 0:
        messages.append("The viral load rises to its set point, where the model expects a fall.")
    elif slope.conf_low <= 0:
        messages.append("The early fall is not clear, so do not rely on the change point.")
    gaps = [hills[0].value - hill.value for hill in hills[1:] if hill.converged]
    if rivals := [gap for gap in gaps if 0.05 < gap < 2]:
        messages.append(
            f"The likelihood has another maximum, only {rivals[0]:.1f} lower. The intervals "
            "describe the higher one alone."
        )
    return messages
