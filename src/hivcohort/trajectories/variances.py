"""The variance components of either model, as terms."""

from itertools import combinations

import numpy as np

from hivcohort.numerics import Floats
from hivcohort.numerics.mixed_model.result import VANISHED
from hivcohort.results import Term

EFFECTS = ("intercept", "slope", "quadratic")


def covariance_terms(covariance: Floats, names: list[str], *, correlated: bool) -> list[Term]:
    sds = np.sqrt(covariance.diagonal())
    terms = [Term(f"sd_{name}", float(sd), kind="sd") for name, sd in zip(names, sds, strict=True)]
    pairs = combinations(range(len(names)), 2) if correlated else ()
    return terms + [
        Term(f"cor_{names[a]}_{names[b]}", correlation(covariance, a, b), kind="correlation")
        for a, b in pairs
    ]


def correlation(covariance: Floats, a: int, b: int) -> float:
    scale = np.sqrt(covariance[a, a] * covariance[b, b])
    return float(np.clip(covariance[a, b] / scale, -1, 1)) if scale else np.nan


def is_singular(covariance: Floats, reach: Floats) -> bool:
    """`reach` (q,) is how many residual SDs a unit of each effect moves a typical value."""
    return bool((np.linalg.eigvalsh(covariance * np.outer(reach, reach)) < VANISHED**2).any())
