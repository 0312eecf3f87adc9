"""The demo study and its simulated exports. Nothing heavy is imported once the data exist."""

import os
import shutil
from pathlib import Path

from hivcohort.errors import InputError
from hivcohort.resources import shipped


def start_study(folder: Path) -> Path:
    study = folder / "study.yaml"
    for path in (study, folder / "data"):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} already exists, and nothing was changed. Use a new folder.")
    ensure_data(study)
    shutil.copyfile(shipped("config/study.yaml"), study)
    return study


def ensure_data(study_file: Path) -> None:
    """Write data/ beside the study file, whole or not at all, unless it is there."""
    data = study_file.parent / "data"
    if data.exists():
        return
    from hivcohort.example.exports import write_exports

    partial = data.with_name(f".data.{os.getpid()}.partial")
    try:
        write_exports(partial)
        partial.rename(data)
    except OSError as error:
        if not data.is_dir():  # else another job has just written it
            raise InputError(f"Cannot write to {study_file.parent}: {error.strerror}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)
