"""What Snakemake adds to a simulation, and what a second core takes off it."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.commands import first_run_seconds
from benchmarks.timing import Race, seconds
from hivcohort.setpoint.replicate import METHODS, analyse
from hivcohort.setpoint.simulate import draw
from hivcohort.simulation.runs import generator, scenario_of
from hivcohort.simulation.settings import Simulation

READY = "setpoint_table_3"


def races(runs: int = 1000) -> Iterator[Race]:
    """Start-up is the time that the same study takes with two runs."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        start_up = first_run_seconds(_study(folder, 2), cores=1, repeats=2)
        one, two = (first_run_seconds(_study(folder, runs), cores, repeats=1) for cores in (1, 2))
        fits = _fits_alone(folder, runs)
    task = f"Table III in Python, 2 × {runs:,} runs, through Snakemake"
    less = f"less {start_up:.1f} s of start-up"
    yield Race(f"{task}, {less}", one - start_up, "its fits alone", fits, target=1 / 1.25)
    yield Race(f"{task}, on two cores", two, "one core", one, target=1.7)

    # Starting, scoring and drawing take one core, so a longer simulation gains more.
    with TemporaryDirectory() as name:
        study = _study(Path(name), 5 * runs)
        one, two = (first_run_seconds(study, cores, repeats=1) for cores in (1, 2))
    yield Race(f"The same with 2 × {5 * runs:,} runs, on two cores", two, "one core", one, 1.7)


def _study(folder: Path, runs: int) -> Path:
    keys = {"engines": ["python"], "simulations": {"table": {"ready": READY, "runs": runs}}}
    (folder / "study.yaml").write_text(yaml.safe_dump(keys))
    return folder / "study.yaml"


def _fits_alone(folder: Path, runs: int) -> float:
    """Of the same cohorts, drawn beforehand."""
    cohorts = [
        (draw(scenario, generator(series.seed, series.stream, run)), scenario)
        for series in Simulation(ready=READY).series
        for scenario in [scenario_of(series, folder)]
        for run in range(1, runs + 1)
    ]

    def fit_all() -> None:
        for data, scenario in cohorts:
            for method in METHODS:
                analyse(data, scenario, method, "python")

    return seconds(fit_all, repeats=1)
