"""The ids of release 0d99707, their keywords, and what `reset` and `step` take and give."""

import warnings
from importlib.resources import files

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_equal
from pytest import approx

import hydroenv

from .driving import fixed_actions, make, make_vec, play
from .own_flows import BLOCK, MESH, PLAIN

FORCES = ["drag", "lift"]
THREE_BODIES = [f"{force}_{body}" for force in FORCES for body in range(3)]
PRESSURES = [f"p_{probe}" for probe in range(151)]


@pytest.mark.parametrize(
    ("name", "sensors", "actuators", "limit", "lag", "interval", "episode"),
    [
        ("CylinderRotary", FORCES, 1, np.pi / 2, 0.0556, 0.25, 160),
        ("CylinderJets", FORCES, 1, 0.1, 0.0556, 0.25, 160),
        ("ChannelCylinderJets", PRESSURES, 1, 0.1, 0.047, 0.25, 80),
        ("Cavity", ["shear"], 1, 0.1, 0.075, 0.04, 250),
        ("Pinball", THREE_BODIES, 3, 10, 0.05, 0.5, 160),
        ("BackwardStep", ["shear"], 1, 0.1, 0.005, 0.5, 200),
        (BLOCK, [*FORCES, "control_0", "control_1"], 2, [0.2, 0.1], [0.15, 0.3], 0.1, 5),
        (PLAIN, ["control"], 1, 1, 0.1, 0.1, 200),
    ],
)
def test_an_ids_defaults(name, sensors, actuators, limit, lag, interval, episode):
    env = make(name)
    sim, observed = env.unwrapped, env.observation_space
    assert (sim.observation_names, sim.action_interval) == (sensors, interval)
    assert_equal([sim.actuator_limit, sim.actuator_lag], [limit, lag])
    assert env.action_space == gym.spaces.Box(-1, 1, (actuators,), np.float32)
    assert (observed.shape, observed.dtype) == ((len(sensors),), np.float32)
    assert env.spec.max_episode_steps == episode


def run(name=BLOCK, **keywords):
    env = make(name, **{"start": "steady"} | keywords)
    return play(env, fixed_actions(env, 2))


def test_a_keyword_that_is_none_takes_its_default():
    names = "reynolds mesh engine precision action_interval max_dt max_substeps observation probes"
    names += " perturbation lift_weight control_weight num_threads comm render_mode jet_limit"
    assert_equal(run(**dict.fromkeys(names.split())), run())


def test_a_lower_reynolds_number_raises_the_drag():
    assert (run(reynolds=2.5)["drag"] > 1.5 * run()["drag"]).all()


def test_meshes_by_name_and_by_path():
    packaged = files("hydroenv") / "flows/meshes/cylinder-coarse.msh"
    for mesh, cells in [("coarse", 4194), (packaged, 4194), ("medium", 17_296)]:
        assert len(make("CylinderRotary", mesh=mesh).unwrapped.mesh.cells) == cells
    assert_equal(run(mesh=str(MESH)), run(mesh="only"))
    # A rough mesh is reported once there is a flow to measure, as the changelog says.
    with pytest.warns(Warning):
        make("CylinderRotary", reynolds=500, mesh="coarse-re100").reset(seed=0)
    with warnings.catch_warnings(action="error"):
        make("CylinderRotary", reynolds=2000, mesh="fine")


@pytest.mark.slow
def test_the_firedrake_engine_on_a_communicator_agrees_with_the_compiled_one():
    from mpi4py import MPI

    forms, kernels = run(engine="firedrake", comm=MPI.COMM_WORLD), run(engine="compiled")
    assert_allclose(forms["cost"], kernels["cost"], rtol=1e-8)


def test_single_precision_is_near_double():
    single, double = (run(precision=precision)["drag"] for precision in ("single", "double"))
    assert 1e-10 < abs(single / double - 1).max() < 1e-3


def test_action_interval_and_max_dt():
    assert run(action_interval=0.3)["time"] == approx([0, 0.3, 0.6])
    assert run(max_dt=0.0025)["substeps"].tolist() == [0, 40, 40]


def test_observation_and_probes():
    sensors = ["velocity", "pressure", "vorticity", "shear", "control"]
    env = make(BLOCK, observation=sensors, probes=np.array([[0, 1.0]]), start="steady")
    names = ["u_0", "v_0", "p_0", "vorticity_0", "shear", "control_0", "control_1"]
    assert env.unwrapped.observation_names == names
    assert env.reset(seed=0)[0][:2] == approx([0.75, 0])  # The inflow.


def test_start_and_perturbation_as_keywords_and_as_options():
    actions = fixed_actions(env := make(BLOCK), 2)
    disturbed = play(env, actions, start="rest", perturbation=0.2)
    assert_equal(run(start="rest", perturbation=0.2), disturbed)
    assert disturbed["lift"][0] != approx(run(start="rest")["lift"][0], rel=0.01)
    assert_equal(play(env, actions), run(start="developed"))


