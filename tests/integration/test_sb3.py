"""With wrappers, the adapter behaves as Stable-Baselines3's own batch of wrapped environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import vector
from numpy.testing import assert_allclose, assert_equal
from stable_baselines3.common.vec_env import DummyVecEnv
from support import make

import hydroenv
from hydroenv.sb3 import make_vec_env
from hydroenv.wrappers import SensorDelay, SensorNoise, VectorSensorDelay, VectorSensorNoise

BRIEF = {"action_interval": 0.02, "max_episode_steps": 3}
IN_A_DICT = {
    "func": lambda forces: {"forces": forces},
    "observation_space": gym.spaces.Dict(forces=gym.spaces.Box(-np.inf, np.inf, (2,))),
}


def batch(*wrappers):
    return make_vec_env("CylinderRotary", 3, seed=0, wrappers=wrappers, **BRIEF)


class Own(gym.vector.VectorWrapper):
    """A user's wrapper, which ends an episode at an action of 1 and counts the resets."""

    def __init__(self, envs):
        super().__init__(envs)
        self.resets, self.label = np.zeros(3, int), "mine"

    def reset(self, *, seed=None, options=None):
        self.resets += (options or {}).get("reset_mask", True)
        return super().reset(seed=seed, options=options)

    def step(self, actions):
        observations, rewards, _, truncated, info = super().step(actions)
        return observations, rewards, actions[:, 0] == 1, truncated, info

    def shout(self, times):
        return self.label.upper() * times


class OwnAlone(gym.Wrapper):
    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, action[0] == 1, truncated, info


def history(venv):
    """All that an agent learns from, while environment 1 ends out of step with the others."""

    def plain(observation):
        return observation["forces"] if isinstance(observation, dict) else observation

    yield plain(venv.reset())
    for step in range(6):
        observations, rewards, dones, infos = venv.step(np.array([[0.1], [step == 1], [-0.1]]))
        yield from (plain(observations), rewards, dones, [own["time"] for own in infos])
        yield [own["TimeLimit.truncated"] for own in infos]
        yield [own["drag"] for own in venv.reset_infos]
        yield from (plain(infos[i]["terminal_observation"]) for i in np.flatnonzero(dones))


@pytest.mark.parametrize(
    ("wrap_batch", "wrap_one"),
    [
        (
            lambda envs: vector.TransformObservation(envs, np.square),
            lambda env: gym.wrappers.TransformObservation(env, np.square, None),
        ),
        (
            lambda envs: vector.ReshapeObservation(envs, (2, 1)),
            lambda env: gym.wrappers.ReshapeObservation(env, (2, 1)),
        ),
        (
            lambda envs: vector.VectorizeTransformObservation(
                envs, gym.wrappers.TransformObservation, **IN_A_DICT
            ),
            lambda env: gym.wrappers.TransformObservation(env, **IN_A_DICT),
        ),
        (vector.DictInfoToList, lambda env: env),
        (
            lambda envs: VectorSensorDelay(VectorSensorNoise(envs, 0.1), 1),
            lambda env: SensorDelay(SensorNoise(env, 0.1), 1),
        ),
    ],
)
def test_a_wrapped_batch_equals_a_batch_of_wrapped_environments(wrap_batch, wrap_one):
    theirs = DummyVecEnv([lambda: wrap_one(OwnAlone(make(**BRIEF)))] * 3)
    theirs.seed(0)
    for pair in zip(history(batch(Own, wrap_batch)), history(theirs), strict=True):
        assert_allclose(*pair, atol=1e-6, strict=True)


def test_normalised_observations_survive_episodes_that_end_apart():
    venv = batch(Own, vector.NormalizeObservation)
    venv.reset()
    venv.set_attr("update_running_mean", False)
    moments = venv.get_attr("obs_rms")[0]
    plain = batch(Own)
    plain.reset()
    ours, raw = (each.step(np.array([[0.0], [1], [0]])) for each in (venv, plain))
    scale = np.sqrt(moments.var + 1e-8)
    assert_allclose(ours[0] * scale + moments.mean, raw[0], atol=1e-6)
    last, raw_last = (result[3][1]["terminal_observation"] for result in (ours, raw))
    assert_allclose(last * scale + moments.mean, raw_last, atol=1e-6)


def test_attributes_and_methods_are_found_through_the_wrappers():
    venv = batch(Own, vector.ClipAction)
    venv.set_attr("label", "ours")
    assert venv.get_attr("label", [0, 2]) == ["ours"] * 2
    assert venv.env_method("shout", times=2) == ["OURSOURS"] * 3
    assert venv.get_attr("action_interval") == [0.02] * 3
    assert venv.has_attr("shout") and not venv.has_attr("whisper")
    assert venv.env_is_wrapped(Own) == [True] * 3
    assert venv.env_is_wrapped(VectorSensorNoise) == [False] * 3
    for name in ("action_interval", "whisper"):
        with pytest.raises(hydroenv.InputError, match="cannot be set"):
            venv.set_attr(name, 1)


def test_options_for_each_environment_reset_it_once():
    ours, theirs = batch(Own), DummyVecEnv([lambda: make(**BRIEF)] * 3)
    theirs.seed(0)
    for venv in (ours, theirs):
        venv.reset()
        venv.set_options([{"start": "steady"}, {}, {"perturbation": 0.1}])
    assert_allclose(ours.reset(), theirs.reset(), atol=1e-6)
    assert_equal(ours.get_attr("resets")[0], [2, 2, 2])


def test_info_may_hold_anything():
    class Labelled(gym.vector.VectorWrapper):
        def step(self, actions):
            *results, info = super().step(actions)
            info |= {"all": "abc", "number": 1.5, "each": np.array(["a", "b", "c"], object)}
            return *results, info | {"some": np.arange(3), "_some": np.array([False, True, False])}

    venv = batch(Labelled)
    venv.reset()
    infos = venv.step(np.zeros((3, 1)))[3]
    found = [[own.get(key) for key in ("all", "number", "each", "some")] for own in infos]
    assert found == [["abc", 1.5, "a", None], ["abc", 1.5, "b", 1], ["abc", 1.5, "c", None]]


def test_wrappers_that_cannot_work_are_refused_at_construction():
    with pytest.raises(hydroenv.InputError, match="wraps a single environment"):
        batch(gym.wrappers.FlattenObservation)
    with pytest.raises(hydroenv.InputError, match="an entry of its own"):
        batch(lambda envs: Own(vector.NormalizeObservation(envs)))
