"""The end of cleaning: the clean tables, and the account of who is in them."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from hivcohort.cohort.clean.cleaning import VARIABLE, Cleaning
from hivcohort.cohort.clean.ledger import Ledger, starts_run
from hivcohort.cohort.clean.roster import among, lowest
from hivcohort.cohort.cohort import Cohort
from hivcohort.cohort.describe.flow import Branch, branches_of, flow_table
from hivcohort.cohort.describe.small_groups import small_groups
from hivcohort.cohort.describe.table_one import regimen_table, table_one
from hivcohort.cohort.describe.wording import Wording, texts_of
from hivcohort.cohort.read.sheet import QUERY_COLUMNS
from hivcohort.errors import InputError


def summarise(
    cleaning: Cleaning,
    columns: Sequence[str],
    branches: Sequence[Branch] = (),
    measures: dict[str, np.ndarray] | None = None,
) -> Cohort:
    """Raises every problem found. `measures` are further rows of Table 1, by person."""
    inputs, audit, ledgers = cleaning.inputs, cleaning.audit, cleaning.ledgers
    variables = cleaning.variables | cleaning.catalogue.described()
    problems = audit.problems or [_nothing_left(one) for one in ledgers.values() if one.rows.empty]
    if problems:
        raise InputError(*dict.fromkeys(problems))

    included = among(
        np.concatenate([one["person"] for one in ledgers.values()]), len(cleaning.people)
    )
    personal = {name: found.labels() for name, found in variables.items() if not found.by_row}
    group, arms = (
        _present(personal[name], included) if name in personal else None
        for name in (inputs.grouping, inputs.arms)
    )
    personal.pop(inputs.arms or "", None)
    small = small_groups(cleaning, branches)
    below = 0 if small else inputs.mask_below
    summaries, restricted = _regimens(cleaning, personal, included, below)
    for name, values in personal.items():
        # The quartiles of a code such as 0 or 1 would say little, and give away its counts.
        if values.dtype != "category" and values.nunique() <= 2:
            personal[name] = values.astype("category").cat.rename_categories("{:.10g}".format)
    characteristics = pd.DataFrame(personal | (measures or {}), index=range(len(included)))
    counted = ~cleaning.without.people if cleaning.without else np.ones_like(included)
    excluded = cleaning.eligible & ~included & counted
    in_flow = [*cleaning.variables, *(measures or {})]
    summaries["table1"] = table_one(characteristics, arms, included, excluded, below, in_flow)
    restricted["table1_unmasked"] = table_one(characteristics, arms, included, excluded, 0)
    restricted["exclusions"] = _by_outcome(
        {name: one.exclusions() for name, one in ledgers.items()}
    )
    restricted["queries"] = queries = _queries(audit.queries)
    if len(queries):
        audit.notes.append(
            f"Queries for the data manager: {len(queries):,}. A run lists them in queries.csv, "
            "under restricted/."
        )

    flows = {name: _flow(cleaning, name, group, branches, counted) for name in ledgers}
    levels = [found.levels for found in variables.values()]
    wording = Wording.of(inputs.subjects, texts_of([inputs, levels]))
    return Cohort(
        tables={
            name: _clean_table(cleaning, one, columns, included) for name, one in ledgers.items()
        },
        flow=wording.table(_by_outcome(flows)),
        notes=tuple(map(wording, dict.fromkeys(audit.notes))),
        summaries={name: wording.table(table) for name, table in summaries.items()},
        restricted=restricted,
        labels={name: one.sheet.source.name for name, one in ledgers.items()},
        ids=cleaning.people.ids,
        small_groups=small,
        wording=wording,
    )


def _present(labels: pd.Series, included: np.ndarray) -> pd.Series:
    return labels.cat.set_categories(labels[included].drop_duplicates().sort_values().tolist())


def _nothing_left(ledger: Ledger) -> str:
    counts = np.bincount(ledger.removed_by, minlength=len(ledger.rules))
    reasons = [f"  {rows:>7,} × {rule}" for rule, rows in zip(ledger.rules, counts, strict=True)]
    sheet = ledger.sheet
    return "\n".join([f"`{sheet.key}`: no row of {sheet.name} is left.", *reasons])


def _clean_table(
    cleaning: Cleaning, ledger: Ledger, columns: Sequence[str], included: np.ndarray
) -> pd.DataFrame:
    person = (np.cumsum(included) - 1)[ledger["person"]]
    table = {"id": pd.Categorical.from_codes(person, cleaning.people.ids[included])}
    table |= {name: ledger[name] for name in columns}
    for name, variable in cleaning.variables.items():
        values = variable.decoded(ledger[VARIABLE + name])
        table[name] = values if variable.levels is None else values.remove_unused_categories()
    return pd.DataFrame(table)


def _flow(
    cleaning: Cleaning,
    outcome: str,
    group: pd.Series | None,
    branches: Sequence[Branch],
    counted: np.ndarray,
) -> pd.DataFrame:
    ledger, people, name = cleaning.ledgers[outcome], cleaning.people, cleaning.inputs.grouping
    rows = ~cleaning.without.rows[outcome] if cleaning.without else np.ones(len(ledger.sheet), bool)
    has_rows = among(ledger.sheet.person[rows], len(people))
    without_rows = np.flatnonzero(people.listed & counted & ~has_rows)
    groups = None
    if group is not None:
        groups = group.array.take(np.append(ledger.sheet.person, without_rows), allow_fill=True)
    elif name:
        codes = np.append(cleaning.in_rows(name, outcome), np.full(len(without_rows), np.nan))
        groups = cleaning.variables[name].decoded(codes)
    return flow_table(ledger, without_rows, groups, branches_of(outcome, branches), rows)


def _regimens(
    cleaning: Cleaning, personal: dict[str, pd.Series], included: np.ndarray, below: int
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """The table of regimens, to share and in full. Its parts then leave Table 1."""
    if cleaning.inputs.grouping != "regimen" or not {"backbone", "nnrti"} <= personal.keys():
        return {}, {}
    parts = pd.DataFrame({name: personal.pop(name)[included] for name in ("backbone", "nnrti")})
    counts = parts.value_counts().sort_index().loc[lambda counts: counts > 0]
    table = regimen_table(counts)
    # A study's own column of regimens may hold a rare pair of drugs within a large group.
    return {} if (counts < below).any() else {"regimens": table}, {"regimens_unmasked": table}


def _by_outcome(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["outcome"]).reset_index(level=0).reset_index(drop=True)


def _queries(found: list[pd.DataFrame]) -> pd.DataFrame:
    if not found:
        return pd.DataFrame(columns=QUERY_COLUMNS)
    queries = pd.concat(found).drop_duplicates()
    return queries.sort_values(["file", "row", "column", "query"], ignore_index=True)


def follow_up(
    cleaning: Cleaning,
    outcome: str,
    unit: str | None,
    back: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> dict[str, np.ndarray]:
    """For Table 1: each person's first value, and how many they have. Rows must be sorted."""
    ledger, people = cleaning.ledgers[outcome], len(cleaning.people)
    first, name = starts_run(ledger["person"]), ledger.sheet.source.name
    results = np.bincount(ledger["person"], minlength=people)
    notes = [unit] if unit else []
    notes += ["any limit taken as the value"] * bool(ledger["censored"][first].any())
    return {
        f"{name}, first value" + (f" ({'; '.join(notes)})" if notes else ""): lowest(
            ledger["person"][first], back(ledger["value"][first]), people
        ),
        f"{name}, values per person": np.where(results > 0, results, np.nan),
    }
