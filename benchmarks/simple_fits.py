"""The methods that have no suite of their own, against the fastest of their estimators in R.

R's packages cannot censor, so they get the limits as values.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from benchmarks.setpoint import SEED, cohorts
from benchmarks.timing import Race, seconds
from benchmarks.trajectories import GROUP, cohort
from hivcohort import interruption, setpoint, single_copy, trajectories
from hivcohort.fitting.results import Fit
from hivcohort.interruption import scenarios as trials
from hivcohort.interruption import simulate as interrupted
from hivcohort.single_copy import scenarios as counts
from hivcohort.single_copy import simulate as counted

STUDIES = 10
# A quicker fit in R sets no target.
NOTICED = 0.02


def race(task: str, studies: Sequence, fit: Callable[..., Fit], *peers: dict[str, str]) -> Race:
    """Each of the `peers` is the options of a fit in R."""
    in_r = {}
    for options in peers or [{}]:
        fits = [fit(study, engine="r", **options) for study in (studies[0], *studies)][1:]
        in_r[fits[0].key.estimator] = float(np.mean([each.seconds for each in fits]))
    peer = min(in_r, key=in_r.__getitem__)
    ours = seconds(lambda: [fit(study) for study in studies], 3) / len(studies)
    return Race(task, ours, peer, in_r[peer], 10 if in_r[peer] > NOTICED else None)


def races() -> Iterator[Race]:
    plain = {"censoring": "limit"}
    mixed = [plain | {"estimator": name} for name in ("lme", "lmer")]
    for name, limit in (("", None), (", censored", 3.9)):
        studies = cohorts(STUDIES, limit=limit)
        for method, peers in {"A": [plain], "B": mixed, "C": mixed}.items():
            fit = partial(setpoint.fit, method=method)
            yield race(f"Set point {method}, 120 people{name}", studies, fit, *peers)

    random = np.random.default_rng(SEED)
    studies = [counted.draw(counts.Scenario(), random) for _ in range(STUDIES)]
    for method in "ABC":
        fit = partial(single_copy.fit, method=method)
        yield race(f"Single copy {method}, 12 pairs", studies, fit)

    studies = [interrupted.draw(trials.Scenario(people=60), random) for _ in range(STUDIES)]
    for method in ("rebound", "control", "setpoint"):
        fit = partial(interruption.fit, method=method, group="arm")
        yield race(f"Interruption's {method}, 60 people", studies, fit)

    fit = partial(trajectories.fit_endpoint, group=GROUP, summary="mean")
    yield race("Endpoint, 1,376 people", [cohort(1636)["cd4"]] * 3, fit)
