"""Observations have no bounds, and models that hold the finite bounds of commit 0d99707 load
with the upgrade step in CHANGELOG.md.
"""

import copy
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_equal
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from support import make, make_vec, python

from hydroenv.sb3 import make_vec_env

LARGEST = np.finfo(np.float32).max
FINITE = Box(-LARGEST, LARGEST, (2,), np.float32)


def test_observations_cannot_be_rescaled_by_their_bounds():
    for space in (make().observation_space, make_vec(2).observation_space):
        assert np.isneginf(space.low).all() and np.isposinf(space.high).all()
    with pytest.raises((AssertionError, ValueError)):
        gym.wrappers.RescaleObservation(make(), np.float32(-1), np.float32(1))


def test_the_space_is_gymnasiums_own():
    space = make().observation_space
    assert type(space) is Box
    assert space == Box(-np.inf, np.inf, (2,)) == copy.deepcopy(space)
    space.seed(0)
    assert_equal(pickle.loads(pickle.dumps(space)).sample(), space.sample())


def with_stored_statistics():
    """The statistics of a stored `VecNormalize`, whose own observation space has finite bounds."""
    envs = make_vec_env("CylinderRotary", 2)
    normalized = pickle.loads(Path("normalize.pkl").read_bytes())
    normalized.observation_space = envs.observation_space
    normalized.set_venv(envs)
    return normalized


@pytest.mark.parametrize(
    "new_env",
    [
        make,
        lambda: make_vec_env("CylinderRotary", 2),
        lambda: VecNormalize(DummyVecEnv([make])),
        with_stored_statistics,
        lambda: SubprocVecEnv([make], start_method="fork"),
    ],
)
def test_a_model_with_finite_bounds_loads_beside_its_environment(new_env, in_empty_folder):
    bounded = gym.wrappers.TransformObservation(make(), lambda same: same, FINITE)
    normalized = VecNormalize(DummyVecEnv([lambda: bounded]))
    saved = PPO("MlpPolicy", normalized, seed=0)
    saved.save("model")
    normalized.save("normalize.pkl")
    env = new_env()
    loaded = PPO.load("model", env, custom_objects={"observation_space": env.observation_space})
    seen = loaded.get_env().reset()
    assert_equal(*(model.predict(seen, deterministic=True) for model in (loaded, saved)))
    env.close()


def test_a_saved_model_loads_without_hydroenv(in_empty_folder):
    normalized = VecNormalize(make_vec_env("CylinderRotary", 2))
    PPO("MlpPolicy", normalized).save("model")
    normalized.save("normalize.pkl")
    code = """
sys.modules["hydroenv"] = None
import pickle, stable_baselines3
loaded = stable_baselines3.PPO.load("model"), pickle.load(open("normalize.pkl", "rb"))
print(*(each.observation_space.high for each in loaded))
"""
    assert python(code) == "[inf inf] [inf inf]"
