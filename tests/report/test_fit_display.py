"""A fit in a notebook."""

import subprocess
import sys
from math import exp, inf

import matplotlib as mpl
import numpy as np
import pytest

from hivcohort import interruption, trajectories
from hivcohort.errors import InputError
from hivcohort.fitting.results import Fit, Key
from hivcohort.fitting.terms import Term
from hivcohort.interruption import scenarios, simulate
from hivcohort.report.fit_table import main_terms
from hivcohort.setpoint.scenarios import Scenario
from hivcohort.setpoint.simulate import draw
from hivcohort.trajectories import scenarios as cohorts
from hivcohort.trajectories import simulate as treated

KEY = Key("single_copy", "copies", "D", estimator="quadrature")
LOG_RATIO = Term.wald("log_ratio", -1, 0.25)
TERMS = (LOG_RATIO, LOG_RATIO.transformed(exp, "ratio"), Term.wald("age", 0.02, 0.02))
FIT = Fit(
    KEY, terms=(*TERMS, Term("sd", 0.5)), log_likelihood=-12.345, n_people=6, n_observations=12
).cautioning("Take care.")

PRINTED = """\
single_copy: copies, method D (quadrature in Python): converged
12 values from 6 people

Term    Estimate              95% CI        P
ratio      0.368      0.225 to 0.600   <0.001
age       0.0200   −0.0192 to 0.0592     0.32

Take care.
summary() has 2 more terms."""


def test_a_fit_prints_as_a_short_table_and_its_summary_has_everything():
    assert str(FIT) == repr(FIT) == PRINTED
    summary = FIT.summary()
    assert repr(summary) == summary
    rows = [line.split() for line in summary.splitlines()[4:8]]
    assert [row[0] for row in rows] == list(FIT.estimates["term"])
    assert rows[0][1:3] == ["−1.00", "0.250"]
    assert "Log-likelihood −12.35" in summary and "Take care." in summary


def test_a_fit_with_no_estimate_says_why():
    failed = Fit(KEY, status="not_estimable", terms=(Term("ratio", np.nan),)).noting("No copies.")
    assert str(failed).endswith("not estimable\n\nNo copies.")
    with pytest.raises(InputError, match="No copies"):
        failed.plot()


def test_a_forest_gives_each_unit_its_axis_and_leaves_the_callers_style_alone():
    with mpl.rc_context({"font.size": 17}):
        figure = FIT.plot()
        assert mpl.rcParams["font.size"] == 17
    ratio, age = figure.axes[::2]
    assert (ratio.get_xscale(), age.get_xscale()) == ("log", "linear")
    assert (ratio.lines[0].get_xdata()[0], age.lines[0].get_xdata()[0]) == (1, 0)
    assert list(ratio.lines[-2].get_xdata()) == [FIT["ratio"].conf_low, FIT["ratio"].conf_high]


def test_open_limits_and_dollar_signs_are_drawn():
    terms = (Term("ratio", 0, conf_low=0, conf_high=0.4, p_value=0.01, level=r"$\frac$"),)
    terms += (Term("log_ratio", -inf), Term("median", np.nan, conf_low=3, conf_high=inf))
    assert Fit(KEY, terms=terms).plot()._repr_png_().startswith(b"\x89PNG")


def test_curves_are_drawn_where_a_fit_has_them():
    random = np.random.default_rng(1)
    fit = trajectories.fit(draw(Scenario(people=20, difference=1), random), group="arm")
    assert len(str(fit).splitlines()) < 20 < len(fit.terms)
    drawn = np.concatenate([line.get_ydata() for line in fit.plot().axes[0].lines])
    assert list(drawn) == list(fit.details["curves"]["estimate"])

    fit = interruption.fit(simulate.draw(scenarios.Scenario(people=10), random))
    (line,), (curve,) = fit.plot().axes[0].lines, fit.details["kaplan_meier"].values()
    assert list(line.get_ydata()) == [1, *curve.survival]


def test_printing_a_fit_needs_no_matplotlib():
    script = (
        "import sys; from hivcohort.fitting.results import Fit, Key; "
        "print(Fit(Key('a', 'b', 'c')).summary()); assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("shape", ["spline", "linear"])
def test_a_long_fit_prints_what_was_asked_of_it(shape):
    data = treated.draw(cohorts.Scenario(people=150, markers=1), np.random.default_rng(1))["cd4"]
    data = data[data["regimen"] != data["regimen"].iloc[0]]
    fit = trajectories.fit(data, "regimen", shape=shape, primary_visit=183, threshold=5.8)
    shown = {term.kind: term.time for term in main_terms(fit)}
    assert shown["difference_in_change"] == 183
    assert {"overall", "whole_curve", "time_to_threshold"} <= set(shown)
