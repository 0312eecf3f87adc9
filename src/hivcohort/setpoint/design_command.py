"""`hivcohort design`: advice from stated values, or from a finished study's estimates."""

from collections.abc import Iterator
from math import log, sqrt
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, ValidationError
from rich.console import Console
from rich.progress import track

from hivcohort.errors import InputError, NotEstimable
from hivcohort.report.formats import count
from hivcohort.schema import Keys, explain
from hivcohort.setpoint import tables
from hivcohort.setpoint.design import LEAST_ICC, Advice, assumed
from hivcohort.setpoint.power import simulated_power
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.settings import Planning


class Stated(Keys):
    """Values that replace the paper's, or the finished study's."""

    icc: float | None = Field(None, ge=LEAST_ICC, lt=1)
    sd: float | None = Field(None, ge=0.001, le=10)
    change_point: float | None = Field(None, ge=1, le=3650)
    cutoff: float = Field(120, ge=0)


def advise(results: Path | None, **given: Any) -> Iterator[str]:
    """`given` holds the keys of `Stated` and `Planning`, with None for their defaults."""
    given = {name: value for name, value in given.items() if value is not None}
    try:
        stated = Stated(**{name: given.pop(name) for name in Stated.model_fields if name in given})
        advice = Advice(_cohort(results, stated), Planning(**given))
        yield from _formulas(advice, results)
        if advice.aims.days:
            yield from _simulation(advice)
    except ValidationError as error:
        raise InputError(*explain(error)) from None
    except NotEstimable as cause:
        raise InputError(str(cause)) from None


def _cohort(results: Path | None, stated: Stated) -> Scenario:
    cohort = assumed(_estimates(results)) if results else Scenario()
    variance = cohort.sd_setpoint**2 + cohort.sd_residual**2
    sd, icc = stated.sd or sqrt(variance), stated.icc or cohort.sd_setpoint**2 / variance
    changes = {"sd_setpoint": sd * sqrt(icc), "sd_residual": sd * sqrt(1 - icc)}
    if stated.change_point:
        changes["log_change_point"] = log(stated.change_point)
    return cohort.model_copy(update=changes | {"cutoff": stated.cutoff})


def _estimates(results: Path) -> dict[tuple[str, str], float]:
    file = results / "estimates.csv" if results.is_dir() else results
    try:
        rows = pd.read_csv(file, index_col=["method", "term"], dtype={"estimate": float})
        return rows[(rows["analysis"] == "setpoint") & rows["primary"]]["estimate"].to_dict()
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{results} is not the results folder of a finished study.") from None


def _formulas(advice: Advice, results: Path | None) -> Iterator[str]:
    aims = advice.aims
    source = f"the study in {results}" if results else "a cohort like the paper's"
    yield f"Assuming an ICC of {advice.icc:.2f} and an SD of {advice.sd:.2f} log10 copies/mL."
    yield f"Whatever you did not state comes from {source}.\n"
    yield (
        f"Cheapest: {count(advice.cheapest, 'test')} for each person, "
        f"if a person costs as much as {aims.cost_ratio:g} tests."
    )
    tests = count(advice.precise, "test")
    yield f"For {100 * aims.precision:g}% of the greatest precision: {tests}."
    yield f"{advice.when}\n"
    yield (
        f"To detect a difference of {aims.difference:g} log10 between two arms, "
        f"with {100 * aims.power:g}% power at the two-sided 5% level:"
    )
    yield tables.design_options(advice).to_string(index=False)


def _simulation(advice: Advice) -> Iterator[str]:
    console = Console(stderr=True)
    quiet = not console.is_terminal
    fits = simulated_power(
        advice,
        lambda runs: track(runs, "Simulating", console=console, transient=True, disable=quiet),
    )
    days = ", ".join(f"{day:g}" for day in sorted(advice.aims.days))
    yield (
        f"\nWith {fits[0].n_people // 2:,} people in each arm, tested on days {days} "
        f"({advice.aims.runs:,} simulated studies):"
    )
    yield tables.simulated_power(fits).to_string(index=False)
