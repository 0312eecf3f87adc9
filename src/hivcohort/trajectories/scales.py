"""Between a marker's own scale and the one on which it is modelled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hivcohort.trajectories.inputs import Outcome


class Scale(NamedTuple):
    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]
    prefix: str  # of a label on the modelled scale
    mean: str  # what a back-transformed mean is
    gives_ratios: bool = False


SCALES = {
    "none": Scale(lambda x: x, lambda x: x, "", "mean"),
    "log": Scale(np.log, np.exp, "ln ", "geometric mean", True),
    "log10": Scale(np.log10, lambda x: np.power(10.0, x), "log10 ", "geometric mean", True),
    "sqrt": Scale(np.sqrt, lambda x: np.maximum(x, 0) ** 2, "√ ", "back-transformed mean"),
}


def modelled_threshold(outcome: Outcome) -> float | None:
    if outcome.threshold is None:
        return None
    return float(SCALES[outcome.transform].forward(outcome.threshold))
