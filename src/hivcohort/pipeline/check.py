"""`hivcohort check`: clean every analysis's data, print the flow, and write nothing."""

from importlib import import_module
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table
from typer import get_text_stream

from hivcohort.cohort.cohort import ALL, Cohort
from hivcohort.config import load_study
from hivcohort.errors import InputError

COUNTS = ("People", "Rows")


def check_study(path: Path) -> None:
    study = load_study(path)
    # Labels are the user's text, and never markup.
    console = Console(file=get_text_stream("stdout"), markup=False, highlight=False, emoji=False)
    problems: list[str] = []
    for analysis, inputs in study.analyses.items():
        try:
            cohort = import_module(f"hivcohort.{analysis}.prepare").prepare(inputs)
        except InputError as error:
            problems += error.problems
        else:
            _show(console, analysis, cohort)
    if problems := list(dict.fromkeys(problems)):
        heading = f"{len(problems)} problem{'s' * (len(problems) > 1)} to put right:"
        raise InputError(heading, *(f"\n{problem}" for problem in problems))
    console.print(f"No problems. Next: hivcohort run {path}", style="green", soft_wrap=True)


def _show(console: Console, analysis: str, cohort: Cohort) -> None:
    for outcome, flow in cohort.flow.groupby("outcome", sort=False):
        console.print(f"{analysis}: {cohort.labels[outcome]}", style="bold")
        console.print(_flow_table(flow))
    for note in cohort.notes:
        console.print(f"- {note}")
    for query, rows in cohort.restricted["queries"].groupby("query"):
        first = rows.iloc[0]
        console.print(
            f"  {len(rows):,} × {query} (first: {first['file']}, row {first['row']})", style="dim"
        )
    console.print()


def _flow_table(flow: pd.DataFrame) -> Table:
    numbers = (Column(heading, justify="right") for name in COUNTS for heading in (name, ""))
    table = Table("Left after", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    end = flow.loc[flow["method"] == ALL, "rule"].iloc[-1]
    steps = flow[(flow["group"] == ALL) & (flow["method"] == ALL)]
    groups = flow[(flow["group"] != ALL) & (flow["rule"] == end)]
    methods = flow[(flow["group"] == ALL) & (flow["method"] != ALL)]
    for row in steps.itertuples():
        table.add_row(
            row.rule,
            *(f"{row.people:,}", _change(row.people_removed)),
            *(f"{row.measurements:,}", _change(row.measurements_removed)),
            style="bold" if row.rule == end else None,
        )
    labels = [*groups["group"], *(methods["method"] + ": " + methods["rule"])]
    for label, row in zip(labels, pd.concat([groups, methods]).itertuples(), strict=True):
        table.add_row(f"  {label}", f"{row.people:,}", "", f"{row.measurements:,}", "")
    return table


def _change(removed: int) -> str:
    return f"-{removed:,}" if removed else ""
