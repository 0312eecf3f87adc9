"""What cleaning hands to the fits and the report."""

from dataclasses import dataclass, field

import pandas as pd

# In the flow, the method or group of a row that counts them all.
ALL = "(all)"


@dataclass(frozen=True)
class Cohort:
    # The clean table of each outcome.
    tables: dict[str, pd.DataFrame]
    # People and measurements left after each rule: the analysis's rows of flow.csv.
    flow: pd.DataFrame
    # What cleaning did, in sentences that hold no id, date or cell.
    notes: tuple[str, ...] = ()
    # By file name: tables for anyone, and tables that must stay under restricted/.
    shareable: dict[str, pd.DataFrame] = field(default_factory=dict)
    restricted: dict[str, pd.DataFrame] = field(default_factory=dict)
    # What an analysis knows of each person beyond the clean tables, with the column `id`.
    people: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Each outcome's name in the report.
    labels: dict[str, str] = field(default_factory=dict)
    # Groups that Table 1 and the flow pool. Printing the size of any would undo the masking.
    pooled_groups: tuple[str, ...] = ()
