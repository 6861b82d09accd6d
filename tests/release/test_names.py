"""The public names of release 0d99707, and the methods of its environments and batches."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.sparse.linalg import spsolve

import hydroenv

from . import own_flows
from .driving import fixed_actions, make, make_vec, play
from .own_flows import BLOCK, PLAIN

EXPORTS = {
    "": "Actuator Flow HydroenvError InputError InstallationError Noise PDController SolverError "
    "SolverWarning clear_cache prepare register",
    "wrappers": "ParaViewWriter Recorder SensorDelay SensorNoise VectorRecorder VectorSensorDelay "
    "VectorSensorNoise",
    "sb3": "make_vec_env",
    "torch": "DifferentiableFlow",
}


@pytest.fixture
def sim():
    sim = make(BLOCK).unwrapped
    sim.reset(seed=0)
    sim.step([0.5, -0.5])
    return sim


def python(code, **variables):
    words, variables = [sys.executable, "-c", f"import hydroenv\n{code}"], os.environ | variables
    return subprocess.check_output(words, text=True, env=variables)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_module_exports_its_released_names(name):
    module = getattr(hydroenv, name) if name else hydroenv
    assert set(EXPORTS[name].split()) <= set(module.__all__) & set(dir(module))


def test_the_errors_have_their_released_bases():
    with pytest.raises(hydroenv.InputError) as misspelt:
        make(BLOCK, reynold=5)
    assert isinstance(misspelt.value, ValueError) and isinstance(misspelt.value, TypeError)
    for error in (hydroenv.InputError, hydroenv.InstallationError, hydroenv.SolverError):
        assert issubclass(error, hydroenv.HydroenvError)
    assert issubclass(hydroenv.InstallationError, RuntimeError)
    assert issubclass(hydroenv.SolverError, RuntimeError)
    assert issubclass(hydroenv.SolverWarning, RuntimeWarning)


def test_a_missing_compiler_is_an_installation_error_and_wrappers_need_no_import():
    code = (
        "try: hydroenv.prepare('ChannelCylinderJets')\n"
        "except hydroenv.InstallationError: print(hydroenv.wrappers.Recorder.__name__)"
    )
    assert python(code, CC="no-such-compiler", HYDROENV_CACHE_DIR="cache").strip() == "Recorder"


@pytest.mark.slow
def test_prepare_fills_the_cache_and_clear_cache_empties_it(monkeypatch):
    def kept():
        return {path.name for path in Path("cache").rglob("*") if path.is_file()}

    monkeypatch.setenv("HYDROENV_CACHE_DIR", "cache")
    Path("cache").mkdir()
    Path("cache/mine.txt").touch()
    hydroenv.prepare(id="ChannelCylinderJets", num_envs=2, precision="single", mesh="coarse-0.1")
    filled = kept()
    play(make_vec("ChannelCylinderJets", 2, precision="single"), np.zeros((1, 2)))
    assert kept() == filled > {"mine.txt"}
    hydroenv.clear_cache()
    assert kept() == {"mine.txt"}

    monkeypatch.setenv("HYDROENV_CACHE_GB", "much")
    with pytest.raises(hydroenv.InputError):
        hydroenv.prepare("hydroenv/ChannelCylinderJets-v0")


def test_a_flow_and_its_parts_show_their_arguments():
    flow = own_flows.block()
    (jet, _), noise = flow.actuators, flow.noise
    assert (jet.boundary, jet.limit, jet.lag, jet.flux) == ("jet", 0.2, 0.15, 0.5)
    assert (jet.profile, noise.profile) == (own_flows.jet, own_flows.blob)
    assert (noise.deviation, noise.correlation_time) == (0.3, 0.4)
    assert list(flow.boundaries) == ["inlet", "floor", "jet", "block", "top", "outlet"]
    given = {
        "meshes": {"only": own_flows.MESH},
        "inflow": {"inlet": own_flows.stream},
        "walls": ["floor", "jet", "block"],
        "slip": ["top"],
        "outlets": ["outlet"],
        "bodies": ["block"],
        "shear": "floor",
        "probes": [(2.5, 0.4), (3.1, 1.2)],
        "observation": ["forces", "control"],
    }
    given |= {"reynolds": 5, "reynolds_length": 0.5, "lift_weight": 0.3, "control_weight": 2}
    given |= {"action_interval": 0.1, "episode_steps": 5, "max_dt": 0.05, "settling_time": 1}
    assert_equal({name: getattr(flow, name) for name in given}, given)


def test_a_state_a_checkpoint_and_a_pickle_go_on_alike(sim):
    state, twin = pickle.loads(pickle.dumps(sim.get_state())), pickle.loads(pickle.dumps(sim))
    sim.save(path="run.h5")
    expected = sim.step([1, 0])
    assert_equal(twin.step([1, 0]), expected)
    sim.set_state(state=state)
    assert_equal(sim.step([1, 0]), expected)
    for start in (state, "run.h5", Path("run.h5")):
        assert_equal(play(make(BLOCK, start=start), [[1, 0]])["drag"][1], expected[-1]["drag"])


def test_one_state_starts_a_batch_and_a_batchs_state_has_parts(sim):
    envs = make_vec(BLOCK, 2)
    envs.reset(seed=1)
    envs.set_state(sim.get_state())
    rewards = envs.step([[1, 0], [0, 1]])[1]
    assert rewards[0] == approx(sim.step([1, 0])[1])
    sim.set_state(envs.get_state()[1])
    assert_equal(sim.field("velocity"), envs.field("velocity")[1])


def test_fields_and_their_mesh(sim):
    points, cells, mass_matrix = sim.mesh.points, sim.mesh.cells, sim.mesh.mass_matrix
    assert_equal(tuple(sim.mesh)[:2], (points, cells))
    assert cells.shape == (248, 6) and mass_matrix.sum() == approx(8 - 0.25)
    assert_allclose(points[cells[:, 3:]], (points[cells[:, :3]] + points[cells[:, [1, 2, 0]]]) / 2)
    for name, components in [("velocity", (2,)), ("pressure", ()), ("vorticity", ())]:
        assert sim.field(name).shape == (len(points), *components)
        assert_allclose(sim.field(name=name, points=points[::9]), sim.field(name)[::9], atol=1e-9)
    assert sim.field("velocity", [(0, 1), (1.25, 1)], outside=-9)[:, 0] == approx([0.75, -9])
    with pytest.raises(hydroenv.InputError):
        sim.field("pressure", [(1.25, 1)])


def test_gradient_is_that_of_the_summed_reward(sim):
    actions, state = fixed_actions(sim, 3), sim.get_state()
    total, gradient = sim.gradient(actions=actions)
    nudge = 1e-5 * np.cos(actions)
    difference = sim.gradient(actions + nudge)[0] - sim.gradient(actions - nudge)[0]
    assert np.sum(gradient * nudge) == approx(difference / 2, rel=1e-5)
    assert sum(sim.step(action)[1] for action in actions) == approx(total)

    envs = make_vec(BLOCK, 2, start=state)
    envs.reset()
    totals, gradients = envs.gradient(np.stack([-actions, actions], axis=1))
    assert (totals[1], gradients[:, 1]) == (approx(total), approx(gradient))


@pytest.mark.slow
def test_reduced_functional_has_the_same_total_and_gradient(sim):
    actions = np.array([[0.3, -0.2]])
    functional, (total, gradient) = sim.reduced_functional(actions=actions), sim.gradient(actions)
    assert functional(actions) == approx(total) and len(functional.controls) == 2
    assert [float(part) for part in functional.derivative()] == approx(gradient.ravel(), rel=1e-5)


def test_a_differentiable_flow_has_them_too(sim):
    actions = fixed_actions(sim, 2)
    total, gradient = sim.gradient(actions)
    flow, leaves = (
        hydroenv.torch.DifferentiableFlow(env=sim),
        torch.tensor(actions).requires_grad_(),
    )
    steps = [flow.step(action=action) for action in leaves]
    (summed := sum(reward for _, reward in steps)).backward()
    assert (summed.item(), leaves.grad.numpy()) == (approx(total), approx(gradient))
    assert flow.observation.requires_grad and flow.observation.dtype == torch.float64
    flow.detach()
    assert not flow.observation.requires_grad and torch.equal(flow.observation, steps[-1][0])
    assert sim.reset(options={"start": flow.get_state()})[0] == approx(flow.observation.numpy())


def test_linearize_gives_the_response_to_a_small_steady_action():
    sensors = {"observation": ["control", "velocity"], "probes": [(3, 0.5)]}
    env = make(PLAIN, **sensors, start="steady", action_interval=5)
    E, A, B, C, D = env.unwrapped.linearize()
    first, _ = env.reset(seed=0)
    last = [env.step(0.01)[0] for _ in range(2)][-1]
    gain = D.toarray().ravel() - C @ spsolve(A.tocsc(), B.toarray())
    assert gain == approx((last - first) / 0.01, abs=0.01 * abs(gain[1:]).max())
    assert E.shape == A.shape and (E[[-1]] @ np.ones(E.shape[1])) / A[-1, -1] == approx(-0.1)


def test_a_pd_controller_follows_its_formula():
    env = make(BLOCK)
    pd = hydroenv.PDController(
        env=env, kp=[1, 2], kd=0.1, sensor="lift", setpoint=0.5, filter_time=0.2, limit=0.9
    )
    assert pd(observation=[9, 0.4, 9, 9]) == approx([0.1, 0.2])
    kick = 0.1 * (1 - np.exp(-0.5)) * 0.4 / 0.1
    assert pd([9, 0, 9, 9]) == approx([0.5 + kick, 0.9])
    pd.reset()
    assert pd([9, 0.4, 9, 9]) == approx([0.1, 0.2])
    assert hydroenv.PDController(env, 2)([9, 9, 9, 0.7]) == approx([-1, -1])


def test_a_pd_controller_serves_a_batch_and_stable_baselines3():
    pd = hydroenv.PDController(make_vec(PLAIN, 2), 0, [0.1, 0.2])
    pd([[0], [0]])
    pd.reset(mask=[True, False])
    action, state = pd.predict([[-1], [-0.1]], state=None, episode_start=None, deterministic=True)
    assert state is None and action.ravel() == approx([0, 0.2 * (1 - np.exp(-1))])
    assert not pd.predict([[5], [5]], episode_start=[True, True])[0].any()
