"""The frame around every job. Enter it before importing NumPy."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

from hivcohort.errors import InputError


@contextmanager
def job(log: str) -> Iterator[None]:
    """Send messages, which may quote a cell, to the log under restricted/.

    The cause of a failure is left beside the log, where `hivcohort run` looks for it.
    """
    # With one BLAS thread, sums are added in one order on any number of cores.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    cause = Path(log).with_suffix(".error")
    cause.unlink(missing_ok=True)
    with Path(log).open("w", encoding="utf-8") as stream:
        try:
            with redirect_stdout(stream), redirect_stderr(stream):
                yield
            return
        except InputError as error:
            message = str(error)
            print(message, file=stream)
        except Exception as error:
            message = f"This is a fault in hivcohort: {error!r}. See {Path(log).resolve()}"
            traceback.print_exc(file=stream)
    cause.write_text(message, encoding="utf-8")
    # A cluster keeps what a job prints, and not always under restricted/.
    sys.exit(1 if "SLURM_JOB_ID" in os.environ else message)
