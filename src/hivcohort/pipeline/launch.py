"""Run the workflow for `hivcohort run`, with progress in place of Snakemake's own output."""

import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from hivcohort.errors import InputError
from hivcohort.pipeline.plan import Plan
from hivcohort.resources import shipped

# `python -m snakemake`, but a fifth faster for collecting no garbage among its imports.
SNAKEMAKE = (
    "import gc; gc.disable(); from snakemake.cli import main; gc.freeze(); gc.enable(); main()"
)
STEPS = re.compile(r"(?P<completed>\d+) of (?P<total>\d+) steps")
PLANNING = re.compile(r"fingerprint +(?P<jobs>\d+)$")
JOB = re.compile(r"Job \d+: (?P<description>.*)")
# With these, the user wants to read what Snakemake says.
VERBOSE = re.compile(r"-n\w*|-h|--(dry-?run|dag|\w+graph|(detailed-)?summary|list.*|verbose|help)")


def launch(
    study_file: Path, output: Path, cores: int | None, profile: str | None, options: Sequence[str]
) -> str | None:
    """Returns the summary of the results, unless `options` asked for Snakemake's own output."""
    Plan(study_file).check(output)
    # Snakemake works in restricted/, so that its logs and metadata stay there too.
    restricted = output / "restricted"
    config = restricted / ".workflow.json"
    command = [
        *(sys.executable, "-P", "-c", SNAKEMAKE),
        *("--snakefile", str(shipped("workflow/Snakefile")), "--configfile", str(config)),
        *("--directory", str(restricted), "--scheduler", "greedy"),
        *(["--profile", _profile(profile)] if profile else []),
        *(["--cores", str(cores or "all")] if cores or not profile else []),
        *("--rerun-incomplete", "--nolock", *options),
    ]
    with _exclusive(restricted) as lock:
        study = study_file.parent.resolve() / study_file.name
        config.write_text(json.dumps({"study": str(study), "output": ".."}))
        if any(VERBOSE.fullmatch(option) for option in options):
            with _started(command, lock, None) as snakemake:
                if snakemake.wait():
                    raise InputError("Snakemake stopped. Its messages are above.")
            return None
        _run(command, lock, restricted / "logs")
    summary = restricted / "work/summary.txt"
    return summary.read_text(encoding="utf-8") if summary.is_file() else None


def _profile(name: str) -> str:
    """A folder of the user's, one of ours, or a name for Snakemake to look up."""
    folders = (Path(name), shipped("workflow/profiles") / name)
    return next((str(f.resolve()) for f in folders if any(f.glob("config*.yaml"))), name)


@contextmanager
def _exclusive(restricted: Path) -> Iterator[TextIO]:
    """Unlike Snakemake's own lock, this one ends with a killed run."""
    try:
        restricted.parent.mkdir(parents=True, exist_ok=True)
        restricted.mkdir(mode=0o770, exist_ok=True)
        (restricted / "logs").mkdir(exist_ok=True)
        lock = (restricted / ".lock").open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another run that writes to {restricted.parent}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError as error:
        raise InputError(f"Cannot write to {restricted.parent}: {error.strerror}.") from None
    with lock:
        yield lock


@contextmanager
def _started(
    command: list[str], lock: TextIO, log: TextIO | None
) -> Iterator[subprocess.Popen[bytes]]:
    """Snakemake shares the lock and, if we are stopped, gets the time to cancel its jobs."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    # A shell's background jobs ignore SIGINT, and Snakemake would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    snakemake = subprocess.Popen(
        command, env=os.environ | {"PATH": path}, stdout=log, stderr=log, pass_fds=[lock.fileno()]
    )
    stops = []

    def stop(number: int, _: object) -> None:
        stops.append(number)
        if not (number == signal.SIGINT and os.isatty(0)):  # Ctrl-C has reached it already
            snakemake.send_signal(signal.SIGINT)

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield snakemake
    finally:
        snakemake.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if stops:
        raise InputError("Stopped. The same command carries on from the jobs that finished.")


def _run(command: list[str], lock: TextIO, logs: Path) -> None:
    for stale in logs.rglob("*.error"):
        stale.unlink()
    log = logs / "snakemake.log"
    with log.open("w") as record, _started(command, lock, record) as snakemake:
        if sys.stderr.isatty():
            _show_progress(_lines_as_written(log, snakemake))
    if snakemake.returncode:
        causes = {file.read_text(encoding="utf-8") for file in logs.rglob("*.error")}
        tail = log.read_text(encoding="utf-8", errors="replace").splitlines()[-8:]
        raise InputError(*sorted(causes) or [f"Snakemake stopped. The end of {log}:", *tail])


def _lines_as_written(log: Path, writer: subprocess.Popen[bytes]) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace") as lines:
        while writer.poll() is None:
            yield from lines
            time.sleep(0.05)


def _show_progress(lines: Iterable[str]) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn())
    description = TextColumn("{task.description}", markup=False)
    with Progress(*columns, description, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Planning", total=None)
        instant = 0  # jobs that take no time, and would fill half of the bar
        for line in lines:
            if planning := PLANNING.match(line):
                instant = int(planning["jobs"])
            elif steps := STEPS.match(line):
                completed, total = (max(int(count) - instant, 0) for count in steps.groups())
                bar.update(task, completed=completed, total=total)
            elif job := JOB.match(line):
                bar.update(task, description=job["description"])
