"""Run the workflow for `hivcohort run`, with progress in place of Snakemake's own output."""

import fcntl
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from hivcohort.config import load_study
from hivcohort.errors import InputError
from hivcohort.resources import shipped

STEPS = re.compile(r"(?P<completed>\d+) of (?P<total>\d+) steps")
JOB = re.compile(r"Job \d+: (?P<description>.*)")
# With these, the user wants to read what Snakemake says.
VERBOSE = {
    "-n",
    "--dry-run",
    "--dryrun",
    "--dag",
    "--rulegraph",
    "--summary",
    "--verbose",
    "--help",
}


def launch(
    study_file: Path, output: Path, cores: int | None, profile: str | None, options: Sequence[str]
) -> str | None:
    """Returns the summary of the results, unless `options` asked for Snakemake's own output."""
    _refuse_to_overwrite([study_file.resolve(), *load_study(study_file).files()], output)
    # Snakemake works in restricted/, so that its logs and metadata stay there too.
    restricted = output / "restricted"
    command = [
        *(
            sys.executable,
            "-P",
            "-m",
            "snakemake",
            "--snakefile",
            str(shipped("workflow/Snakefile")),
        ),
        *("--directory", str(restricted), "--config", f"study={study_file.resolve()}", "output=.."),
        *("--rerun-incomplete", "--nolock", "--scheduler", "greedy"),
        *(["--profile", _profile(profile)] if profile else []),
        *(["--cores", str(cores or "all")] if cores or not profile else []),
        *options,
    ]
    with _exclusive(restricted):
        if VERBOSE.intersection(options):
            if subprocess.run(command, check=False).returncode:
                raise InputError("Snakemake stopped. Its messages are above.")
            return None
        _run(command, restricted / "logs")
    summary = restricted / "work/summary.txt"
    return summary.read_text(encoding="utf-8") if summary.is_file() else None


def _refuse_to_overwrite(inputs: Iterable[Path], output: Path) -> None:
    tables = ("estimates", "fits", "crosscheck", "flow", "curves", "timings")
    ours = {*(f"{name}.csv" for name in tables), "figures", "tables", "restricted"}
    for path in inputs:
        if path.is_relative_to(output) and ours.intersection(path.relative_to(output).parts[:1]):
            raise InputError(f"The results would overwrite {path}. Choose another --output folder.")


def _profile(name: str) -> str:
    """A folder of the user's, one of ours, or a name for Snakemake to look up."""
    folders = (Path(name), shipped("workflow/profiles") / name)
    return next((str(folder.resolve()) for folder in folders if folder.is_dir()), name)


@contextmanager
def _exclusive(restricted: Path) -> Iterator[None]:
    """Unlike Snakemake's lock, this one goes with a killed run."""
    try:
        restricted.parent.mkdir(parents=True, exist_ok=True)
        restricted.mkdir(mode=0o770, exist_ok=True)
        (restricted / "logs").mkdir(exist_ok=True)
        lock = (restricted / ".lock").open("w")
    except OSError as error:
        raise InputError(f"Cannot write to {restricted.parent}: {error.strerror}.") from None
    with lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise InputError(f"Another run is writing to {restricted.parent}.") from None
        yield


def _run(command: list[str], logs: Path) -> None:
    for stale in logs.rglob("*.error"):
        stale.unlink()
    log = logs / "snakemake.log"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    with (
        log.open("w", encoding="utf-8", buffering=1) as record,
        subprocess.Popen(
            command,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as snakemake,
    ):
        _show_progress(snakemake.stdout or [], record)
    if snakemake.returncode:
        causes = {file.read_text(encoding="utf-8") for file in logs.rglob("*.error")}
        tail = log.read_text(encoding="utf-8").splitlines()[-8:]
        raise InputError(*sorted(causes) or [f"Snakemake stopped. The end of {log}:", *tail])


def _show_progress(lines: Iterable[str], record: TextIO) -> None:
    console = Console(stderr=True)
    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn())
    description = TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, description, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Planning", total=None)
        for line in lines:
            record.write(line)
            if steps := STEPS.match(line):
                bar.update(task, completed=int(steps["completed"]), total=int(steps["total"]))
            elif job := JOB.match(line):
                bar.update(task, description=job["description"])
