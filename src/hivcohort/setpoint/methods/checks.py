"""Checks of what the set-point models assume. Each speaks only of a clear, large failure."""

from collections.abc import Iterator

import numpy as np

from hivcohort.errors import NotEstimable
from hivcohort.fitting.design_matrix import levels
from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.report import formats
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.settings import Options

CHECK_P_VALUE = 0.01
# In log10. A smaller departure is no reason to doubt an answer, however many people show it.
MATERIAL = 0.1
YEAR = 365.25
# A smaller group may be censored by chance, and should not decide how the whole cohort is quoted.
FEWEST_CENSORED = 3
# With fewer quantified values, the interval is wider than Method B's.
VALUES_PER_PARAMETER = 2


def require_values(loads: Loads, parameters: int, *, barely: bool = False) -> None:
    fewest = parameters + 1 if barely else VALUES_PER_PARAMETER * parameters
    if (loads.censored == 0).sum() < fewest:
        raise NotEstimable(f"There are too few quantified values for {parameters} parameters.")


def require_plateaus(loads: Loads, options: Options) -> None:
    """A model of the whole course would infer a censored plateau from the other groups' fall."""
    late = loads.where(loads.time >= options.cutoff)
    if not (options.group and options.calibrates and late.is_censored):
        return
    codes, labels = levels(late.per_person(options.group))
    sizes, sides = np.bincount(codes), np.bincount(codes, late.people.mean(late.censored))
    for code in np.flatnonzero((abs(sides) == sizes) & (sizes >= FEWEST_CENSORED)):
        raise NotEstimable(
            f"The whole plateau of `{options.group}` {labels[code]} is censored, and the other "
            "groups’ early fall cannot say where it lies."
        )


def sloping_plateau(fit: Fit, loads: Loads, cutoff: float) -> Iterator[str]:
    """Whether people's own loads change from the cut-off on, beyond what the fit expects."""
    late = loads.where(loads.time >= cutoff)
    if late.n_observations == late.n_people:
        return
    people, value = late.people, late.value
    if "mean_curve" in fit.details:
        if not np.isfinite(fit["setpoint"].estimate):
            return
        value = value - np.interp(late.time, *fit.details["mean_curve"])
    years = (late.time - people.mean(late.time)[people.owner]) / YEAR
    squares, products = people.sum(years**2), people.sum(years * value)
    shares = squares / max(squares.sum(), 1e-300)
    if (shares > 0).sum() < 2:
        return
    slope = products.sum() / squares.sum()
    error = np.sqrt(np.sum((products - slope * squares) ** 2 / (1 - shares))) / squares.sum()
    trend = Term.wald("trend", slope, error, max(1 / float(shares @ shares) - 1, 1))
    if trend.p_value < CHECK_P_VALUE and abs(slope) * np.ptp(late.time) / YEAR > MATERIAL:
        yield (
            f"The load is not level from day {cutoff:g} on: it still "
            f"{'climbs' if slope > 0 else 'falls'}, changing by {formats.estimate(trend)} log10 a "
            f"year{' more than the model expects' * ('mean_curve' in fit.details)}. So the set "
            "point depends on when it was measured."
        )
