"""The treated cohort."""

import numpy as np

from hivcohort.cohort.cohort import Cohort
from hivcohort.cohort.plain import flow, read, tidy
from hivcohort.trajectories.inputs import Inputs


def prepare(inputs: Inputs) -> Cohort:
    tables = {}
    for name, outcome in inputs.outcomes.items():
        names = {"time": outcome.time, "value": outcome.value}
        table = read(outcome, names, [inputs.group], inputs.covariates)
        if outcome.transform != "none":
            table["value"] = getattr(np, outcome.transform)(table["value"])
        tables[name] = tidy(table, "time", "value")
    return Cohort(tables, flow(tables))
