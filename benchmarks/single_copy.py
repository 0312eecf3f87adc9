"""Methods D and E on the paper's paired design, against one plain call of glmmTMB each.

Our times are of the public call, from a data frame to intervals, by quadrature. R's are of the
model and its summary alone, with R started and its packages loaded.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import Race, seconds
from hivcohort import r
from hivcohort.single_copy import fit
from hivcohort.single_copy.scenarios import PAPER, Scenario
from hivcohort.single_copy.simulate import draw

PEERS = Path(__file__).with_suffix(".R")
SEED = 4


def _glmmtmb(model: str, data: pd.DataFrame) -> float:
    columns = {name: data[name].to_numpy(float) for name in ("id", "copies", "input")}
    return r.call(
        PEERS, model, after=data["condition"].cat.codes.to_numpy(float), **columns
    ).seconds


def _studies(scenarios: list[Scenario], runs: int) -> list[pd.DataFrame]:
    random = np.random.default_rng(SEED)
    return [draw(scenario, random) for scenario in scenarios for _ in range(runs)]


def _one_call(method: str, model: str, data: pd.DataFrame, **options: Any) -> tuple[float, float]:
    ours = seconds(partial(fit, data, method, **options), 3)
    return ours, median(_glmmtmb(model, data) for _ in range(3))


def races(runs: int = 50) -> Iterator[Race]:
    typical = _studies([Scenario()], 25)
    for model in ("negative_binomial", "lognormal"):
        _glmmtmb(model, typical[0])

    times = [_one_call("D", "negative_binomial", data) for data in typical]
    ours, theirs = np.mean(times, axis=0)
    yield Race("Single-copy D, 12 pairs, one call", ours, "glmmTMB", theirs, 10)

    studies = _studies(list(PAPER.values()), runs)
    began = time.perf_counter()
    for data in studies:
        fit(data, "D")
    ours = time.perf_counter() - began
    theirs = sum(_glmmtmb("negative_binomial", data) for data in studies)
    yield Race(f"Single-copy D, {len(studies)} runs of Table 1", ours, "glmmTMB", theirs, 20)

    for interval, name in (("t", "Wald"), ("profile", "profile")):
        times = [_one_call("E", "lognormal", data, interval=interval) for data in typical]
        ours, theirs = np.mean(times, axis=0)
        yield Race(f"Single-copy E, 12 pairs, {name} interval", ours, "glmmTMB, Wald", theirs, 10)

    (large,) = _studies([Scenario(people=20 * runs)], 1)
    ours, theirs = _one_call("D", "negative_binomial", large)
    yield Race(f"Single-copy D, {20 * runs:,} pairs", ours, "glmmTMB", theirs)
