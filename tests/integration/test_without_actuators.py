"""A flow that declares no actuator, no sensor and no action interval."""

from dataclasses import replace

import gymnasium as gym
import h5py
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import assert_engines_agree, episode, figure, flow_of, physics_of

import hydroenv
import hydroenv.sb3
import hydroenv.torch
from hydroenv.fem.physics import Physics
from hydroenv.geometry.rectangle import rectangle
from hydroenv.wrappers import Recorder

NO_ACTIONS = np.zeros((3, 0))
UNDECLARED = {"actuators": [], "observation": None, "shear": None, "probes": None}


@pytest.fixture
def bare(small_flow, register):
    return register(replace(small_flow, **UNDECLARED))


def test_it_runs_as_an_actuated_flow_does_without_control(small):
    actuated_env = small()
    actuated = episode(actuated_env, np.zeros((3, 1)), start="rest")
    env = small(UNDECLARED)
    assert env.action_space.shape == (0,) and env.unwrapped.observation_names == ["drag", "lift"]
    assert env.unwrapped.actuator_limit.shape == (0,)
    run = episode(env, [[], env.action_space.sample(), ()], start="rest")
    assert run["control"].shape == (3, 0)
    fields, actuated_fields = (each.unwrapped.get_state().fields[0] for each in (env, actuated_env))
    for name in ("velocity", "pressure"):
        assert_equal(fields[name], actuated_fields[name])
    # A force's sum has a further term of 0 for the actuator, which regroups its partial sums.
    assert_equal(run["obs"], actuated["obs"])
    for key in ("reward", "drag"):
        assert_allclose(run[key], actuated[key], rtol=1e-14)
    with pytest.raises(hydroenv.InputError, match=r"shape must be \(0,\)"):
        env.step([0.0])


@pytest.mark.parametrize("engine", ["torch", pytest.param("firedrake", marks=pytest.mark.slow)])
def test_the_engines_agree(bare, engine):
    assert_engines_agree(gym.make(bare), gym.make(bare, engine=engine), NO_ACTIONS, start="rest")


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_batch_steps_and_starts_anew(bare, engine):
    alone = episode(gym.make(bare), NO_ACTIONS, start="rest")
    envs = gym.make_vec(bare, 2, start="rest", engine=engine, max_episode_steps=3)
    assert envs.action_space.shape == (2, 0)
    run = episode(envs, np.zeros((4, 2, 0)))
    assert_allclose(run["reward"][:3, 1], alone["reward"], atol=1e-9)
    assert_equal(run["time"][3], 0)


def test_tensors_step_it(bare):
    env = gym.make(bare, start="rest", engine="torch")
    expected = episode(env, NO_ACTIONS)["reward"][0]
    env.reset(seed=0)
    _, reward = hydroenv.torch.DifferentiableFlow(env).step(torch.zeros(0))
    assert reward.item() == approx(expected)


def test_it_is_saved_recorded_and_drawn(bare, tmp_path):
    env = Recorder(gym.make(bare, start="rest", render_mode="rgb_array"), tmp_path / "run.h5")
    episode(env, NO_ACTIONS)
    assert env.render().std() > 0
    env.unwrapped.save(tmp_path / "state.h5")
    assert hydroenv.load_checkpoint(tmp_path / "state.h5").step([])[1] == env.step([])[1]
    env.close()
    with h5py.File(tmp_path / "run.h5") as file:
        assert file["steps/action"].shape == (5, 0)


def test_it_is_evaluated_and_run_by_the_command(bare, cli):
    result = hydroenv.evaluate(bare, "none", episodes=2, steps=4, plot="evaluation.png")
    assert "the flow has no actuators" in str(result)
    assert result.saving == (0, 0) and "drag" in str(result)
    printed = cli(f"run {bare} --time 0.4 --plot --output run")
    assert figure("mean drag", printed) == approx(result.uncontrolled["drag"][0], rel=0.02)
    assert "Sensors: forces." in cli("list").splitlines()[-1]


def test_its_linear_model_has_the_actuated_flows_modes(small_flow, register, cli):
    command = "stability tests/Own-v0 --shift 0.8j --count 2"
    register(small_flow)
    actuated = cli(command)
    id = register(replace(small_flow, **UNDECLARED))
    assert cli(command) == actuated
    E, _, B, C, D = gym.make(id).unwrapped.linearize()
    assert B.shape == (E.shape[0], 0) and C.shape == (2, E.shape[0]) and D.shape == (2, 0)


@pytest.mark.parametrize(
    "line",
    [
        "train",
        "run --policy pd --kp 1",
        "run --policy random",
        "run --policy open-loop",
        "evaluate --policy open-loop",
        "run --actuator-limit 1",
        "run --actuator-lag 1",
        "run --observation control",
        "run --quantities power",
    ],
)
def test_a_command_that_needs_an_actuator_says_so(bare, cli, line):
    command, _, flags = line.partition(" ")
    assert "needs an actuator" in cli(f"{command} {bare} {flags}", status=2)


def test_what_needs_an_actuator_says_so(bare, small_flow):
    env = gym.make(bare)
    env.reset(seed=0)
    for needs_actions in (env.unwrapped.gradient, env.unwrapped.reduced_functional):
        with pytest.raises(hydroenv.InputError, match="needs an actuator"):
            needs_actions(NO_ACTIONS)
    with pytest.raises(hydroenv.InputError, match="No action can change 'control'"):
        gym.make(bare, control_weight=1)
    with pytest.raises(hydroenv.InputError, match="no agents"):
        replace(small_flow, actuators=[], agents=hydroenv.Agents())


@pytest.mark.parametrize(
    ("id", "interval", "settling_time"),
    [("CylinderRotary", 0.25, 25), ("Airfoil", 0.1, 5), ("Cavity", 0.05, 25)],
)
def test_the_default_times_follow_the_reynolds_number_and_the_body(id, interval, settling_time):
    flow = replace(flow_of(id), action_interval=None, max_dt=None, settling_time=None)
    physics = Physics.of(flow, flow.meshes["coarse"])
    assert physics.max_dt == approx(interval / 10) and physics.settling_time == settling_time


@pytest.mark.parametrize("span", [None, hydroenv.Span(length=1, planes=4)], ids=["flat", "span"])
def test_a_channel_needs_only_its_boundaries(register, span):
    channel = hydroenv.Flow(
        meshes={"default": rectangle(np.linspace(0, 2, 7), np.linspace(0, 1, 5))},
        reynolds=10,
        inflow={"left": lambda x, y: (4 * y * (1 - y), 0)},
        walls=["bottom", "top"],
        outlets=["right"],
        span=span,
    )
    env = gym.make(register(channel), start="rest", spin_up=False, render_mode="rgb_array")
    run = episode(env, np.zeros((12, 0)))
    assert_allclose(run["obs"][:, 0], 0.25 * np.arange(1, 13))
    assert run["energy"][-1] < 1e-4 * run["energy"][0]
    assert physics_of(env).settling_time == 25 and env.render().std() > 0
