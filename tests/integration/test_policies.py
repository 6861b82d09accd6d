"""A trained policy, loaded in Python."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal
from pytest import approx
from support import DATA, figure, python

import hydroenv

POLICY = DATA / "policy-format-1.npz"
JUDGE = """
import sys
sys.modules.update(torch=None, stable_baselines3=None, matplotlib=None)
import gymnasium as gym, numpy as np, hydroenv

policy = hydroenv.load_policy(sys.argv[1])
env = gym.make(policy.env_id, **policy.keywords | {"precision": "double"}, max_episode_steps=-1)

def drag(controller):
    (observation, _), drags = env.reset(seed=int(sys.argv[2])), []
    for _ in range(100):
        observation, *_, info = env.step(controller(observation))
        drags.append(info["mean"]["drag"])
    return np.mean(drags[50:])

print(drag(lambda observation: [0.0]), drag(policy))
"""


def test_a_policy_gives_without_pytorch_the_drag_that_its_training_printed(cli, monkeypatch):
    monkeypatch.setattr("hydroenv.spec.flow.EVALUATION_STEPS", 100)
    sizes = "--steps 32 --num-envs 2 --rollout-steps 8 --minibatch 8 --learning-rate 0.03"
    printed = cli(f"train CylinderRotary {sizes}")
    drags = [float(word) for word in python(JUDGE, "runs/CylinderRotary-1", 2).split()]
    expected = [
        figure(f"mean drag {how}", printed) for how in ("without control", "with the policy")
    ]
    assert drags == approx(expected, abs=2e-4) and abs(expected[0] - expected[1]) > 2e-3


def test_a_policy_is_found_by_its_folder_or_its_file():
    folder = DATA / "training-format-1"
    for path in (folder, str(folder), folder / "policy.npz", f"{folder}/policy.npz"):
        policy = hydroenv.load_policy(path)
        assert policy.env_id == "hydroenv/ChannelCylinderJets-v0"
        expected = {"mesh": "coarse-0.1", "precision": "single", "observation": ["forces"]}
        assert policy.keywords == expected | {"lift_weight": 0.2}


def test_a_batch_gets_the_actions_that_each_observation_gets_alone():
    policy = hydroenv.load_policy(POLICY)
    envs = gym.make_vec(policy.env_id, num_envs=3, **policy.keywords)
    observations, _ = envs.reset(seed=0)
    actions = policy(observations)
    assert actions.shape == envs.action_space.shape and len(np.unique(actions)) == 3
    assert_equal(actions, [policy(row.tolist()) for row in observations])
    assert_equal(policy(np.asfortranarray(observations)), actions)
    assert_equal(policy.predict(observations, episode_start=[True] * 3), (actions, None))


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (np.zeros(2), r"shape \(19,\), or a batch of them, not \(2,\)"),
        (np.zeros((19, 1)), r"not \(19, 1\)"),
        (0.0, r"not \(\)"),
        ((np.zeros(19), {}), "array of real numbers"),
        (np.full(19, np.nan), "NaN"),
    ],
)
def test_a_wrong_observation_is_refused(observation, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        hydroenv.load_policy(POLICY)(observation)


def test_what_is_no_policy_is_refused(tmp_path):
    with pytest.raises(hydroenv.InputError, match=r"policy\.npz': No such file"):
        hydroenv.load_policy(tmp_path)
    with pytest.raises(hydroenv.InputError, match="must be a path"):
        hydroenv.load_policy(None)
    np.savez(tmp_path / "policy.npz", **dict(np.load(POLICY)) | {"env_id": "this:Cavity-v0"})
    with pytest.raises(hydroenv.InputError, match="names a module"):
        hydroenv.load_policy(tmp_path)
