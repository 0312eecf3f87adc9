"""The cleaning and fitting jobs."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd

from hivcohort.files import write_csv, write_pickle
from hivcohort.pipeline.plan import Plan


def clean(study_file: Path, analysis: str, cohort_file: Path, folder: Path) -> None:
    inputs = Plan(study_file).study.analyses[analysis]
    cohort = import_module(f"hivcohort.{analysis}.prepare").prepare(inputs)
    for name, table in (cohort.tables | cohort.restricted).items():
        write_csv(table, folder / f"{name}.csv")
    write_pickle(replace(cohort, restricted={}), cohort_file)


def fit(
    study_file: Path, analysis: str, name: str, engine: str, cohort_file: Path, fits_file: Path
) -> None:
    plan = Plan(study_file)
    task, settings = plan.task(analysis, name), plan.study.analyses[analysis]
    run = import_module(task.module).run
    write_pickle(
        run(pd.read_pickle(cohort_file), settings, engine, **dict(task.arguments)), fits_file
    )
