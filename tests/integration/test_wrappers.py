"""Sensor noise and delay."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_equal
from support import episode, make, make_vec, random_actions

from hydroenv.sb3 import make_vec_env
from hydroenv.wrappers import SensorDelay, SensorNoise, VectorSensorDelay, VectorSensorNoise

BRIEF = {"action_interval": 0.02}


def test_noise_has_its_size_follows_the_seed_and_leaves_the_flow_alone():
    env = make(max_episode_steps=-1, **BRIEF)
    noisy, actions = SensorNoise(env, std=[0.1, 0]), np.zeros(300)
    clean, first = episode(env, actions), episode(noisy, actions)
    assert_allclose((first["obs"] - clean["obs"]).std(axis=0), [0.1, 0], rtol=0.15)
    assert first["obs"].dtype == np.float32
    assert_equal(first["reward"], clean["reward"])
    assert_equal(episode(noisy, actions[:5])["obs"], first["obs"][:5])
    assert_equal(episode(noisy.spec.make(), actions[:5])["obs"], first["obs"][:5])
    steady = [noisy.reset(seed=seed, options={"start": "steady"})[0][0] for seed in (0, 1)]
    assert steady[0] != steady[1]


def test_two_noises_are_independent():
    env = make()
    once, twice = SensorNoise(env, 1), SensorNoise(SensorNoise(env, 1), 1)
    clean, one, two = (each.reset(seed=0)[0] for each in (env, once, twice))
    assert np.abs((two - one) - (one - clean)).min() > 1e-3


@pytest.mark.parametrize("steps", [0, 2])
def test_a_delay_repeats_the_first_observation_and_forgets_the_last_episode(steps):
    env = make(**BRIEF)
    delayed, actions = SensorDelay(env, steps), random_actions(env, 5)
    clean = [env.reset(seed=0)[0]] * steps + list(episode(env, actions)["obs"])
    episode(delayed, actions, seed=1)
    assert_equal(episode(delayed, actions)["obs"], clean[:5])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_wrapped_batch_equals_a_batch_of_wrapped_environments(mode):
    keywords = {"max_episode_steps": 3, **BRIEF}
    ours = VectorSensorDelay(
        VectorSensorNoise(make_vec(2, autoreset_mode=mode, **keywords), 0.1), 1
    )
    theirs = make_vec(
        2,
        vectorization_mode="sync",
        vector_kwargs={"autoreset_mode": mode},
        wrappers=[lambda env: SensorDelay(SensorNoise(env, 0.1), 1)],
        **keywords,
    )

    def observations(envs):
        yield envs.reset(seed=3)[0]
        for step, actions in enumerate(random_actions(envs, 8)):
            observation, _, _, ended, info = envs.step(actions)
            yield observation
            yield from (final for final in info.get("final_obs", []) if final is not None)
            if step == 0:
                yield envs.reset(options={"reset_mask": np.array([False, True])})[0]
            if mode is AutoresetMode.DISABLED and ended.any():
                yield envs.reset(options={"reset_mask": ended})[0]

    for pair in zip(observations(ours), observations(theirs), strict=True):
        assert_allclose(*pair, atol=1e-6)


def test_the_sb3_adapter_takes_the_wrappers():
    venv = make_vec_env("CylinderRotary", 2, seed=0, wrappers=[lambda e: VectorSensorNoise(e, 1)])
    assert_equal(venv.reset(), VectorSensorNoise(make_vec(2), 1).reset(seed=0)[0])
    assert venv.get_attr("observation_names")[0] == ["drag", "lift"]


def test_a_mistake_is_refused():
    env, envs = make(), make_vec(2)
    for std in (-1, np.nan, [1, 2, 3], "0.1"):
        with pytest.raises(ValueError, match="std must be"):
            SensorNoise(env, std)
    with pytest.raises(ValueError, match="steps must be"):
        VectorSensorDelay(envs, 0.5)
    with pytest.raises(ValueError, match="use VectorSensorNoise"):
        SensorNoise(envs, 0.1)
    with pytest.raises(ValueError, match="use SensorDelay"):
        VectorSensorDelay(env, 1)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_list_of_infos_changes_no_observation(mode):
    def observations(inner):
        envs = inner(make_vec(2, autoreset_mode=mode, max_episode_steps=2, **BRIEF))
        envs = VectorSensorDelay(VectorSensorNoise(envs, 0.1), 1)
        envs.reset(seed=0)
        *_, (last, _, _, _, info) = [envs.step([0, 0]) for _ in range(2)]
        if isinstance(info, list):
            return last, [own.get("final_obs") for own in info]
        return last, list(info.get("final_obs", [None, None]))

    assert_equal(observations(gym.wrappers.vector.DictInfoToList), observations(lambda envs: envs))


def test_observations_in_a_dict_are_delayed_or_refused_at_construction():
    def in_a_dict(env):
        space = gym.spaces.Dict(forces=env.observation_space)
        return gym.wrappers.TransformObservation(env, lambda forces: {"forces": forces}, space)

    env = in_a_dict(make(**BRIEF))
    envs = make_vec(2, vectorization_mode="sync", wrappers=[in_a_dict])
    for wrap, inner in [(SensorNoise, env), (VectorSensorNoise, envs), (VectorSensorDelay, envs)]:
        with pytest.raises(ValueError, match="in a Box, not a Dict"):
            wrap(inner, 1)
    delayed = SensorDelay(env, 1)
    first, _ = delayed.reset(seed=0)
    expected = first["forces"].copy()
    first["forces"][:] = 0
    assert_equal(delayed.step(1)[0], {"forces": expected})


def test_any_noise_stays_finite():
    assert np.isfinite(SensorNoise(make(), 1e60).reset(seed=0)[0]).all()
