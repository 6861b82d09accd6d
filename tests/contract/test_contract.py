"""What every environment promises."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_equal
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from support import (
    NAMES,
    brisk,
    episode,
    every_sensor,
    flow_of,
    make,
    make_vec,
    play,
    python,
    random_actions,
)

import hydroenv
from hydroenv.envs.registry import find_spec
from hydroenv.flows.registry import record_of

pytestmark = pytest.mark.parametrize("name", NAMES)


def test_the_checkers_have_no_complaint(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.filterwarnings("ignore", ".*A Box observation space m..imum value is -?infinity")
        check_env(make(name, **brisk(name)).unwrapped)
        check_env_for_sb3(make(name, **brisk(name)))


def test_a_seed_repeats_an_episode_whatever_came_before(name):
    env = make(name, **brisk(name))
    gentle = 0.1 * random_actions(env, 10)
    first = episode(env, gentle, seed=3)
    episode(env, np.sign(random_actions(env, 4)), seed=4, start="rest", perturbation=0.1)
    assert_equal(episode(env, gentle, seed=3), first)
    assert_allclose(first["time"], env.unwrapped.action_interval * np.arange(1, 11))
    assert not np.array_equal(episode(env, gentle, seed=4)["reward"], first["reward"])


def test_a_new_process_gives_the_same_bits(name):
    code = f"""
