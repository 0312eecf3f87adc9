"""What the command line and the workflow cost, beside the least that they could."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.commands import call, first_run_seconds
from benchmarks.timing import Race, seconds
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw

CORES = 2
SETPOINT = """
engines: [python]
setpoint:
  data: {file: loads.csv, id: id, time: time, value: value, scale: log10}
"""
ONE_JOB = """
rule one:
    output: touch("done")
    script: "imports.py"
"""


def races() -> Iterator[Race]:
    yield Race(
        "`hivcohort --help`",
        seconds(lambda: call("hivcohort", "--help"), repeats=11),
        "importing typer",
        seconds(lambda: call("python", "-c", "import typer"), repeats=11),
        target=1 / 2,
    )
    for race in (small_study, demo):
        with TemporaryDirectory() as folder:
            yield race(Path(folder))


def small_study(folder: Path) -> Race:
    loads = draw(Scenario(design="sparse", people=229), np.random.default_rng(1))
    loads.to_csv(folder / "loads.csv", index=False)
    (folder / "study.yaml").write_text(SETPOINT)
    (folder / "Snakefile").write_text(ONE_JOB)
    (folder / "imports.py").write_text("import pandas, matplotlib.pyplot")
    return Race(
        f"A set-point study of 229 people in Python, on {CORES} cores",
        first_run_seconds(folder / "study.yaml", CORES, repeats=3),
        "one Snakemake job that imports pandas and matplotlib",
        seconds(lambda: call("snakemake", "--cores", CORES, "--forceall", folder=folder), 3),
        target=1 / 4,
    )


def demo(folder: Path) -> Race:
    """R's times are taken in R, so they leave out starting it."""
    call("hivcohort", "init", folder)
    whole = seconds(lambda: call("hivcohort", "run", folder / "study.yaml", "--cores", CORES), 1)
    timings = pd.read_csv(folder / "results/timings.csv").query("engine == 'r'")
    task = f"The demo in both engines, on {CORES} cores"
    return Race(task, whole, "its R fits alone, in turn", timings["seconds"].sum(), target=1 / 1.5)
