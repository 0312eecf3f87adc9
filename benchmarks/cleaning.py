"""Cleaning a million laboratory rows, against pandas only reading them as text."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.timing import Race, seconds
from hivcohort.setpoint.inputs import Inputs
from hivcohort.setpoint.prepare import prepare

PEOPLE, ROWS = 100_000, 1_000_000
# Cleaning may take five times as long as reading.
TARGET = 1 / 5


def write_exports(folder: Path) -> None:
    """Simulated HICDEP tables in no order, with dates, bounds, words and repeated days."""
    random = np.random.default_rng(1)
    ids = np.array([f"P{number:06}" for number in range(PEOPLE)])
    infected = np.datetime64("2005-01-01") + random.integers(0, 4000, PEOPLE)
    treated = infected + random.integers(100, 1000, PEOPLE)
    patients = {
        "PATIENT": ids,
        "BIRTH_D": infected - random.integers(6000, 20_000, PEOPLE),
        "SEX": random.integers(1, 3, PEOPLE),
        "SEROCO_D": infected,
        "RECART_D": treated,
    }
    pd.DataFrame(patients).to_csv(folder / "tblBAS.csv", index=False)
    person = random.integers(0, PEOPLE, ROWS)
    copies = (10 ** random.normal(4.2, 0.9, ROWS)).round().astype(int)
    words = random.choice(["<50", "-1", "TND", "Invalid", "-999"], ROWS)
    results = {
        "PATIENT": ids[person],
        "RNA_D": infected[person] + random.integers(0, 400, ROWS),
        "RNA_V": np.where(random.random(ROWS) < 0.1, words, copies.astype(str)),
        "RNA_L": 50,
        "RNA_T": random.choice(["Abbott", "Roche"], ROWS),
    }
    pd.DataFrame(results).to_csv(folder / "tblLAB_RNA.csv", index=False)


def races() -> Iterator[Race]:
    pa.set_cpu_count(1)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_exports(folder)
        files = {"data": f"{name}/tblLAB_RNA.csv", "patients": f"{name}/tblBAS.csv"}
        inputs = Inputs.model_validate({"layout": "hicdep", "group": "sex", **files})
        yield Race(
            "Clean 1,000,000 viral loads of 100,000 people",
            seconds(partial(prepare, inputs), repeats=3),
            "pandas, reading the same files as text",
            seconds(lambda: [pd.read_csv(file, dtype=str) for file in files.values()], repeats=3),
            TARGET,
        )
