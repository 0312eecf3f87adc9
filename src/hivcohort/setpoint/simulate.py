"""Simulated cohorts from the two-phase model."""

import numpy as np
import pandas as pd

from hivcohort.numerics import Floats, Integers
from hivcohort.setpoint.scenarios import Scenario

# The paper's clinic: people with 1, 2, ... 12 values, and the weeks of visits after entry.
PEOPLE_BY_VISITS = (57, 47, 24, 12, 15, 10, 21, 22, 9, 6, 4, 2)
CLINIC_WEEKS = (0, 1, 2, 3, 4, 8, 12, 16, 24, 32, 48, 74)
FIRST_DAY, LAST_DAY = 15, 365
ARMS = ("control", "treated")


def draw(scenario: Scenario, random: np.random.Generator) -> pd.DataFrame:
    """One cohort, as a clean table."""
    person, time = _visits(scenario, random)
    level, timing, steepness = random.standard_normal((3, scenario.people))
    level = scenario.correlation * timing + np.sqrt(1 - scenario.correlation**2) * level
    arm = np.arange(scenario.people) % 2
    setpoint = scenario.setpoint + scenario.sd_setpoint * level + (scenario.difference or 0) * arm
    change_point = np.exp(scenario.log_change_point + scenario.sd_log_change_point * timing)
    slope = scenario.slope + scenario.sd_slope * steepness
    value = setpoint[person] + slope[person] * np.maximum(change_point[person] - time, 0)
    value += scenario.sd_residual * random.standard_normal(len(time))
    columns = {"id": person, "time": time, "value": value}
    if scenario.limit is not None:
        columns |= {"value": np.maximum(value, scenario.limit), "uncensored": value}
        columns["censored"] = -(value < scenario.limit).astype(np.int8)
    if scenario.difference is not None:
        columns["arm"] = pd.Categorical.from_codes(arm[person], ARMS)
    if scenario.individuals:
        columns |= {"true_setpoint": setpoint[person], "true_change_point": change_point[person]}
    return pd.DataFrame(columns)


def _visits(scenario: Scenario, random: np.random.Generator) -> tuple[Integers, Floats]:
    everyone = np.arange(scenario.people)
    if scenario.schedules:
        schedules = [scenario.schedules[i % len(scenario.schedules)] for i in everyone]
        return np.repeat(everyone, [len(days) for days in schedules]), np.concatenate(schedules)
    if scenario.design == "balanced":
        days = np.array(scenario.days, dtype=float)
        return np.repeat(everyone, len(days)), np.tile(days, scenario.people)
    counts = np.repeat(np.arange(len(PEOPLE_BY_VISITS)) + 1, PEOPLE_BY_VISITS)
    visits = np.resize(random.permutation(counts), scenario.people)
    entry = np.minimum(FIRST_DAY + random.gamma(2, 28, scenario.people), LAST_DAY)
    days = entry[:, None] + 7 * np.array(CLINIC_WEEKS)
    kept = (np.arange(len(CLINIC_WEEKS)) < visits[:, None]) & (days <= LAST_DAY)
    return np.nonzero(kept)[0], days[kept]
