"""Policies with memory, in Python, in the commands and as ONNX models."""

import dataclasses
import json
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.signal import lfilter
from support import DATA, python

import hydroenv
from hydroenv.config.config import Config
from hydroenv.control.memory import Memory
from hydroenv.control.observer import Observer
from hydroenv.policies.policy import Policy
from hydroenv.tasks.windows import Windows

STORED = DATA / "policy-format-4.npz"
STORED_OBSERVER = DATA / "policy-format-4-observer.npz"
WINDOWS = Windows(np.array([[-1, 0, 1], [1, 2, 3], [3, 4, -1]]), size=5)


def random_policy(sensors=3, actuators=2, windows=None, env_id="tests/Own-v0"):
    """A policy with a hidden layer, three filters and a sinusoid."""
    rng = np.random.default_rng(0)
    agents = len(windows.entries) if windows else 1
    memory = Memory(
        projection=rng.normal(size=(2, sensors)),
        rates=np.array([0.6, 0.3, 0.1]),
        signal=0.3 * rng.normal(size=(2, actuators)),
        frequency=0.13,
        agents=agents,
    )
    outputs = actuators // agents
    layers = [
        (0.3 * rng.normal(size=(4, memory.feature_count)), 0.1 * rng.normal(size=4)),
        (0.4 * rng.normal(size=(outputs, 4)), 0.1 * rng.normal(size=outputs)),
    ]
    mean = rng.normal(size=sensors)
    return Policy(env_id, Config(), mean, np.full(sensors, 0.7), 2.0, layers, windows, memory)


def random_observer():
    """A linear policy on an observer of four states."""
    rng = np.random.default_rng(0)
    memory = Observer(transition=0.3 * rng.normal(size=(4, 6)), gain=rng.normal(size=(4, 3)))
    layers = [(0.3 * rng.normal(size=(2, 4)), np.zeros(2))]
    mean = rng.normal(size=3)
    return Policy("tests/Own-v0", Config(), mean, np.ones(3), np.inf, layers, memory=memory)


POLICIES = {
    "with an observer": random_observer,
    "with memory": random_policy,
    "agents with memory": lambda: random_policy(actuators=3, windows=WINDOWS),
    "without memory": lambda: hydroenv.load_policy(DATA / "policy-format-1.npz"),
    "agents without memory": lambda: hydroenv.load_policy(DATA / "policy-format-2.npz"),
}


def observations_for(policy, steps=30, batch=3):
    shape = (steps, batch, policy.observation_size)
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def actions_of(policy, observations):
    policy.reset()
    return np.array([policy(observation) for observation in observations])


def test_a_policy_follows_the_manuals_formulas():
    policy = random_policy()
    memory = policy.memory
    observations = observations_for(policy)[:, 0]
    actions = actions_of(policy, observations)

    sensors = ((observations - policy.mean) / policy.scale).clip(-2, 2)
    last_actions = np.vstack([np.zeros(2), actions[:-1]])
    levels = [np.hstack([sensors @ memory.projection.T, last_actions])]
    for rate in memory.rates:
        levels.append(lfilter([rate], [1, rate - 1], levels[-1], axis=0))
    (inner, inner_biases), (outer, outer_biases) = policy.layers
    feedback = np.tanh(np.hstack(levels) @ inner.T + inner_biases) @ outer.T + outer_biases
    angles = 2 * np.pi * 0.13 * np.arange(30)
    open_loop = np.column_stack([np.cos(angles), np.sin(angles)]) @ memory.signal
    assert_allclose(actions, (feedback + open_loop).clip(-1, 1), atol=1e-12)


def test_an_observer_follows_the_manuals_formulas_and_remembers_the_clipped_action():
    policy = random_observer()
    ((feedback, _),) = policy.layers
    observations = observations_for(policy)[:, 0]
    state = np.zeros(6)
    actions = actions_of(policy, observations)
    for observation, action in zip(observations, actions, strict=True):
        sensors = observation - policy.mean
        estimate = policy.memory.transition @ state + policy.memory.gain @ sensors
        assert_allclose(action, (feedback @ estimate).clip(-1, 1), atol=1e-12)
        state = np.append(estimate, action)
    assert 0 < (np.abs(actions) == 1).mean() < 1


