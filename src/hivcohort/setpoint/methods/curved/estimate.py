"""Method E's maximum, and the terms that are read off it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hivcohort.errors import FitFailed, NotEstimable
from hivcohort.fitting import nonlinear_r
from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import NEGLIGIBLE_SD, Term
from hivcohort.numerics import Floats, Integers
from hivcohort.numerics.marginal import Block
from hivcohort.numerics.nonlinear_mixed.likelihood import CurveBlock, blocks
from hivcohort.numerics.nonlinear_mixed.search import NEAR, highest_maximum, place
from hivcohort.numerics.quadrature import gauss_hermite
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods.after_cutoff import standing_in
from hivcohort.setpoint.methods.checks import require_plateaus
from hivcohort.setpoint.methods.curved.curves import bend
from hivcohort.setpoint.methods.curved.model import CurvedModel
from hivcohort.setpoint.methods.marginal import MarginalFit, MarginalModel
from hivcohort.setpoint.settings import Options

# With more of the mean fall than this still to come, no plateau is seen.
MOST_REMAINING = 0.25
# In log10: a larger fall is one that only the first day sees, on its way to being infinite.
LARGEST_FALL = 15.0


def estimate(blank: Fit, loads: Loads, options: Options) -> Fit:
    loads.require_repeats()
    try:
        require_plateaus(loads, options)
        model = CurvedModel.of(loads, options)
        found = maximum(model, loads, options)
    except (NotEstimable, FitFailed) as cause:
        return standing_in(blank, loads, options, cause)
    return described(blank, model, _in_r(model, found) if blank.engine == "r" else found)


def _in_r(model: CurvedModel, ours: MarginalFit) -> MarginalFit:
    engine, is_exact = model.engine, nonlinear_r.is_exact(model.engine, model.data)

    def in_r(people: Integers, points: Floats) -> Floats:
        assert engine.curve.in_r
        return nonlinear_r.log_likelihoods(
            engine.curve.in_r,
            engine.integrated if is_exact else engine.random,
            map(engine.of_people(people).distribution, points),
            model.data.of_people(people),
            10 * ours.model.options.time_limit,
        )

    return ours.probed(in_r, with_errors=is_exact)


def maximum(model: CurvedModel, loads: Loads, options: Options) -> MarginalFit:
    engine, data = model.engine, model.data

    def some_blocks(people: Integers) -> Iterator[tuple[Integers, Block]]:
        for block in blocks(engine.of_people(people), data.of_people(people)):
            yield people[block.people], following(block)

    level = engine.curve.names.index("setpoint")
    spread = engine.spans[-1].stop + np.flatnonzero(engine.cells[0] == level)
    marginal = MarginalModel(
        loads, options, model.effects["setpoint"], some_blocks, engine.spans[level], list(spread)
    )
    found = marginal.from_maximum(highest_maximum(engine, data, [model.start]).solution)
    if not _remaining(model, found) < MOST_REMAINING:
        raise NotEstimable("The values show no early fall or rise that is over by the last visit.")
    fall = found.solution.parameters[model.span("fall").start]
    if not (found.solution.converged and abs(fall) < LARGEST_FALL):
        raise FitFailed("The search for the maximum likelihood did not converge.")
    return found


def following(block: CurveBlock) -> Block:
    """The block, with its nodes placed again whenever the parameters have moved."""
    placed_at: Floats | float = np.inf

    def call(vector: Floats) -> tuple[float, Floats]:
        nonlocal placed_at
        if not np.abs(vector - placed_at).max() < NEAR:
            place([block], placed_at := vector.copy())
        return block(vector)

    return call


@np.errstate(all="ignore")
def _remaining(model: CurvedModel, found: MarginalFit) -> float:
    """The share of the mean fall that is still to come on the last day, in the slowest group."""
    curve, (z, log_weights) = model.engine.curve, gauss_hermite(12)
    means, root, _ = model.engine.distribution(found.solution.parameters[found.strata[0].positions])
    group = model.effects["setpoint"].combinations[0].classes
    centres = np.array([np.bincount(group, own) for own in means]) / np.bincount(group)
    nonlinear = (centres[..., None] + root[:, :1, None] * z)[: len(curve.nonlinear)]
    days = np.array([0, model.data.time.max()])[:, None, None]
    first, last = curve.basis(days, *nonlinear)[2] @ np.exp(log_weights - z**2 / 2)
    return float((last / first).max())


def described(blank: Fit, model: CurvedModel, found: MarginalFit) -> Fit:
    engine, solution, names = model.engine, found.solution, model.engine.curve.names
    between = found.average(lambda own: (root := engine.distribution(own).root) @ root.T)
    sigma = float(np.exp(solution.parameters[len(engine.scales) - 1]))
    sds = {names[i]: float(between[i, i]) ** 0.5 for i in engine.random}
    units = dict(zip(names, engine.units, strict=True))
    # Adjusting for a random effect that the covariates leave alone costs a degree of freedom.
    spent = sum(model.effects[name].size < model.effects["setpoint"].size for name in sds)
    terms = (
        *found.setpoints(spent),
        *_shape(model, found, units),
        *(Term.sd(f"sd_{name}", sd, noise=units[name]) for name, sd in sds.items()),
        Term.sd("sd_residual", sigma, noise=sigma),
        Term("icc", sds["setpoint"] ** 2 / (sds["setpoint"] ** 2 + sigma**2), role="derived"),
    )
    own = found.average(lambda own: np.abs(engine.distribution(own).root.diagonal()))
    is_singular = (own / engine.units)[list(engine.random)].min() < NEGLIGIBLE_SD
    fit = replace(
        blank,
        status="boundary" if is_singular else "converged",
        terms=terms,
        log_likelihood=solution.value,
        details={"parameters": solution.parameters, "strata": found.strata},
    )
    edge = "The random effects’ covariance was singular: an SD was zero, or a correlation ±1."
    return found.described(fit).noting(*[edge] * bool(is_singular))


def _shape(model: CurvedModel, found: MarginalFit, units: dict[str, float]) -> Iterator[Term]:
    """The curve's other parameters, and its peak."""
    vector, covariance = found.solution.parameters, found.solution.covariance
    for name, effects in model.effects.items():
        at, unit = model.span(name), units[name]
        if name == "angle":
            yield Term("bend", float(bend(vector[at.start])), role="derived")
        elif name != "setpoint":
            means = unit * vector[at]
            means[0] += model.first_day * (name == "peak_day")
            people = found.working_regression(effects, at, is_random=model.is_random(name))
            terms = effects.terms(name, means, unit**2 * covariance[at, at], people)
            yield from terms
            if name == "log_time_constant":
                yield terms[0].transformed(lambda log: np.exp(min(log, 700)), "time_constant")
    if model.has_peak:
        both, df = [model.span(n).start for n in ("setpoint", "fall")], model.effects["setpoint"].df
        error = np.sqrt(abs(covariance[np.ix_(both, both)].sum()))
        wider = error * np.sqrt(len(found.solution.scores) / df)
        peak = Term.wald("peak", vector[both].sum(), wider, df, test=False, role="derived")
        yield Term("peak", np.nan) if found.model.unbounded else peak._replace(std_error=error)
