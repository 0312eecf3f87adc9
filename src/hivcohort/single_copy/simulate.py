"""Simulated single-copy studies: Poisson counts around log-normal rates."""

import numpy as np
import pandas as pd

from hivcohort.single_copy.scenarios import Scenario

CELLS_PER_RATE = 1e6
PAIRED_CONDITIONS = pd.CategoricalDtype(["before", "after"])
UNPAIRED_CONDITIONS = pd.CategoricalDtype(["control", "treated"])


def draw(scenario: Scenario, random: np.random.Generator) -> pd.DataFrame:
    """One study, as a clean table: id, condition, copies and input."""
    visit = np.arange(2 * scenario.people)
    visit = visit[(visit % 2 == 0) | (random.random(len(visit)) >= scenario.missing)]
    visit = np.repeat(visit, scenario.replicates)
    person, condition = visit // 2 if scenario.paired else visit, visit % 2

    baseline, change = random.standard_normal((2, person[-1] + 1))
    change = scenario.correlation * baseline + np.sqrt(1 - scenario.correlation**2) * change
    log_rate = np.log(scenario.rate) + scenario.sd_baseline * baseline[person]
    log_rate += condition * (np.log(scenario.ratio) + scenario.sd_change * change[person])
    log_rate += scenario.sd_sample * random.standard_normal(len(visit))

    cells = scenario.input * (1 + scenario.input_spread * random.uniform(-1, 1, len(visit)))
    counted = random.poisson(np.exp(log_rate) * cells / CELLS_PER_RATE)
    copies = counted * np.exp(scenario.sd_error * random.standard_normal(len(visit)))
    conditions = PAIRED_CONDITIONS if scenario.paired else UNPAIRED_CONDITIONS
    return pd.DataFrame(
        {
            "id": person,
            "condition": pd.Categorical.from_codes(condition, dtype=conditions),
            "copies": copies,
            "input": cells,
        }
    )
