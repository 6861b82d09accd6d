"""Disturbances, body forces, jets along the normal, and the actuators' keywords."""

import dataclasses
import json
import pickle

import gymnasium as gym
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.sparse.linalg import splu
from support import assert_near, differences, episode, make, play, total_of

import hydroenv
from hydroenv import Actuator, Disturbance

ACTIONS = np.array([[0.5, -0.2], [-0.8, 0.9], [0.3, 0.1]])


def blob(x, y):
    return 0.5 * np.exp(-4 * ((x - 1.2) ** 2 + y**2)), np.exp(-4 * ((x - 1.2) ** 2 + y**2))


def upwards(x, y):
    return 0, np.cos(np.pi * y / 4)


def gust(signal):
    return Disturbance(boundary="inlet", profile=upwards, signal=signal)


SHORT = {"episode_steps": 10}  # The baseline of a disturbed flow takes many whole episodes.
# Lambdas, so that a plain pickle would fail.
EVERY_KIND = SHORT | {
    "actuators": [
        Actuator(boundary=None, profile=blob, limit=2.0),
        Actuator(boundary="cylinder", profile=lambda x, y: y * (abs(y) > 0.4), limit=0.5, lag=0.1),
    ],
    "disturbances": [
        gust(lambda time, rng: rng.normal() * np.sin(3 * time)),
        Disturbance(boundary=None, profile=blob, signal=lambda time, rng: rng.normal() * time),
    ],
    "cost": {"drag": 1, "lift": 0.3, "signed_power": 1},
}


@pytest.mark.slow
def test_the_engines_and_differences_agree_on_every_kind_of_input(small):
    ours, plain = (
        small(EVERY_KIND, engine=engine).unwrapped for engine in ("compiled", "firedrake")
    )
    assert_allclose(*(episode(sim, ACTIONS)["reward"] for sim in (ours, plain)), atol=1e-9)
    gradient = ours.gradient(ACTIONS)[1]
    assert_near(gradient, differences(lambda x: total_of(ours, x), ACTIONS), 1e-6)
    assert_near(plain.gradient(ACTIONS)[1], gradient, 1e-7)


def test_a_disturbance_adds_its_signal_to_the_boundary_with_no_lag_or_limit(small):
    changes = {"disturbances": [gust(lambda time, rng: 30 * time**2)]}
    env = small(changes, observation="velocity", probes=[(-3, 0)], reward_baseline="flow")
    run = episode(env, [0.0] * 3)
    assert_allclose(run["obs"], np.column_stack([[1] * 3, 30 * run["time"] ** 2]), rtol=1e-3)
    assert env.unwrapped.baseline == small().unwrapped.baseline


def test_a_disturbance_does_what_an_actuator_does(small):
    actuator = Actuator(boundary=None, profile=blob, limit=1.0)
    follower = Disturbance(boundary=None, profile=blob, signal=lambda time, rng: 0.7 * (time > 0))
    driven = episode(small({"actuators": [actuator]}), [0.7] * 3)
    changes = SHORT | {"actuators": [actuator], "disturbances": [follower]}
    disturbed = episode(small(changes), [0.0] * 3)
    assert_allclose(disturbed["obs"], driven["obs"], rtol=1e-6)
    assert abs(driven["lift"][-1]) > 0.01


def test_a_signal_depends_on_the_seed_and_the_time_alone(small):
    changes = SHORT | {"disturbances": [gust(lambda time, rng: rng.normal() * time)]}
    keywords = {"observation": "velocity", "probes": [(-3, 0)]}

    def signal(seed, steps, **more):
        return episode(small(changes, **keywords, **more), [0.0] * steps, seed)["obs"][:, 1]

    first = signal(0, 3)
    assert_allclose(first, first[0] * np.arange(1, 4), rtol=1e-6)
    assert_allclose(signal(0, 6, action_interval=0.05, max_dt=0.01)[1::2], first, rtol=1e-6)
    assert signal(1, 1)[0] != approx(first[0], rel=0.01)
    batch = episode(small(changes, num_envs=2, **keywords), [[0, 0]], seed=[1, 0])
    assert batch["obs"][0, 1, 1] == first[0]


def test_a_disturbed_flow_goes_on_from_a_checkpoint_and_from_a_pickle(small, tmp_path):
    env = small(EVERY_KIND, cost=lambda q: q["drag"] * q["time"], render_mode="rgb_array")
    episode(env, ACTIONS)
    env.unwrapped.save(tmp_path / "run.h5")
    twin, frame = pickle.loads(pickle.dumps(env)), env.render()
    expected = play(env, ACTIONS)
    assert_equal(twin.render(), frame)
    assert_equal(play(twin, ACTIONS), expected)
    assert_equal(episode(env, ACTIONS, seed=5, start=tmp_path / "run.h5"), expected)
    with h5py.File(tmp_path / "run.h5") as file:
        assert json.loads(file["settings"][()])["keywords"]["cost"].startswith(
            "numerics.test_inputs:test_a"
        )


