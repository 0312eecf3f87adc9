"""Each person's set point and change point under Method D, given their own values."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hivcohort.numerics import Floats
from hivcohort.results import CONFIDENCE, Fit
from hivcohort.setpoint.likelihood import blocks
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.settings import Options
from hivcohort.setpoint.two_phase import LEVEL, TIMING, TwoPhase


def individuals(fit: Fit, loads: Loads, options: Options) -> pd.DataFrame:
    """Posterior means, with intervals from posterior SDs (of the log, for the change point).

    Shrinkage is the share of the variance between people that their own values leave.
    """
    model = TwoPhase.of(loads, options)
    vector = fit.details["parameters"] / model.units
    moments = np.empty((5, loads.n_people))
    for block in blocks(model, loads):
        found = block.posterior(vector, block.model.population(vector))
        given, (mean, variance) = found.conditional, found.conditional.setpoint()
        moments[:, block.people] = found.means(
            given.z, given.z**2, mean, mean**2 + variance, given.slope
        )
    z, z_squared, setpoint, setpoint_squared, slope = moments
    z_variance = np.maximum(z_squared - z**2, 0)
    setpoint_variance = np.maximum(setpoint_squared - setpoint**2, 0)
    means, root, _ = model.population(vector)
    sd = root[TIMING, TIMING]
    timing = _with_interval("change_point", means[TIMING] + sd * z, sd**2 * z_variance)
    return pd.DataFrame(
        {
            "id": loads.per_person("id").to_numpy(),
            "n_values": loads.people.sizes,
            **_with_interval("setpoint", setpoint, setpoint_variance),
            "setpoint_shrinkage": setpoint_variance / (root[LEVEL] @ root[LEVEL] + 1e-300),
            **{name: np.exp(values) for name, values in timing.items()},
            "change_point_shrinkage": z_variance,
            "slope": slope,
        }
    )


def _with_interval(name: str, mean: Floats, variance: Floats) -> dict[str, Floats]:
    margin = ndtri((1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}


def residuals(people: pd.DataFrame, loads: Loads) -> Floats:
    """Of the quantified values, from each person's own line."""
    level, slope, knot = (
        people[["setpoint", "slope", "change_point"]].to_numpy()[loads.people.owner].T
    )
    return (loads.value - level - slope * np.maximum(knot - loads.time, 0))[loads.censored == 0]
