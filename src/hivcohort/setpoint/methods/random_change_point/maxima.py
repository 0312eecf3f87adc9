"""The search for the highest maximum of Method D's likelihood. Sparse data have several."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from hivcohort.numerics import Floats
from hivcohort.numerics.marginal import Likelihood
from hivcohort.numerics.optimiser import Maximum, maximise, positive_inverse
from hivcohort.schema import SUBSAMPLE_SEED
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods.marginal import MarginalFit, MarginalModel
from hivcohort.setpoint.methods.random_change_point.likelihood import EXACT, ROUGH, Accuracy, blocks
from hivcohort.setpoint.methods.random_change_point.starts import STARTS, starts
from hivcohort.setpoint.methods.random_change_point.two_phase import LEVEL, TIMING, TwoPhase
from hivcohort.setpoint.settings import Options

DENSE = 5  # values for each person
PRECISE, VAGUE = 0.13, 0.3  # standard errors of the log change point
# Rival maxima are sought among at most this many people.
MOST_EXPLORED = 2000
LOOSELY: dict[str, Any] = {"tolerance": 2e-3, "longest_step": 1.0, "iterations": 60}
# A search that comes this near to a known maximum, in squared SEs, will end there.
SAME_MAXIMUM = 2.0
# BFGS learns a random slope's curvature slowly. With this many people for each parameter, the
# scores give a better one until the maximum is this near, in log-likelihood. A search that
# stalls within that distance has met the error of the rough likelihood, and is over.
PEOPLE_FOR_SCORES, NEAR_MAXIMUM = 5, 0.25


class _KnownMaximum(Exception):
    pass


def highest_maximum(
    model: TwoPhase, loads: Loads, options: Options
) -> tuple[MarginalFit, list[Maximum]]:
    """The highest maximum, and all the distinct ones, roughly located."""
    every = max(loads.n_people // MOST_EXPLORED, 1)
    # At random, since a regular choice can leave out an arm.
    some = np.sort(np.random.default_rng(SUBSAMPLE_SEED).permutation(loads.n_people)[::every])
    local_maxima = sorted(
        _searches(model.of_people(some), loads.of_people(some)), key=lambda found: -found.value
    )
    best, marginal = local_maxima[0], marginal_model(model, loads, options)
    return marginal.maximise(
        best.parameters, every * positive_inverse(best.covariance)
    ), local_maxima


def marginal_model(
    model: TwoPhase, loads: Loads, options: Options, accuracy: Accuracy = EXACT
) -> MarginalModel:
    return MarginalModel(
        loads,
        options,
        model.effects[LEVEL],
        lambda people: [(block.people, block) for block in blocks(model, loads, people, accuracy)],
        model.blocks[LEVEL],
        (model.n_coefficients + np.flatnonzero(model.cells[0] == LEVEL)).tolist(),
    )


def _searches(model: TwoPhase, loads: Loads) -> Iterator[Maximum]:
    likelihood = Likelihood(blocks(model, loads, accuracy=ROUGH))
    known: list[tuple[Floats, Floats]] = []

    def unless_known(vector: Floats) -> tuple[float, Floats]:
        for maximum, information in known:
            if (gap := vector * model.signs(vector) - maximum) @ information @ gap < SAME_MAXIMUM:
                raise _KnownMaximum
        return likelihood(vector)

    how = LOOSELY
    if model.random_slope and loads.n_people >= PEOPLE_FOR_SCORES * len(model.units):
        how = LOOSELY | {"afresh_above": NEAR_MAXIMUM, "negligible_gain": NEAR_MAXIMUM}
    vectors = starts(model, loads)
    wanted = len(vectors)
    for tried, start in enumerate(vectors, 1):
        with suppress(_KnownMaximum):
            yield (found := maximise(unless_known, start, likelihood.rough_information, **how))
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
    is_dense = len(loads.time) >= DENSE * loads.n_people
    if not first.converged or abs(root[TIMING, TIMING]) < 0.1:
        return len(STARTS)
    if is_dense and error < VAGUE:
        return 1
    return 3 if error < PRECISE and abs(root[LEVEL, LEVEL]) >= 0.1 else len(STARTS)
