import numpy as np
import pytest

from hivcohort import r
from hivcohort.report.plots import log_axis, smooth
from hivcohort.report.style import panels

TIMES = {
    "few": lambda random: random.uniform(0, 1, 9),
    "skewed": lambda random: random.exponential(50, 3000),
    "whole days": lambda random: random.integers(15, 365, 400).astype(float),
    "visits": lambda random: random.choice([0.0, 1, 2, 4, 8, 12, 24, 48, 96], 300),
    "mostly baseline": lambda random: np.maximum(random.normal(-5, 30, 200), 0),
    "a far visit": lambda random: np.append(random.uniform(0, 1, 60), 1e4),
}


@pytest.mark.parametrize("times", TIMES)
def test_the_smooth_is_rs_lowess(tmp_path, times):
    (source := tmp_path / "peer.R").write_text("peer <- function(x, y) lowess(x, y, 0.4, iter = 0)")
    random = np.random.default_rng(1)
    for _ in range(5):
        x = TIMES[times](random)
        y = np.log1p(x) + random.normal(size=len(x))
        theirs = r.call(source, "peer", x=x, y=y)
        distinct, first = np.unique(theirs["x"], return_index=True)
        np.testing.assert_allclose(smooth(x, y), [distinct, theirs["y"][first]], atol=1e-7)


def test_few_visits_give_their_means():
    times, means = smooth(np.array([4.0, 0, 4, 0]), np.array([1.0, 2, 3, 8]))
    assert (list(times), list(means)) == ([0, 4], [5, 2])


@pytest.mark.parametrize("limits", [(0.97, 1.04), (0.8, 1.5), (0.3, 1.45), (0.6, 3.1), (20, 1e6)])
def test_a_log_axis_of_any_range_has_ticks_to_read_it_by(limits):
    _, (axes,) = panels()
    log_axis(axes.yaxis)
    axes.set_ylim(limits)
    assert 2 <= sum(limits[0] <= tick <= limits[1] for tick in axes.get_yticks()) <= 9
