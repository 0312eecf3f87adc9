"""Cleaning of a table that is already tidy."""

import pandas as pd

from hivcohort.cohort.keys import Table


def read(source: Table, names: dict[str, str], factors: list, covariates: tuple) -> pd.DataFrame:
    raw = pd.read_csv(source.file, sep=None, engine="python", dtype=str)
    table = pd.DataFrame({"id": raw[source.id].astype("category")})
    for name, column in names.items():
        table[name] = pd.to_numeric(raw[column]).astype(float)
    for name in filter(None, factors):
        table[name] = raw[name].astype("category")
    for name in covariates:
        numbers = pd.to_numeric(raw[name], errors="coerce").astype(float)
        table[name] = numbers if numbers.notna().all() else raw[name].astype("category")
    return table.dropna()


def tidy(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    table = table.assign(id=table["id"].cat.remove_unused_categories())
    return table.sort_values(["id", *by], ignore_index=True)


def flow(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    rows = [(name, "Analysed", t["id"].nunique(), len(t)) for name, t in tables.items()]
    return pd.DataFrame(rows, columns=["outcome", "rule", "people", "measurements"])
