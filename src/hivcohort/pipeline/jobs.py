"""The frame around every job. Enter it before importing NumPy."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from hivcohort.errors import InputError


@contextmanager
def job(snakemake: Any) -> Iterator[Path]:
    """Give the study file, and send messages, which may quote a cell, to the restricted log.

    The cause of a failure is left beside the log, where `hivcohort run` looks for it.
    """
    # With one BLAS thread, sums are added in one order on any number of cores.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    # A short job is mostly imports, and collecting among their objects is a fifth of that time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    _forget_other_fingerprints(Path(snakemake.input.fingerprint))
    log = Path(snakemake.log[0])
    cause = log.with_suffix(".error")
    cause.unlink(missing_ok=True)
    with log.open("w", encoding="utf-8", buffering=1) as stream:
        try:
            with redirect_stdout(stream), redirect_stderr(stream):
                yield _study_as_planned(snakemake.config)
            _study_as_planned(snakemake.config)
            return
        except InputError as error:
            message = str(error)
            print(message, file=stream)
        except MemoryError:
            message = f"The job `{snakemake.rule}` ran out of memory."
        except Exception as error:
            message = f"This is a fault in hivcohort: {error!r}. See {log.resolve()}"
            traceback.print_exc(file=stream)
        except KeyboardInterrupt:
            sys.exit(130)
    cause.write_text(message, encoding="utf-8")
    # A cluster keeps what a job prints, and not always under restricted/.
    sys.exit(1 if "SLURM_JOB_ID" in os.environ else message)


def _forget_other_fingerprints(current: Path) -> None:
    """So that going back to earlier settings makes a new file, and with it a new run."""
    for other in current.parent.iterdir():
        if other != current:
            other.unlink(missing_ok=True)


def stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_file() else None


def _study_as_planned(config: dict[str, Any]) -> Path:
    """Else a result would be filed under the fingerprint of other settings or data."""
    study_file, stamps = config["planned"]
    for file, planned in stamps.items():
        if stamp(Path(file)) != planned:
            raise InputError(f"{file} changed during the run. Run it again to carry on.")
    return Path(study_file)
