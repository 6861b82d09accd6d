"""The scheme: the engines, two precisions, and its order in time."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import (
    NAMES,
    assert_engines_agree,
    brisk,
    episode,
    flow_of,
    make,
    make_vec,
    order,
    physics_of,
    random_actions,
    stirring,
    velocity,
)

from hydroenv.fem.quadratics import Distance
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import wall_rows
from hydroenv.stepping.engines import ENGINES, Attempt, EngineChoice
from hydroenv.stepping.engines.compiled import structs
from hydroenv.stepping.engines.compiled.calls import SOURCES
from hydroenv.stepping.program.regions import JOINING, regions_of

# Short, as the Firedrake engine is slow, but long enough for the guard to change the step.
# Measuring the power would fix the step of so short an action.
WITHOUT_POWER = {"Airfoil": {"power_weight": 0}}
INTERVALS = {"Cavity": 0.02, "Pinball": 0.06, "Airfoil": 0.02, "AirfoilGust": 0.02}


@pytest.mark.parametrize("name", NAMES)
def test_the_engines_agree_under_actions_that_change_the_step(name):
    keywords = {"action_interval": INTERVALS.get(name, 0.1)}
    if flow_of(name).actuators[0].boundary is None:  # A body force must be strong to act so soon.
        keywords["actuator_limit"] = 20
    if name in ("CylinderRotary", "Pinball", "RayleighBenard", "Airfoil"):
        keywords["mesh"] = "coarse-0.1"  # On its smaller cells, so short an action changes dt.
    keywords |= WITHOUT_POWER.get(name, {})
    envs = [make(name, engine=engine, **keywords) for engine in ("compiled", "firedrake")]
    sizes = np.array([0.1, 9, 9, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 1])[:, None]
    actions = sizes * random_actions(envs[0], len(sizes), seed=1)
    run = assert_engines_agree(*envs, actions, perturbation=stirring(name))
    assert len(set(run["substeps"])) > 1


@pytest.mark.parametrize("name", ["CylinderRotary", "BackwardStep"])
def test_the_engines_agree_on_backflow_and_on_every_reading(name):
    physics, results = physics_of(make(name)), []
    x, y = physics.mesh.nodes.T
    swirl = np.column_stack([np.sin(y + x), np.cos(x) * np.sin(y)])  # In and out at the outlet.
    start = physics.layout.fields(velocity=swirl, pressure=np.cos(x[: physics.mesh.num_vertices]))
    base_flow = 0.5 * swirl[:, ::-1]
    for engine in ENGINES:
        readout = Readout(wall_rows(physics), [Distance(-base_flow)])
        built = EngineChoice(engine).build(physics, readout, base_flow)
        inputs = np.multiply.outer([0, 0.1, 0.3], np.ones((1, len(physics.inputs))))
        result = built.attempt(Attempt([start], np.array([2]), np.array([0.002]), inputs))
        parts = [result.readings.ravel(), result.peak_rate, result.fields[0].values]
        results.append(np.concatenate(parts))
    for result in results[1:]:
        assert_allclose(results[0], result, rtol=1e-8, atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_single_precision_stays_near_double(name):
    envs = [make(name, precision=precision, **brisk(name)) for precision in ("double", "single")]
    double, single = (episode(env, random_actions(env, 20))["reward"] for env in envs)
    assert 0 < np.abs(double - single).max() < 1e-3


def test_a_batch_runs_on_the_firedrake_engine():
    actions = [[0.9, 0.1], [-0.5, 0.2]]
    ours, plain = (
        episode(make_vec(2, engine=engine, action_interval=0.05), actions)
        for engine in ("compiled", "firedrake")
    )
    assert_allclose(ours["reward"], plain["reward"], rtol=0, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"start": "steady", "perturbation": 0.2}])
def test_velocity_is_of_second_order_in_time(options):
    velocities = []
    for substeps in (32, 64, 128):
        env = make(max_dt=0.25 / substeps)
        assert set(episode(env, [0.3, -0.2, 0.1, 0], **options)["substeps"]) == {substeps}
        velocities.append(velocity(env))
    assert 1.8 < order(velocities) < 2.3


@pytest.mark.slow
def test_the_order_holds_across_changes_of_step():
    velocities = []
    for n in (24, 48, 96):
        usual, finer = make(max_dt=0.25 / n), make(max_dt=0.125 / n)
        usual.reset(seed=0)
        state, substeps = usual.unwrapped.get_state(), []
        for env, action in zip(
            [usual, finer, usual, usual, finer], [0.3, -0.2, 0.1, 0, 0], strict=True
        ):
            substeps.append(episode(env, [action], start=state)["substeps"][0] / n)
            state = env.unwrapped.get_state()
        assert substeps == [1, 2, 1.5, 1.25, 2]
        velocities.append(velocity(finer))
    assert 1.8 < order(velocities) < 2.3


@pytest.mark.parametrize(("real", "lanes", "cells"), [("f4", 16, 1), ("f4", 4, 4), ("f8", 1, 8)])
def test_the_kernels_build_for_any_processor(real, lanes, cells, tmp_path):
    build = structs.Build(np.dtype(real), lanes, cells, spans=True)
    flags = [f"-D{name}={value}" for name, value in build.macros.items()]
    flags += ["-Wall", "-Wextra", "-Werror", "-Wno-psabi", "-I.", "-c"]
    (tmp_path / "structs.h").write_text(structs.header(build))
    assert subprocess.run(["cc", *flags, *SOURCES.glob("*.c")], cwd=tmp_path).returncode == 0


def test_a_changed_member_of_a_structure_is_refused_on_both_sides(tmp_path):
    build = structs.Build(np.dtype(float), 4, 1)
    (tmp_path / "structs.h").write_text(structs.header(build).replace(" area;", " size;"))
    flags = [f"-D{name}={value}" for name, value in build.macros.items()]
    command = ["cc", *flags, "-I.", "-fsyntax-only", *SOURCES.glob("*.c")]
    assert "area" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    with pytest.raises(TypeError, match="A call has"):
        structs.array_of("call", build, kernel=1, argument=2)
    with pytest.raises(TypeError, match="cannot point at an array of int64"):
        structs.array_of("sequence", build, count=1, calls=np.arange(2), threads=1)


@pytest.mark.parametrize("num_envs", [1, 2, 4])
def test_each_share_of_a_vector_between_cells_and_lanes_gives_the_same(small, num_envs):
    """Beside a batch that fills the vector; in double precision, that may be this one."""
    few, full = (small(num_envs=n, spin_up=False, quantities="energy") for n in (num_envs, 8))
    actions = random_actions(full, 2)
    runs = episode(few, actions[:, :num_envs]), episode(full, actions)
    for key in ("reward", "energy", "cfl"):
        assert_allclose(runs[0][key], runs[1][key][:, :num_envs], rtol=1e-10)
    assert_allclose(
        few.gradient(actions[:, :num_envs])[1], full.gradient(actions)[1][:, :num_envs], rtol=1e-9
    )


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("name", ["CylinderRotary", "RayleighBenard", "ElasticCylinder"])
def test_lanes_with_different_time_steps_get_the_bits_that_they_would_get_alone(name, precision):
    """Six time steps need two mixed solves. The adjoint must give each lane its own bits too."""
    env = make(name)
    env.reset(seed=0)
    physics = physics_of(env)
    state = env.unwrapped.get_state()
    readout = Readout(wall_rows(physics))
    choice = EngineChoice(precision=precision, batch_size=16)
    engine = choice.build(physics, readout, state.base_flow[0].velocity)
    steps = np.array([5, 2, 8, 3, 4, 6, 2, 5])[: engine.width]
    inputs = np.full((steps.max() + 1, len(steps), physics.num_inputs), 0.1)
    to_fields = np.cos(np.arange(physics.layout.size))

    def forward_and_back(lanes):
        counts = steps[lanes]
        attempt = Attempt(
            fields=[state.fields[0]] * len(lanes),
            steps=counts,
            dts=0.04 / counts,
            inputs=inputs[: counts.max() + 1, lanes],
            is_taped=True,
        )
        result = engine.attempt(attempt)
        is_taken = np.arange(counts.max() + 1)[:, None, None] <= counts[:, None]
        to_readings = is_taken * np.ones_like(result.readings)
        return result, *result.tape.pull_back(counts, [to_fields] * len(lanes), to_readings)

    together, to_starts, to_inputs = forward_and_back(np.arange(len(steps)))
    for lane, count in enumerate(steps):
        alone, (to_start,), to_own_inputs = forward_and_back(np.array([lane]))
        assert np.isfinite(to_start).all() and to_own_inputs.any()
        assert_equal(together.fields[lane].values, alone.fields[0].values)
        assert_equal(together.readings[: count + 1, lane], alone.readings[:, 0])
        assert_equal(to_starts[lane], to_start)
        assert_equal(to_inputs[: count + 1, lane], to_own_inputs[:, 0])


def test_pauses_for_python_within_an_interval_change_no_bit(small, monkeypatch):
    unbroken = small(num_envs=3, spin_up=False)
    actions = random_actions(unbroken, 2)
    expected = episode(unbroken, actions), unbroken.gradient(actions)
    monkeypatch.setattr("hydroenv.stepping.engines.compiled.engine._VALUES_PER_CALL", 1)
    paused = small(num_envs=3, spin_up=False)
    assert_equal((episode(paused, actions), paused.gradient(actions)), expected)


@pytest.mark.slow
def test_threads_within_one_environment_change_no_bit():
    envs = [make(mesh="medium", num_threads=n, action_interval=0.05) for n in (1, 5)]
    assert_equal(*(episode(env, [0.5, -1, 0.2]) for env in envs))
    assert_equal(*map(velocity, envs))
    assert_equal(*(env.unwrapped.gradient([0.3]) for env in envs))


def test_the_regions_of_a_large_mesh_share_no_cell_and_leave_little_to_join_them():
    physics = physics_of(make(mesh="medium"))
    cells = np.argsort(physics.operators.node_order)[physics.mesh.cells]
    regions = regions_of(cells)
    last = regions[cells.max(axis=1)]
    assert (regions[cells] == last[:, None])[last != JOINING].all()
    assert len(set(regions)) > 8 and np.mean(last == JOINING) < 0.15
    own = np.where(regions[cells] == JOINING, np.nan, regions[cells])[last == JOINING]
    assert not (np.fmax.reduce(own, axis=1) > np.fmin.reduce(own, axis=1)).any()