def test_a_stored_observer_acts_as_it_did_with_numpy_alone():
    code = """
sys.modules.update(torch=None, onnx=None, control=None)
import hydroenv
policy = hydroenv.load_policy(sys.argv[1])
print([policy([0.1, 0.2, 0.3])[0].item() for _ in range(3)])
"""
    expected = actions_of(random_observer(), [[0.1, 0.2, 0.3]] * 3)[:, 0]
    assert_allclose(json.loads(python(code, STORED_OBSERVER)), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"observer_transition": np.zeros((4, 5))}, "damaged"),
        ({"observer_gain": np.full((4, 3), np.nan)}, "no finite action"),
        ({"windows": WINDOWS.entries, "observation_size": 5}, "agents cannot share"),
    ],
)
def test_a_damaged_observer_is_refused(changes, cause, tmp_path):
    np.savez(tmp_path / "policy.npz", **dict(np.load(STORED_OBSERVER)) | changes)
    with pytest.raises(hydroenv.InputError, match=cause):
        hydroenv.load_policy(tmp_path)


def test_each_agent_remembers_its_own_window_and_its_own_action():
    shared = POLICIES["agents with memory"]()
    observations = observations_for(shared)
    actions = actions_of(shared, observations)
    for agent in range(3):
        signal = shared.memory.signal[:, [agent]]
        memory = dataclasses.replace(shared.memory, signal=signal, agents=1)
        alone = dataclasses.replace(shared, windows=None, memory=memory)
        assert_equal(actions_of(alone, WINDOWS(observations)[:, :, agent]), actions[..., [agent]])


@pytest.mark.parametrize("kind", POLICIES)
def test_each_episode_of_a_batch_gets_the_actions_that_it_gets_alone(kind):
    policy = POLICIES[kind]()
    observations = observations_for(policy, steps=8)
    expected = np.stack([actions_of(policy, observations[:, row]) for row in range(3)], axis=1)
    expected[5:, 1] = actions_of(policy, observations[5:, 1])  # A second episode.

    policy.reset()
    state = None
    for step, observation in enumerate(observations):
        episode_start = np.array([False, step == 5, False])
        predicted, state = policy.predict(observation, state, episode_start)
        policy.reset(episode_start)
        assert_equal(policy(observation), expected[step])
        assert_equal(predicted, expected[step])


def test_a_memory_is_not_shared_with_a_copy_or_with_the_caller():
    policy = random_policy()
    first, second = observations_for(policy, steps=2)
    expected = actions_of(policy, [first, second])[1]
    policy.reset()
    policy(first)[:] = 9
    assert not np.array_equal(policy.fresh()(second), expected)
    assert_equal(policy(second), expected)


def test_a_state_of_another_batch_is_refused():
    policy = random_policy()
    _, state = policy.predict(np.zeros((2, 3)))
    with pytest.raises(hydroenv.InputError, match="what predict returned"):
        policy.predict(np.zeros(3), state)
    with pytest.raises(hydroenv.InputError, match="episode_start must be booleans"):
        policy.predict(np.zeros((2, 3)), state, [True])
    policy(np.zeros((2, 3)))
    with pytest.raises(hydroenv.InputError, match=r"Call policy\.reset"):
        policy(np.zeros(3))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"memory_rates": [0.5, 3, 0.5]}, "not between 0 and 1"),
        ({"signal_frequency": np.nan}, "not between 0 and 1"),
        ({"memory_rates": np.full(65, 0.5)}, "past the limit"),
        ({"memory_rates": [0.5]}, "damaged"),
        ({"signal": np.full((2, 1), np.nan)}, "no finite action"),
    ],
)
def test_a_damaged_memory_is_refused(changes, cause, tmp_path):
    np.savez(tmp_path / "policy.npz", **dict(np.load(STORED)) | changes)
    with pytest.raises(hydroenv.InputError, match=cause):
        hydroenv.load_policy(tmp_path)