def test_lambdas_reach_spawned_workers(small):
    env = small(EVERY_KIND, cost=lambda q: q["lift"] ** 2)
    workers = gym.make_vec(env.spec, 2, "async", vector_kwargs={"context": "spawn"})
    rewards = episode(workers, np.stack([ACTIONS] * 2, axis=1))["reward"]
    workers.close()
    assert_equal(rewards[:, 1], episode(env, ACTIONS, seed=1)["reward"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: 1 / 0, r"raised ZeroDivisionError.* at time 0\.1"),
        (lambda: np.nan, "one finite number, but gave nan"),
        (lambda: [1, 2], "one finite number"),
    ],
)
def test_a_signal_that_goes_wrong_is_named_and_changes_nothing(small, spoil, message):
    spoils = []
    disturbance = gust(lambda time, rng: spoils[0]() if spoils else time)
    env = small(SHORT | {"disturbances": [disturbance]})
    expected = episode(env, [0.1, 0.2])["reward"][1]
    episode(env, [0.1])
    spoils.append(spoil)
    with pytest.raises(hydroenv.InputError, match=f"The signal numerics.test_inputs:.*{message}"):
        env.step(0.2)
    spoils.clear()
    assert env.step(0.2)[1] == expected


def test_a_speed_alone_blows_along_the_normal(small):
    jet = Actuator(boundary="cylinder", profile=lambda x, y: 1 + x, limit=0.2)
    points = np.array([(0.5, 0), (0, 0.5), (-0.5, 0)])
    env = small({"actuators": [jet]}, observation="velocity", probes=points)
    expected = 0.2 * (1 + points[:, :1]) * 2 * points
    assert_allclose(episode(env, [1.0])["obs"][0], expected.ravel(), atol=1e-6)


def test_a_body_forces_power_is_its_work(small):
    """The power is that of the last time step, so the test waits until the flow is steady."""
    env = small(EVERY_KIND | {"disturbances": []}, quantities=["signed_power"], reynolds=2)
    run, mesh = episode(env, [[0.5, 0]] * 200), env.unwrapped.mesh
    force = run["control"][-1, 0] * np.column_stack(blob(*mesh.points.T))
    work = np.sum(force * (mesh.mass_matrix @ env.unwrapped.field("velocity")))
    assert run["signed_power"][-1] == approx(2 * work)


def test_the_limit_and_the_lag_are_keywords():
    env = make("Pinball", actuator_limit=[1, 2, 3], actuator_lag=0, action_interval=0.05)
    assert_equal(episode(env, [[1, -1, 0.5]])["control"], [[1, -2, 1.5]])
    assert env.unwrapped.actuator_lag == 0
    slow = make(actuator_limit=4, actuator_lag=1)
    assert episode(slow, [1.0])["control"][0] == approx(4 * (1 - np.exp(-0.25)))


def test_the_linear_model_answers_a_disturbance_as_the_environment_does(small):
    def pulse(size):
        return lambda time, rng: size * np.sin(3 * time) ** 2

    def observed(size):
        changes = {
            "disturbances": [dataclasses.replace(EVERY_KIND["disturbances"][1], signal=pulse(size))]
        }
        env = small(changes, observation=["forces", "velocity"], spin_up=False, max_dt=0.005)
        return env, episode(env, [0.0] * 5)["obs"][-1]

    (env, ahead), (_, behind) = observed(0.01), observed(-0.01)
    E, A, B, C, _ = env.unwrapped.linearize(disturbances=True)
    assert B.shape[1] == 2 and env.unwrapped.linearize()[2].shape[1] == 1
    dt, x = 0.001, np.zeros(A.shape[0])
    solve = splu((E - dt * A).tocsc()).solve
    for time in dt * np.arange(1, 501):
        x = solve(E @ x + dt * (B @ [0, pulse(0.01)(time, None)]))
    assert_near(C @ x, (ahead - behind) / 2, 0.01)


def test_the_steps_noise_is_an_input_of_its_linear_model():
    sim = make("BackwardStep", observation="velocity", probes=[(-0.9, 0.25)]).unwrapped
    E, A, B, C, _ = sim.linearize(disturbances=True)
    response = C @ splu((20 * E - A).tocsc()).solve(B.toarray())
    assert response.shape == (2, 2) and (response[:, 1] > 10 * abs(response[:, 0])).all()


def test_get_flow_takes_the_flows_own_keywords(register):
    env = gym.make(register(hydroenv.get_flow("hydroenv/CylinderJets-v0", same_sign=True)))
    assert_equal(episode(env, [0.2]), episode(make("CylinderJets", same_sign=True), [0.2]))
    with pytest.raises(hydroenv.InputError, match="Did you mean 'same_sign'"):
        hydroenv.get_flow("CylinderJets", samesign=True)