from support import *
env = make({name!r}, perturbation=0.05)
print(episode(env, random_actions(env, 3))["reward"].tolist())
"""
    env = make(name, perturbation=0.05)
    assert python(code) == str(episode(env, random_actions(env, 3))["reward"].tolist())


def test_numpys_global_generator_is_not_touched(name):
    before = np.random.get_state()  # noqa: NPY002
    env = make(name, perturbation=0.1)
    episode(env, random_actions(env, 1), seed=None)
    assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_an_episode_is_truncated_on_exactly_its_last_step(name):
    env = make(name, max_episode_steps=3)
    env.reset(seed=0)
    ends = [env.step(action)[2:4] for action in random_actions(env, 3)]
    assert ends == [(False, False), (False, False), (False, True)]


def test_arrays_are_not_shared_with_the_caller(name):
    env, twin = (make(name, observation=every_sensor(name)) for _ in range(2))
    action = np.full(env.action_space.shape, 3.0)
    action.setflags(write=False)
    twin.reset(seed=0)
    expected = play(twin, [action] * 3)

    env.reset(seed=0)
    kept, *_ = env.step(action)
    scribbled, *_, info = env.step(action)
    scribbled[:], info["control"][:] = 7, 7
    assert_equal(env.step(action)[0], expected["obs"][2])
    assert_equal(kept, expected["obs"][0])
    assert kept.flags.writeable and kept.flags.c_contiguous


def test_info_always_has_the_same_form(name):
    def form(value):
        if isinstance(value, dict):
            return {key: form(item) for key, item in value.items()}
        return type(value), np.asarray(value).dtype, np.shape(value)

    env = make(name, precision="single")
    failing = make(name, **brisk(name), max_substeps=8)
    action = random_actions(env, 1)[0]
    infos = [env.reset(seed=0)[1], env.reset(options={"start": "rest"})[1], env.step(action)[4]]
    failing.reset(seed=0, options={"perturbation": 50})
    with pytest.warns(hydroenv.SolverWarning):
        infos.append(failing.step(action)[4])

    assert all(form(info) == form(infos[0]) for info in infos)
    common = {"time", "control", "cfl", "substeps", "solver_failed", "cost", "mean"}
    assert set(infos[0]) == common | set(infos[0]["mean"])
    assert infos[0]["time"] == 0 and infos[0]["control"].shape == env.action_space.shape
    assert type(env.step(action)[1]) is float


def test_the_control_follows_the_clipped_action_through_an_exact_lag(name):
    env = make(name, action_interval=0.02)
    sim = env.unwrapped
    count = env.action_space.shape[0]
    action = np.pad([-np.inf, np.inf][:count], (0, max(count - 2, 0)))  # That is balanced too.
    run = episode(env, [action] * 4)
    expected = -sim.actuator_limit * (1 - np.exp(-run["time"] / sim.actuator_lag))
    assert_allclose(run["control"][:, 0], expected, rtol=1e-13)


def test_an_action_may_have_any_float_type_and_is_not_rounded(name):
    env = make(name, action_interval=0.02)
    n = env.action_space.shape[0]
    half = 0.5 * np.eye(n)[0]
    forms = [half.tolist(), tuple(half), *map(half.astype, ("f2", "f4", "f8", np.longdouble))]
    forms += [0.5, np.float32(0.5), np.array(0.5)] if n == 1 else []
    controls = {episode(env, [action])["control"].tobytes() for action in forms}
    assert len(controls) == 1
    assert episode(env, [half * (1 + 1e-12)])["control"].tobytes() not in controls


def test_a_bad_action_is_refused_and_changes_nothing(name):
    env = make(name)
    n, good = env.action_space.shape[0], random_actions(env, 2)
    expected = episode(env, good)["reward"][1]
    episode(env, good[:1])
    for bad in ([np.nan] * n, [0] * (n + 1), [[0] * n], [], None, "0.5", [1j] * n, [[0], [0, 1]]):
        with pytest.raises(ValueError, match="action"):
            env.step(bad)
    assert env.step(good[1])[1] == expected


def test_a_violent_episode_stays_inside_the_observation_space(name):
    env = make(name, observation=every_sensor(name), precision="single")
    run = episode(env, np.sign(random_actions(env, 15)), start="rest", perturbation=0.5)
    assert all(env.observation_space.contains(observation) for observation in run["obs"])
    assert run["obs"].dtype == np.float32 and not run["solver_failed"].any()
    assert len(set(env.unwrapped.observation_names)) == run["obs"].shape[1]


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_state_or_a_pickle_goes_on_as_if_unbroken(name, precision):
    keywords = {"precision": precision, **brisk(name)}
    env = make(name, **keywords)
    # The guard is then on a fine rung, and about to relax.
    actions = random_actions(env, 7) * np.array([1, 9, 9, 0, 0, 0, 0.1])[:, None]
    episode(env, actions[:4])
    state = pickle.loads(pickle.dumps(env.unwrapped.get_state()))
    copies = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env)]
    expected = play(env, actions[4:])

    for twin in copies:
        assert_equal(play(twin, actions[4:]), expected)
    env.unwrapped.set_state(state)
    assert_equal(play(env, actions[4:]), expected)
    assert_equal(episode(env, actions[4:], start=state), expected)
    assert_equal(episode(make(name, start=state, **keywords), actions[4:]), expected)
    assert_equal(pickle.loads(pickle.dumps(env.reset(seed=1)[1])), env.reset(seed=1)[1])


def test_the_options_of_a_reset_last_for_one_episode(name):
    env = make(name)
    usual = env.reset(seed=0)
    assert not np.array_equal(env.reset(seed=0, options={"start": "rest"})[0], usual[0])
    assert not np.array_equal(env.reset(seed=0, options={"perturbation": 0.1})[0], usual[0])
    assert_equal(env.reset(seed=0), usual)


def test_without_control_the_reward_is_zero_on_average(name):
    envs = make_vec(8, name, precision="single")
    run = episode(envs, np.zeros((flow_of(name).episode_steps, *envs.action_space.shape)))
    mean_rewards = run["reward"].mean(axis=0)
    cost = np.abs(envs.baseline["cost"]).mean()
    standard_error = mean_rewards.std(ddof=1) / np.sqrt(len(mean_rewards))
    # Eight episodes may well miss Kolmogorov's rare bursts, and their standard error is then void.
    if name != "Kolmogorov":
        assert abs(mean_rewards.mean()) < max(3 * standard_error, 0.01 * cost)
    assert abs(mean_rewards.mean()) < record_of(find_spec(name).id).scatter * cost


def test_the_specification_is_json(name):
    spec = make(name).spec
    assert gym.envs.registration.EnvSpec.from_json(spec.to_json()) == spec


def test_a_step_needs_a_reset(name):
    sim = make(name).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        sim.step(sim.action_space.sample())
