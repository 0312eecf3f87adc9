"""The visits model on a simulated trial of 467 people, and how it scales.

mmrm needs an R of its own, and is timed only if MMRM_RSCRIPT names that R's Rscript:

    micromamba create -p mmrm-env -c conda-forge r-base=4.5 r-mmrm=0.3.18
    MMRM_RSCRIPT=mmrm-env/bin/Rscript python -m benchmarks trajectories_visits
"""

import os
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.timing import Race, seconds
from benchmarks.trajectories import censored, check, in_other_r
from hivcohort import trajectories
from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.trajectories.scenarios import Scenario
from hivcohort.trajectories.simulate import draw

SCHEDULES = (0, 61, 183, 365), (0, 61, 183, 365, 548)

fit = partial(trajectories.fit, group="backbone", covariates=["sex"], shape="visits")


def trial(people: int) -> pd.DataFrame:
    scenario = Scenario(people=people, markers=1, schedules=SCHEDULES)
    data = draw(scenario, np.random.default_rng(1994))["cd4"]
    return data[["id", "time", "value", "backbone", "sex"]]


def races(people: int = 467, large: int = 100_000) -> Iterator[Race]:
    """Our time includes every mean and contrast with its interval, and R's is the fit alone."""
    data, task = trial(people), f"Visits model, {people:,} people"
    ours, found, gls = seconds(partial(fit, data)), fit(data), fit(data, engine="r")
    check("gls", gls.log_likelihood, found.log_likelihood)
    yield Race(task, ours, "gls", gls.seconds, 20)
    if rscript := os.environ.get("MMRM_RSCRIPT"):
        mmrm, limited = _mmrm(rscript, data, found), seconds(partial(fit, censored(data)))
        yield Race(task, ours, "mmrm", mmrm, 5)
        yield Race(f"{task}, censored", limited, "mmrm, uncensored", mmrm, 5)
    else:
        print("mmrm was not timed, because MMRM_RSCRIPT is not set.", file=sys.stderr)
    ours, tenth = (seconds(partial(fit, trial(n)), 3) for n in (large, large // 10))
    yield Race(f"Visits model, {large:,} people", ours, "a tenth as many", tenth, 1 / 12)


def _mmrm(rscript: str, data: pd.DataFrame, ours: Fit) -> float:
    baseline = data[data["time"] == 0].set_index("id")["value"]
    later = data[data["time"] > 0].assign(baseline=data["id"].map(baseline)).dropna()
    elapsed, log_likelihood, estimate, error, df = in_other_r(rscript, "with_mmrm", later)
    check("mmrm", log_likelihood, ours.log_likelihood)
    first, theirs = ours.find("difference")[0], Term.wald("difference", estimate, error, df)
    if not np.allclose(first.numbers, theirs.numbers, atol=0.001 * error, rtol=0.001):
        print(f"mmrm found {theirs.numbers}, and we {first.numbers}.", file=sys.stderr)
    return elapsed
