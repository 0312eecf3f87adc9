"""The set-point cohort."""

import numpy as np

from hivcohort.cohort.cohort import Cohort
from hivcohort.cohort.plain import flow, read, tidy
from hivcohort.setpoint.inputs import Inputs


def prepare(inputs: Inputs) -> Cohort:
    data = inputs.data
    table = read(data, {"time": data.time, "value": data.value}, [inputs.group], inputs.covariates)
    table = table[table["time"].between(*inputs.window)]
    if data.scale == "copies":
        table["value"] = np.log10(table["value"])
    table = tidy(table.assign(censored=np.int8(0), limit=np.nan), "time", "value")
    people = table[["id"]].drop_duplicates().assign(left_for_art=False)
    return Cohort({"viral_load": table}, flow({"viral_load": table}), people=people)
