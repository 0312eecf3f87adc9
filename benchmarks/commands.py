"""Timing whole commands, as their users meet them."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import seconds


def call(program: str, *arguments: object, folder: Path | None = None) -> None:
    """A program of this environment."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def first_run_seconds(study: Path, cores: int, repeats: int) -> float:
    """Of `hivcohort run`, each time into an empty folder."""

    def run() -> None:
        with TemporaryDirectory() as output:
            call("hivcohort", "run", study, "--cores", cores, "--output", output)

    return seconds(run, repeats)
