import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hivcohort.config import load_study
from hivcohort.errors import InputError
from hivcohort.simulation.batches import batches
from hivcohort.simulation.ready import LIKE_STUDY, READY
from hivcohort.simulation.settings import Simulation


@pytest.fixture
def load(tmp_path):
    def simulation(keys):
        (tmp_path / "study.yaml").write_text(f"simulations:\n  mine: {{{keys}}}")
        return load_study(tmp_path / "study.yaml").simulations["mine"]

    return simulation


def test_lists_make_a_grid_unless_the_parameter_is_itself_a_list(load):
    found = load("analysis: setpoint, scenario: {people: [10, 20], days: [14, 140], limit: [~, 3]}")
    assert found.grid == [{"people": n, "limit": limit} for n in (10, 20) for limit in (None, 3)]
    assert {series.parameters["days"] for series in found.series} == {(14, 140)}
    nested = load("analysis: setpoint, scenario: {days: [[140], [140, 168]]}")
    assert nested.grid == [{"days": (140,)}, {"days": (140, 168)}]


def test_a_parameter_inside_a_block_can_vary(load):
    found = load("analysis: trajectories, scenario: {cd4: {sd_residual: [0.1, 0.2]}}")
    assert [series.parameters for series in found.series] == [
        {"cd4.sd_residual": 0.1},
        {"cd4.sd_residual": 0.2},
    ]


def test_a_ready_simulation_is_overridden_key_by_key(load):
    found = load("ready: single_copy_table_2, runs: 7, scenario: {people: 30, sd_error: 0}")
    assert (found.analysis, found.runs) == ("single_copy", 7)
    assert [series.parameters for series in found.series] == [
        {"people": 30, "ratio": 1, "sd_change": 0},
        {"people": 30, "ratio": 1, "sd_change": 0, "input_spread": 0.5},
    ]


def test_a_stream_depends_on_the_parameters_alone(load):
    (plain,) = load("analysis: setpoint, scenario: {sd_log_change_point: 0.35}").series
    keys = "scenario: {sd_log_change_point: [0.1, 0.350], people: 120}, runs: 5, methods: [A]"
    other, same = load(f"ready: setpoint_table_3, {keys}").series
    assert plain.stream == same.stream != other.stream


@pytest.mark.parametrize("name", sorted(set(READY) - {LIKE_STUDY}))
def test_reading_a_ready_simulation_imports_no_numpy(tmp_path, name):
    (tmp_path / "study.yaml").write_text(f"simulations: {{mine: {{ready: {name}}}}}")
    script = (
        "import sys, pathlib; from hivcohort.pipeline.plan import Plan;"
        "assert Plan(pathlib.Path('study.yaml')).batches; assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


MANY = str(list(range(2, 102)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("runs: 10", "`simulations.mine.analysis` is missing"),
        ("analysis: set_point", "Did you mean 'setpoint'"),
        ("ready: setpoint_table3", "Did you mean 'setpoint_table_3'"),
        ("ready: [a]", "is not known"),
        ("ready: setpoint_sparse, analysis: single_copy", "belongs to setpoint"),
        ("ready: like_my_study, analysis: setpoint", "that the study lacks"),
        ("analysis: setpoint, run: 10", "Did you mean 'runs'"),
        ("analysis: setpoint, methods: [F]", "The choices are: A, B, C, D"),
        ("analysis: setpoint, scenario: 3", "block of keys"),
        ("analysis: setpoint, scenario: {peple: [3, 4]}", "Did you mean 'people'"),
        ("analysis: setpoint, scenario: {people: [30, many]}", "mine.scenario.people"),
        ("analysis: setpoint, scenario: {people: []}", "mine.scenario.people"),
        ("analysis: setpoint, scenario: {people: {a: 1}}", "mine.scenario.people"),
        ("analysis: setpoint, scenario: {sd_residual: -1}", "greater than 0"),
        ("analysis: trajectories, scenario: {cd4: {sd: 1}}", "scenario.cd4.sd"),
        ("analysis: trajectories, scenario: {cd4: [{male: 1}, {male: 2}]}", "block of keys"),
        ("analysis: setpoint, seed: -1", "seed"),
        ("analysis: setpoint, runs: 1000000000", "100000"),
        ("analysis: setpoint, runs: 100000, batch_size: 1", "batches in all"),
        ("analysis: setpoint, runs: 100000, scenario: {people: 1000000}", "people in all"),
        (f"analysis: setpoint, runs: 100000, scenario: {{people: {MANY}}}", "runs in all"),
        (
            f"analysis: setpoint, scenario: {{people: {MANY}, slope: {MANY}, limit: {MANY}}}",
            "1,000,000 scenarios",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named(load, keys, message):
    with pytest.raises(InputError) as caught:
        load(keys)
    assert message in str(caught.value)


@pytest.mark.parametrize("name", ["../up", "a/b", "=1+1", "<b>", ".hidden", "x" * 61])
def test_a_name_must_be_safe_in_a_file_name(tmp_path, name):
    (tmp_path / "study.yaml").write_text(f"simulations: {{'{name}': {{analysis: setpoint}}}}")
    with pytest.raises(InputError, match="letters, digits"):
        load_study(tmp_path / "study.yaml")


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 5000), st.none() | st.integers(1, 6000), st.sampled_from(["python", "r"]))
def test_batches_hold_every_run_once(runs, batch_size, engine):
    simulation = Simulation(analysis="setpoint", runs=runs, batch_size=batch_size)
    parts = batches(simulation, simulation.series[0], engine)
    assert [run for b in parts for run in range(b.first, b.last + 1)] == list(range(1, runs + 1))
    assert all(batch.first <= batch.last for batch in parts)