def test_the_weights_of_the_cost():
    bare = run(lift_weight=0, control_weight=0)
    assert bare["cost"][1:] == approx(bare["mean drag"][1:])
    lift = run(lift_weight=2, control_weight=0)["cost"] - bare["cost"]
    assert lift[1:] == approx(2 * abs(bare["mean lift"][1:]))
    env = make(BLOCK, lift_weight=0, control_weight=3, action_interval=5)
    held = play(env, [[1, -1]] * 2)
    assert held["cost"][2] - held["mean drag"][2] == approx(3 * (0.2**2 + 0.1**2))


def test_a_flows_own_keyword_and_its_registration_by_name():
    hydroenv.register("release/Named-v0", f"{__package__}.own_flows:block")
    assert_equal(run("release/Named-v0", jet_limit=0.4)["control"], run()["control"] * [2, 1])


def test_a_frame_is_of_about_240_000_pixels_and_follows_the_flow():
    env = make(BLOCK, render_mode="rgb_array", start="rest")
    env.reset(seed=0)
    first, _, second = env.render(), env.step([1, 1]), env.render()
    assert (first.dtype, first.shape[2], first[..., 0].size) == (np.uint8, 3, approx(240e3, 0.15))
    assert (first != second).any() and env.metadata["render_fps"] == 25
    envs = make_vec(BLOCK, 2, render_mode="rgb_array", start="rest")
    envs.reset(seed=0)
    assert_equal(envs.render(), [first, first])


def test_a_step_takes_any_action_in_reach_and_gives_the_released_types():
    env = make(PLAIN, max_episode_steps=2)
    _, at_reset = env.reset(seed=0)
    for bad in ([np.nan], [0, 0]):
        with pytest.raises(ValueError):
            env.step(bad)
    observation, reward, terminated, truncated, info = env.step(7)
    assert info["control"] == approx([1 - np.exp(-1)], rel=1e-12) and info["time"] == 0.1
    assert observation.dtype == np.float32 and observation in env.observation_space
    assert (type(reward), terminated, truncated) == (float, False, False)
    types = {"time": float, "cfl": float, "substeps": int, "solver_failed": bool, "energy": float}
    for own in (at_reset, info):
        assert {key: type(own[key]) for key in types} == types
    assert reward == approx(env.unwrapped.baseline["cost"] - info["mean"]["energy"])
    assert env.step(np.zeros(1, np.float16))[2:4] == (False, True)


def test_a_step_past_max_substeps_fails_with_a_warning_and_the_penalty():
    env = make(BLOCK, max_substeps=2, perturbation=10)
    before, _ = env.reset(seed=0)
    with pytest.warns(hydroenv.SolverWarning):
        observation, reward, terminated, truncated, info = env.step([1, 1])
    assert (terminated, truncated, info["solver_failed"]) == (False, True, True)
    assert (info["time"], info["substeps"], observation.tolist()) == (0, 0, before.tolist())
    assert reward == approx(-100 * (env.unwrapped.baseline["cost"] + 0.3 + 2 * (0.2**2 + 0.1**2)))
    with pytest.raises(hydroenv.SolverError):
        env.unwrapped.gradient([[1, 1]])


def test_a_batch_with_threads_and_each_kind_of_seed_is_its_environments():
    envs, env = make_vec(BLOCK, 20, num_threads=2), make(BLOCK)
    actions = fixed_actions(envs, 2)
    batch = play(envs, actions, seed=5)
    assert_allclose(batch["cost"][:, 3], play(env, actions[:, 3], seed=8)["cost"], rtol=1e-9)
    assert_equal(play(make_vec(BLOCK, 20), actions, seed=list(range(5, 25))), batch)
    assert (envs.single_action_space, envs.num_envs) == (env.action_space, 20)
    assert envs.single_observation_space == env.observation_space


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_batch_ends_its_episodes_in_each_autoreset_mode(mode):
    envs, rest = make_vec(BLOCK, 2, autoreset_mode=mode, max_episode_steps=2), np.zeros((2, 2))
    assert envs.metadata["autoreset_mode"] == mode
    envs.reset(seed=0)
    envs.step(rest)
    _, info = envs.reset(options={"reset_mask": np.array([False, True])})
    assert (info["time"].tolist(), info["_time"].tolist()) == ([0.1, 0], [False, True])
    *_, truncated, info = envs.step(rest)
    assert truncated.tolist() == [True, False]
    if mode == AutoresetMode.SAME_STEP:
        assert (info["time"][0], info["final_info"]["time"][0]) == (0, 0.2)
        assert info["final_obs"][0][0] == approx(info["final_info"]["drag"][0])
    elif mode == AutoresetMode.NEXT_STEP:
        assert envs.step(rest)[-1]["time"].tolist() == [0, 0.2]
    else:
        with pytest.raises(ResetNeeded):
            envs.step(rest)
