"""Gather batches of runs, one scenario at a time, into tidy tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hivcohort.config import Study
from hivcohort.files import write_csv
from hivcohort.simulation.batches import batches
from hivcohort.simulation.grid import Parameters, as_text, described, flat
from hivcohort.simulation.performance import performance, timings, with_estimators_pooled
from hivcohort.simulation.runs import scenario_of
from hivcohort.simulation.settings import Series


class Scored(NamedTuple):
    """One scenario of one simulation."""

    simulation: str
    number: int
    series: Series
    varied: Parameters
    parameters: Parameters
    performance: pd.DataFrame
    timings: pd.DataFrame

    @property
    def label(self) -> str:
        return described(self.varied)


def score(study: Study, work: Path, tables: Path) -> Iterator[Scored]:
    """Each run's estimates go straight to `tables`, as all of them may not fit in memory."""
    for name, simulation in (study.simulations or {}).items():
        for number, series in enumerate(simulation.series, 1):
            runs = pd.concat(
                pd.read_pickle(work / batch.file)
                for engine in study.engines_of(simulation)
                for batch in batches(simulation, series, engine)
            ).reset_index(drop=True)
            write_csv(runs.drop(columns="seconds"), tables / f"runs/{name}-{number}.csv")
            runs = with_estimators_pooled(runs)
            about = name, number, series, simulation.grid[number - 1], _shareable(series, work)
            yield Scored(*about, performance(runs, simulation.runs), timings(runs))


def _shareable(series: Series, work: Path) -> Parameters:
    """Of what came from the study, only single numbers: a list may hold a person's visits."""
    return {
        name: value
        for name, value in flat(scenario_of(series, work).model_dump()).items()
        if value not in (None, ())
        and (not series.like_study or name in series.parameters or isinstance(value, int | float))
    }


def stacked(parts: list[tuple[Scored, pd.DataFrame]]) -> pd.DataFrame:
    """One table, whose first columns say which scenario each row is from."""
    tables = {(s.simulation, s.series.analysis, s.number, s.label): table for s, table in parts}
    names = ["simulation", "analysis", "scenario", "varied"]
    return pd.concat(tables, names=names).reset_index(names).reset_index(drop=True)


def tidy_tables(scored: list[Scored]) -> dict[str, pd.DataFrame]:
    def parameters(scenario: Scored) -> pd.DataFrame:
        rows = [(name, as_text(value)) for name, value in scenario.parameters.items()]
        return pd.DataFrame(rows, columns=["parameter", "value"])

    return {
        "performance": stacked([(scenario, scenario.performance) for scenario in scored]),
        "scenarios": stacked([(scenario, parameters(scenario)) for scenario in scored]),
        "timings": stacked([(scenario, scenario.timings) for scenario in scored]),
    }
