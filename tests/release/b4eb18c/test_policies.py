"""Policies of formats 1 and 2 open, and act as they did in the release."""

import json

import gymnasium as gym
import pytest

import hydroenv

from ..driving import upgraded
from .cases import POLICIES, policy_actions, read_arrays, released
from .comparing import DOUBLE_PRECISION, assert_close


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_gives_the_releases_actions(name):
    actions = policy_actions(POLICIES[name])
    assert_close(actions, released("policies")[name], DOUBLE_PRECISION, name)


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_controls_the_environment_that_it_names(name):
    stored = read_arrays(POLICIES[name])
    policy = hydroenv.load_policy(POLICIES[name])
    assert policy.env_id == stored["env_id"]
    stored_keywords = json.loads(stored["keywords"].item())
    assert policy.keywords == upgraded(policy.env_id, stored_keywords)

    env = gym.make(policy.env_id, **policy.keywords)
    observation, _ = env.reset(seed=0)
    _, _, _, _, info = env.step(policy(observation))
    assert info["control"].any()


def test_the_policies_hold_all_that_could_be_lost():
    stored = {name: read_arrays(path) for name, path in POLICIES.items()}
    assert stored["ppo"]["hydroenv_policy"] == 1
    assert stored["sac"]["hydroenv_policy"] == 2
    assert (stored["sac"]["windows"] == -1).any()  # Its windows reach past the flow's ends.
    assert (stored["gradient"]["windows"] >= 0).all()  # Its windows wrap around.
