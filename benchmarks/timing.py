"""What every benchmark shares."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


class Race(NamedTuple):
    """`target` is the least ratio of the peer's seconds to ours that the project accepts."""

    task: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of `work`, after a first run that warms the caches."""
    if repeats > 1:
        work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)
