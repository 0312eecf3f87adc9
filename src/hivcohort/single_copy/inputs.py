"""The keys of `single_copy:` that cleaning reads."""

from typing import ClassVar

from hivcohort.cohort.keys import CohortKeys, Table, is_number
from hivcohort.schema import Keys


class Samples(Table):
    COLUMNS = ("copies",)
    NUMBERS = ("input",)
    name: ClassVar = "Copies"

    copies: str
    input: str
    input_unit: str = "unit of input"
    # Confirms that `copies` are counts in the sample, where they look like rates.
    raw_counts: bool = False

    @property
    def result(self) -> str:
        return self.copies

    @property
    def companion(self) -> str | None:
        return None if is_number(self.input) else self.input


class Contrast(Keys):
    column: str
    reference: str


class Inputs(CohortKeys):
    ANALYSIS = "single_copy"
    RESERVED = ("id", "condition", "copies", "input")

    data: Samples
    contrast: Contrast

    @property
    def grouping(self) -> str:
        return self.contrast.column

    def model_columns(self) -> list[str]:
        return list(self.covariates)

    def references(self) -> dict[str, str]:
        return self.reference | {self.contrast.column: self.contrast.reference}
