"""Actuators as agents: in PettingZoo, as a batch, and under one shared policy."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pytest import approx
from support import DATA, episode, figure, make, make_vec, physics_of, random_actions

import hydroenv
from hydroenv.pettingzoo import parallel_env
from hydroenv.starts.transfer import interpolated
from hydroenv.wrappers import AgentsAsEnvs

NAME, SHORT = "RayleighBenard", {"action_interval": 0.1, "max_episode_steps": 4}


def by_agent(env, actions):
    """[step, agent, ...] the observations and the rewards of a PettingZoo environment."""
    steps = [env.step(dict(zip(env.agents, action, strict=True))) for action in actions]
    return (np.array([list(step[part].values()) for step in steps]) for part in (0, 1))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", [NAME, "Pinball"])
def test_pettingzoos_own_tests_pass(name):
    parallel_api_test(parallel_env(name, **SHORT), num_cycles=6)
    parallel_seed_test(lambda: parallel_env(name, **SHORT), num_cycles=6)


def test_a_shift_by_one_heater_shifts_each_observation_and_reward_by_one_agent():
    env = parallel_env(NAME, observation=["temperature", "velocity", "control"])
    env.reset(seed=0)
    state, actions = env.sim.get_state(), random_actions(env.sim, 2)
    runs = []
    for heaters in (0, 1):
        fields = interpolated(state.fields[0], physics_of(env.sim), [heaters * np.pi / 12, 0])
        env.sim.set_state(state.changed(fields=fields))
        runs.append([*by_agent(env, np.roll(actions, heaters, axis=1))])
    for first, shifted, round_off in zip(*runs, (1e-6, 1e-9), strict=True):
        assert_allclose(shifted, np.roll(first, 1, axis=1), rtol=0, atol=round_off)
        assert np.abs(shifted - first).max() > 1e-3


def test_an_agent_sees_its_window_with_itself_in_the_middle():
    env = parallel_env(NAME, observation="control", agents=hydroenv.Agents(window=3), **SHORT)
    env.reset(seed=0)
    seen, _ = by_agent(env, random_actions(env.sim, 1))
    assert_equal(seen[0].T, [np.roll(env.state(), shift) for shift in (1, 0, -1)])
    assert parallel_env(NAME).observation_space("actuator_0").shape == (11 * 4 * 8 * 3,)


def test_a_reward_mixes_the_windows_with_the_whole_flows():
    rewards = {}
    for weight in (0, 0.2, 1):
        env = parallel_env(NAME, agents=hydroenv.Agents(window=3, local_weight=weight), **SHORT)
        env.reset(seed=0)
        _, (rewards[weight],) = by_agent(env, random_actions(env.sim, 1))
    whole = episode(make(NAME, **SHORT), random_actions(env.sim, 1))["reward"][0]
    assert_allclose(rewards[0], whole, atol=1e-12)
    assert rewards[1].mean() == approx(whole, abs=1e-9) and np.ptp(rewards[1]) > 1
    assert_allclose(rewards[0.2], 0.2 * rewards[1] + 0.8 * whole, atol=1e-9)


def test_an_agent_with_a_body_is_paid_for_its_own_drag():
    agents = hydroenv.Agents(window=1, local_weight=1)
    env = parallel_env("Pinball", agents=agents, cost={"drag": 1}, **SHORT)
    env.reset(seed=0)
    seen, rewards, _, _, infos = env.step(dict(zip(env.agents, [0.1, 0, -0.2], strict=True)))
    info = infos["actuator_0"]
    assert_allclose(list(seen.values()), np.transpose([info["drag"], info["lift"]]), rtol=1e-6)
    saved = env.sim.baseline["drag"] - info["mean"]["drag"]
    assert_allclose(list(rewards.values()), saved, atol=1e-9)


def test_a_cost_without_a_local_form_pays_all_alike():
    env = parallel_env(NAME, cost=lambda q: q["nusselt"] ** 2, **SHORT)
    env.reset(seed=0)
    _, rewards = by_agent(env, random_actions(env.sim, 1))
    assert np.ptp(rewards) == 0 and rewards.any()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_of_agents_gives_what_pettingzoo_gives_through_an_episodes_end(mode):
    envs = AgentsAsEnvs(make_vec(2, NAME, autoreset_mode=mode, **SHORT))
    env, actions = parallel_env(NAME, **SHORT), random_actions(envs, 5)
    first, _ = envs.reset(seed=3)
    assert envs.num_envs == 24 and envs.observation_space.contains(first)
    assert_allclose(first[12:], list(env.reset(seed=4)[0].values()), atol=1e-6)
    steps = [envs.step(action) for action in actions]
    seen, rewards = by_agent(env, actions[:4, 12:])
    assert_allclose([step[1][12:] for step in steps[:4]], rewards, atol=1e-10)
    observations, _, _, truncated, info = steps[3]
    last = np.stack(info["final_obs"]) if mode == "SameStep" else observations
    assert_allclose(last[12:], seen[-1], atol=1e-6)
    assert truncated.all() and not env.agents and steps[4][1].any() == (mode == "SameStep")


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: parallel_env("CylinderRotary"), "several actuators"),
        (lambda: AgentsAsEnvs(make(NAME)), "takes a batch"),
        (lambda: hydroenv.Agents(window=4), "odd"),
        (lambda: hydroenv.Agents(local_weight=2), "local_weight"),
        (lambda: AgentsAsEnvs(make_vec(2, NAME)).step(np.zeros((2, 12))), r"\(24, 1\)"),
    ],
)
def test_a_mistake_is_refused(attempt, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        attempt()


def test_each_heater_has_a_pd_controller_of_its_own():
    above = [((i + 0.5) * np.pi / 12, 0.5) for i in range(12)]
    env, readings = make(NAME, probes=above), np.arange(36) / 100
    assert_allclose(hydroenv.PDController(env, 2, sensor="T")(readings), -2 * readings[:12])
    listed = hydroenv.PDController(env, 1, sensor=[f"v_{i}" for i in range(12)])
    assert_allclose(listed(readings), -readings[13::2])
    with pytest.raises(hydroenv.InputError, match="12 actuators, but 'T' names 384"):
        hydroenv.PDController(make(NAME), 1, sensor="T")


@pytest.mark.slow
def test_the_command_trains_one_policy_that_all_agents_share(cli):
    flags = "--steps 8 --num-envs 2 --rollout-steps 2 --episode-steps 3 --minibatch 24 --epochs 1"
    printed = cli(f"train {NAME} --rayleigh 3000 --width 2 --heaters 4 {flags}")
    policy = hydroenv.load_policy("runs/RayleighBenard-1")
    env = gym.make(policy.env_id, **policy.keywords)
    observation, _ = env.reset(seed=0)
    shifted = np.hstack([np.roll(part, len(part) // 4) for part in np.split(observation, [128])])
    assert_equal(policy(shifted), np.roll(policy(observation), 1))
    assert np.ptp(policy(observation)) > 0 and len(policy.mean) == 3 * 96

    rerun = cli(f"run {NAME} --policy runs/RayleighBenard-1 --seed 2")
    after = figure("mean nusselt with the policy", printed)
    assert figure("mean nusselt", rerun) == approx(after, rel=1e-3)
    saved = Path("runs/RayleighBenard-1/policy.npz").read_bytes()
    cli("train --resume runs/RayleighBenard-1")
    assert Path("runs/RayleighBenard-1/policy.npz").read_bytes() == saved


def test_a_stored_policy_of_format_2_still_lowers_the_nusselt_number():
    policy = hydroenv.load_policy(DATA / "policy-format-2.npz")
    env = gym.make(policy.env_id, **policy.keywords, rolls=2)
    observation, _ = env.reset(seed=0)
    for _ in range(20):
        observation, reward, *_ = env.step(policy(observation))
    assert reward > 0.4
