"""The keys of `single_copy:` that cleaning reads."""

from hivcohort.cohort.keys import CohortKeys, Table
from hivcohort.schema import Keys


class Samples(Table):
    copies: str
    input: str


class Contrast(Keys):
    column: str
    reference: str


class Inputs(CohortKeys):
    data: Samples
    contrast: Contrast
