"""The jobs that a study needs, and what each depends on. The Snakefile asks only this."""

from functools import cached_property
from importlib import import_module
from pathlib import Path

from hivcohort.config import load_study
from hivcohort.pipeline.fingerprints import checksum, code, fingerprint, r_packages, templates
from hivcohort.schema import Task


class Plan:
    def __init__(self, study_file: Path) -> None:
        self.study = load_study(study_file)

    @cached_property
    def analyses(self) -> list[str]:
        return list(self.study.analyses)

    def files(self, analysis: str) -> list[Path]:
        """Those that exist. Cleaning names the others, beside any further problems."""
        return [path for path in self.study.analyses[analysis].files() if path.is_file()]

    def task(self, analysis: str, name: str) -> Task:
        return next(task for task in self.study.analyses[analysis].tasks() if task.name == name)

    def fits(self, analysis: str) -> list[tuple[str, str]]:
        """The task and engine of each job."""
        tasks = self.study.analyses[analysis].tasks()
        return [
            (t.name, engine) for t in tasks for engine in t.engines if engine in self.study.engines
        ]

    def clean_fingerprint(self, analysis: str) -> str:
        keys = set(import_module(f"hivcohort.{analysis}.inputs").Inputs.model_fields)
        return fingerprint(
            self.study.analyses[analysis].model_dump_json(include=keys),
            [checksum(path) for path in self.files(analysis)],
            code(f"hivcohort.{analysis}.prepare", "hivcohort.pipeline.fitting"),
        )

    def fit_fingerprint(self, analysis: str, name: str, engine: str) -> str:
        return fingerprint(
            self.clean_fingerprint(analysis),
            self.study.analyses[analysis].model_dump_json(),
            code(self.task(analysis, name).module),
            r_packages() if engine == "r" else None,
        )

    def section_fingerprint(self, analysis: str) -> str:
        return fingerprint(
            [self.fit_fingerprint(analysis, *job) for job in self.fits(analysis)],
            code(f"hivcohort.{analysis}.section", "hivcohort.pipeline.sections"),
            templates(),
        )

    def report_fingerprint(self) -> str:
        return fingerprint(
            self.study.model_dump_json(),
            [self.section_fingerprint(analysis) for analysis in self.analyses],
            code("hivcohort.pipeline.tables", "hivcohort.pipeline.publish"),
        )
