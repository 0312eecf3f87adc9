"""What the command line and the workflow cost, beside the least that they could."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.commands import call
from benchmarks.timing import Race, seconds
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw

CORES = 2
SETPOINT = """
engines: [python]
setpoint:
  data: {file: loads.csv, id: id, time: time, value: value, scale: log10}
"""
IMPORTS = "snakemake.cli, pandas, scipy.special, matplotlib.pyplot"


def races() -> Iterator[Race]:
    yield Race(
        "`hivcohort --help`",
        seconds(lambda: call("hivcohort", "--help"), repeats=11),
        "importing typer",
        seconds(lambda: call("python", "-c", "import typer"), repeats=11),
        target=1 / 2,
    )
    for each in (small_study, demo):
        with TemporaryDirectory() as folder:
            yield from each(Path(folder))


def small_study(folder: Path) -> Iterator[Race]:
    loads = draw(Scenario(design="sparse", people=229), np.random.default_rng(1))
    loads.to_csv(folder / "loads.csv", index=False)
    (folder / "study.yaml").write_text(SETPOINT)

    def run(output: Path) -> None:
        call("hivcohort", "run", folder / "study.yaml", "--cores", CORES, "--output", output)

    def outside_its_fits(output: Path) -> float:
        """Less only the shortest time that the fits could take on these cores."""
        whole = seconds(lambda: run(output), 1)
        jobs = pd.read_csv(output / "timings.csv").groupby("method")["seconds"].sum()
        return whole - max(jobs.max(), jobs.sum() / CORES)

    importing = partial(call, "python", "-c", f"import {IMPORTS}")
    run(folder / "warm")
    # In turn, so that a slow spell of the machine falls on both.
    pairs = [
        (outside_its_fits(folder / f"results{number}"), seconds(importing, 1))
        for number in range(7)
    ]
    first, least = map(median, zip(*pairs, strict=True))
    again = seconds(lambda: run(folder / "warm"))
    imports = f"importing {IMPORTS}", least
    task = f"A set-point study of 229 people in Python, on {CORES} cores, outside its fits"
    yield Race(task, first, *imports, target=1 / 2.5)
    yield Race("The same with nothing to do", again, *imports, target=1 / 1.5)


def demo(folder: Path) -> Iterator[Race]:
    """R's times are taken in R, so they leave out starting it."""
    call("hivcohort", "init", folder)
    whole = seconds(lambda: call("hivcohort", "run", folder / "study.yaml", "--cores", CORES), 1)
    timings = pd.read_csv(folder / "results/timings.csv").query("engine == 'r'")
    task = f"The demo in both engines, on {CORES} cores"
    yield Race(task, whole, "its R fits alone, in turn", timings["seconds"].sum(), target=1 / 1.5)