def test_a_stored_policy_of_format_4_acts_as_it_did_with_numpy_alone():
    code = """
sys.modules.update(torch=None, onnx=None)
import hydroenv
policy = hydroenv.load_policy(sys.argv[1])
print([policy([1.5, 0.1]).item() for _ in range(3)])
"""
    expected = [-0.4488779303, -0.3081916256, -0.1297515813]
    assert_allclose(json.loads(python(code, STORED)), expected, atol=1e-9)


def test_evaluate_and_run_start_each_episode_with_an_empty_memory(small_flow, register, cli):
    id = register(small_flow)
    policy = random_policy(sensors=2, actuators=1)
    path = Path("policy.npz")
    policy.save(path)
    policy(np.ones(2))  # A memory that is in use must not leak into an evaluation.
    keywords = {"start": "rest", "spin_up": False}

    results = [
        hydroenv.evaluate(id, given, episodes=2, steps=6, **keywords).per_episode["cost"]
        for given in (policy, path)
    ]
    env = gym.make(id, precision="single", **keywords)
    for episode in range(2):
        observation, _ = env.reset(seed=2**40 + episode, options={"perturbation": 0.01})
        policy.reset()
        costs = []
        for _ in range(6):
            observation, *_, info = env.step(policy(observation))
            costs.append(info["cost"])
        assert_allclose(np.array(results)[:, episode], np.mean(costs[3:]), rtol=1e-5)

    cli("run Own --time 0.6 --start rest --no-spin-up --record --policy", path)
    with h5py.File("runs/Own-1/recording.h5") as file:
        expected = actions_of(policy, file["steps/observation"][:-1])
        assert_allclose(file["steps/action"][1:], expected, atol=1e-7)


def onnx_actions(path, observations):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    _, *state_inputs = session.get_inputs()
    states = {}
    for port in state_inputs:
        dtype = np.float64 if port.type == "tensor(double)" else np.float32
        states[port.name] = np.zeros((observations.shape[1], port.shape[1]), dtype)
    actions = []
    for observation in observations:
        action, *next_states = session.run(None, {"observation": observation, **states})
        states = dict(zip(states, next_states, strict=True))
        actions.append(action)
    return np.array(actions)


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-7), ("single", 1e-4)])
def test_an_exported_policy_gives_the_same_actions_in_onnx_runtime(
    kind, precision, tolerance, tmp_path
):
    policy = POLICIES[kind]()
    policy.to_onnx(tmp_path / "policy.onnx", precision)
    observations = observations_for(policy, steps=100)
    expected = actions_of(policy, observations)
    assert_allclose(onnx_actions(tmp_path / "policy.onnx", observations), expected, atol=tolerance)
    assert (np.abs(expected) < 1).mean() > 0.2  # Clipping alone must not make them equal.


def test_the_command_exports_a_stored_or_a_shipped_policy_and_overwrites_nothing(cli):
    for source, path in [(STORED, "stored.onnx"), ("CylinderRotary", "shipped.onnx")]:
        assert cli("export", source, path) == f"model: {path}\n"
        policy = hydroenv.load_policy(source)
        observations = observations_for(policy)
        assert_allclose(
            onnx_actions(path, observations), actions_of(policy, observations), atol=1e-7
        )
        metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
        assert metadata == {"env_id": policy.env_id, "keywords": json.dumps(policy.keywords)}
    assert "not overwritten" in cli("export CylinderRotary stored.onnx", status=2)
    assert "Unknown precision" in cli("export CylinderRotary new.onnx --precision half", status=2)
    assert "no folder" in cli("export CylinderRotary nowhere/new.onnx", status=2)
