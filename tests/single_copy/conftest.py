import numpy as np
import pandas as pd
import pytest

from hivcohort.single_copy.scenarios import Scenario
from hivcohort.single_copy.simulate import draw


@pytest.fixture(scope="session")
def simulated():
    """A simulated study, with a covariate of each kind that has no effect."""

    def study(seed=1, arms=2, **scenario):
        random = np.random.default_rng(seed)
        data = draw(Scenario(**scenario), random)
        if arms > 2:
            second = draw(Scenario(**scenario), random)
            second = second[second["condition"].cat.codes == 1].assign(condition="third")
            levels = [*data["condition"].cat.categories, "third"]
            if not Scenario(**scenario).paired:
                second["id"] += data["id"].max() + 1
            data = pd.concat([data, second], ignore_index=True)
            data["condition"] = pd.Categorical(data["condition"], levels)
        ages = random.normal(40, 10, data["id"].max() + 1).round()
        return data.assign(age=ages[data["id"]], sex=np.where(data["id"] % 3, "F", "M"))

    return study


@pytest.fixture(scope="session")
def counted():
    """A study from its counts, with an input of 1."""

    def study(before, after, paired=True):
        ids = [*range(len(before)), *np.arange(len(after)) + (0 if paired else len(before))]
        codes = np.repeat([0, 1], [len(before), len(after)])
        condition = pd.Categorical.from_codes(codes, ["before", "after"])
        return pd.DataFrame(
            {"id": ids, "condition": condition, "copies": [*before, *after], "input": 1.0}
        )

    return study
