"""The single-copy cohort."""

from hivcohort.cohort.cohort import Cohort
from hivcohort.cohort.plain import flow, read, tidy
from hivcohort.single_copy.inputs import Inputs


def prepare(inputs: Inputs) -> Cohort:
    data, contrast = inputs.data, inputs.contrast
    names = {"copies": data.copies, "input": data.input}
    table = read(data, names, [contrast.column], inputs.covariates)
    table = table.rename(columns={contrast.column: "condition"})
    levels = sorted(table["condition"].cat.categories, key=lambda x: x != contrast.reference)
    table["condition"] = table["condition"].cat.reorder_categories(levels)
    tables = {"copies": tidy(table, "condition", "copies", "input")}
    return Cohort(tables, flow(tables))
