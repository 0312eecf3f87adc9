"""Run the benchmarks on one core: `python -m benchmarks [NAME ...]`."""

import os
import sys
from importlib import import_module

SUITES = (
    "setpoint",
    "single_copy",
    "trajectories",
    "trajectories_visits",
    "simple_fits",
    "small_studies",
    "nonlinear",
    "cleaning",
    "simulation",
    "startup",
)

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
print("| Task | hivcohort (s) | Peer | Peer (s) | Peer / hivcohort | Target |")
print("|---|--:|---|--:|--:|---|")
for suite in sys.argv[1:] or SUITES:
    for race in import_module(f"benchmarks.{suite}").races():
        ratio, target = race.theirs / race.ours, ""
        if race.target:
            target = f"{race.target:.3g}: {'met' if ratio >= race.target else 'MISSED'}"
        cells = (race.task, f"{race.ours:.3g}", race.peer, f"{race.theirs:.3g}", f"{ratio:.3g}")
        print("|", " | ".join([*cells, target]), "|", flush=True)
