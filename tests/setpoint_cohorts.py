"""Simulated set-point cohorts for tests."""

import numpy as np

from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw


def cohort(seed=1, **scenario):
    return draw(Scenario(**scenario), np.random.default_rng(seed))
