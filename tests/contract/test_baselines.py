"""Without control the reward is zero on average: on each attractor, and under disturbances."""

import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from support import episode, flow_of, make, make_vec, play

import hydroenv
from hydroenv.envs.vector import episodes_of

NAME = "RayleighBenard"
QUICK = {"observation": "control", "precision": "single"}
STILL = np.zeros((1, 12))


def baseline_with(rolls):
    return make(NAME, rolls=rolls, **QUICK).unwrapped.baseline["cost"]


@pytest.fixture
def two_pairs():
    """An environment of the default task, reset to two pairs of rolls."""
    env = make(NAME, **QUICK)
    for seed in range(20):
        if env.reset(seed=seed)[1]["nusselt"] > 4.5:
            return env
    raise AssertionError("No start had two pairs of rolls.")


def test_convections_return_is_zero_for_each_number_of_rolls():
    envs = make_vec(8, NAME, **QUICK)
    run = episode(envs, np.zeros((flow_of(NAME).episode_steps - 1, 8, 12)))
    baselines = envs.baseline["cost"]
    assert set(baselines) == {baseline_with(1), baseline_with(2)}
    assert (np.abs(run["reward"].mean(axis=0)) < 0.01 * baselines).all()
    assert_allclose(episodes_of(envs).local_rewards.mean(axis=1), run["reward"][-1], atol=1e-5)


def test_the_episodes_baseline_stays_with_its_state(two_pairs, tmp_path):
    sim = two_pairs.unwrapped
    state = sim.get_state()
    sim.save(tmp_path / "saved.h5")
    restored = make(NAME, **QUICK).unwrapped
    restored.set_state(state)
    perturbed = make(NAME, start=state, perturbation=0.1, **QUICK)
    perturbed.reset(seed=0)
    of_its_own = make(NAME, rolls=2, **QUICK)
    of_its_own.reset(seed=0)
    adopting = make(NAME, start=of_its_own.unwrapped.get_state(), **QUICK)
    adopting.reset(seed=0)
    copies = [pickle.loads(pickle.dumps(sim)), hydroenv.load_checkpoint(tmp_path / "saved.h5")]
    for env in [restored, perturbed, adopting, *copies]:
        run = play(env, STILL)
        assert env.unwrapped.baseline["cost"] == baseline_with(2)
        assert_equal(run["reward"], baseline_with(2) - run["cost"])


def test_gradients_and_tensors_get_the_episodes_baseline(two_pairs):
    total, _ = two_pairs.unwrapped.gradient(STILL)
    _, reward = hydroenv.torch.DifferentiableFlow(two_pairs).step(torch.zeros(12))
    expected = two_pairs.step(STILL[0])[1]
    assert abs(expected) < 0.1
    assert [total, reward.item()] == approx([expected] * 2, abs=1e-4)


def test_any_other_start_gets_the_mean_over_the_attractors(two_pairs):
    mean = approx((baseline_with(1) + baseline_with(2)) / 2, rel=1e-3)
    two_pairs.reset(options={"start": "steady"})
    assert two_pairs.unwrapped.baseline["cost"] == mean
    envs = make_vec(4, NAME, reward_baseline="flow", **QUICK)
    envs.reset(seed=0)
    assert envs.baseline["cost"] == mean
    with pytest.raises(hydroenv.InputError, match="reward_baseline"):
        make(NAME, reward_baseline="own")


def test_the_airfoils_baseline_includes_the_gusts():
    with_gusts = make("AirfoilGust").unwrapped.baseline
    without = make("AirfoilGust", reward_baseline="flow").unwrapped.baseline
    assert with_gusts["cost"] > 1.5 * without["cost"]
    of_lift = make("AirfoilGust", cost={"lift_error": 2}).unwrapped.baseline
    assert of_lift["cost"] == approx(2 * with_gusts["lift_error"], rel=0.02)


def swell(time, rng, size):
    return size * np.sin(2 * time) ** 2


def disturbed(small, signal, **keywords):
    gust = hydroenv.Disturbance(boundary="inlet", profile=lambda x, y: (0, 1), signal=signal)
    changes = {"disturbances": [gust], "episode_steps": 10, "cost": lambda q: q["lift"] ** 2}
    return small(changes, **keywords)


@pytest.mark.parametrize(("size", "interval"), [(0.1, 0.1), (0.2, 0.1), (0.2, 0.05), (0.2, 0.2)])
def test_a_users_baseline_follows_the_disturbance_and_the_episode(small, size, interval):
    env = disturbed(small, partial(swell, size=size), action_interval=interval)
    run = episode(env, np.zeros(10))
    assert run["cost"].mean() > 1e-4
    assert abs(run["reward"].mean()) < 0.03 * run["cost"].mean()


def test_a_disturbance_that_no_episode_survives_is_left_out_with_a_warning(small):
    env = disturbed(small, lambda time, rng: 1e4 * (time > 0.5))
    with pytest.warns(hydroenv.SolverWarning, match="leaves out the disturbances"):
        run = episode(env, [0.0])
    assert run["reward"] == approx(0, abs=1e-3)
    assert (
        gym.make(env.spec.id, reward_baseline="flow").unwrapped.baseline == env.unwrapped.baseline
    )
