"""`hivcohort doctor`: versions, and a fit with a known answer in each engine."""

from collections.abc import Iterator
from math import isclose, sqrt

import pandas as pd

from hivcohort import setpoint
from hivcohort.errors import InputError
from hivcohort.schema import Engine
from hivcohort.versions import software

# In balanced data REML is the analysis of variance: these people's means are 3, 4 and 5.
DATA = pd.DataFrame(
    {"id": [1, 1, 2, 2, 3, 3], "time": [150, 200] * 3, "value": [2.5, 3.5, 3.5, 4.5, 4.5, 5.5]}
)
MEAN, STANDARD_ERROR = 4.0, sqrt(1 / 3)


def examine() -> Iterator[str]:
    """Lines to print. Raises `InputError`, with the remedy, if an engine does not work."""
    ours = software(with_r=False)
    yield from (f"{name} {version}" for name, version in ours.items())
    yield _known_answer("python", "reml")
    yield from (f"{name} {v}" for name, v in software(with_r=True).items() if name not in ours)
    yield from (_known_answer("r", package) for package in ("lme", "lmer", "glmmTMB"))


def _known_answer(engine: Engine, estimator: str) -> str:
    fit = setpoint.fit(DATA, "B", engine, estimator=estimator)
    found, name = fit["setpoint"], f"{'R' if engine == 'r' else 'Python'} ({estimator})"
    pairs = (found.estimate, MEAN), (found.std_error, STANDARD_ERROR)
    if not all(isclose(*pair, rel_tol=1e-3) for pair in pairs):
        raise InputError(
            f"{name} gave {found.estimate:g} (SE {found.std_error:g}) where the answer is "
            f"{MEAN:g} (SE {STANDARD_ERROR:g}). Rebuild the environment.",
            *fit.messages,
        )
    return f"{name} gives the known answer."
