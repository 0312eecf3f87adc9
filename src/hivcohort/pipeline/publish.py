"""The last job: the report, and the record of how it was made."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from hivcohort import ANALYSES
from hivcohort.config import load_study
from hivcohort.files import write_text
from hivcohort.pipeline.provenance import provenance
from hivcohort.report.page import environment

# Under the output folder, each of these holds one folder for each section of the report.
SECTION_FOLDERS = (
    *("figures", "tables", "restricted/clean", "restricted/results"),
    *("restricted/work", "restricted/logs"),
)


def publish(study_file: Path, section_files: list[Path], folder: Path) -> None:
    study = load_study(study_file)
    sections = [json.loads(file.read_text(encoding="utf-8")) for file in section_files]
    record = provenance(study, study_file)
    write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", folder / "provenance.json")
    summary = "\n".join(line for section in sections for line in section["summary"])
    write_text(summary, folder / "restricted/work/summary.txt")
    page = environment().get_template("report/templates/report.html")
    write_text(page.render(study=study, sections=sections, record=record), folder / "report.html")


def tidy(folder: Path, sections: Collection[str], work_files: Collection[Path]) -> None:
    """Remove what the study no longer asks for, and what a killed job left half written."""
    for name in {*ANALYSES, "simulations"}.difference(sections):
        for parent in SECTION_FOLDERS:
            shutil.rmtree(folder / parent / name, ignore_errors=True)
    unwanted = set(folder.glob("restricted/work/*/*.pickle")).difference(work_files)
    for pattern in (".*.csv.*.partial", ".report.html.*.partial", "restricted/work/**/.*.partial"):
        unwanted.update(folder.glob(pattern))
    for file in unwanted:
        file.unlink(missing_ok=True)
