"""`hydroenv dataset`, read back by Minari."""

from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import hydroenv
from benchmarks.small_box import small_box


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return tmp_path / "minari"


def assert_replays(dataset, number, **keywords):
    env = dataset.recover_environment(**keywords)
    episode = dataset[number]
    (metadata,) = dataset.storage.get_episode_metadata([number])
    first, _ = env.reset(seed=int(metadata["seed"]))
    observations, rewards, _, truncations, infos = zip(*map(env.step, episode.actions), strict=True)
    assert_equal([first, *observations], episode.observations)
    assert_equal(np.array(rewards), episode.rewards)
    assert_equal(np.array(truncations), episode.truncations)
    assert_equal([info["cost"] for info in infos], episode.infos["cost"][1:])


def test_minari_loads_the_commands_dataset_and_its_environment_replays_an_episode(cli):
    printed = cli(
        "dataset CylinderJets --policy shipped --episodes 3 --steps 20 --action-noise 0.1"
    )
    assert "dataset: hydroenv/CylinderJets/shipped-v0" in printed
    dataset = minari.load_dataset("hydroenv/CylinderJets/shipped-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (3, 60)
    assert list(minari.list_local_datasets()) == [dataset.id]
    assert_replays(dataset, 2)


def test_a_users_flow_and_cost_are_recovered_once_they_are_given_again(register):
    def cost(quantities):
        return quantities["dissipation"] ** 2

    id = register(small_box)
    dataset = hydroenv.dataset(id, "random", 3, seed=5, strength=0.5, perturbation=0.1, cost=cost)
    assert dataset.total_episodes == 3
    assert_replays(dataset, 2, cost=cost)
    with pytest.raises(hydroenv.InputError, match="Pass the function itself"):
        dataset.recover_environment()
    del gym.registry[id]
    with pytest.raises(hydroenv.InputError, match="Unknown environment"):
        dataset.recover_environment(cost=cost)


def test_the_noise_has_its_size_repeats_and_overwrites_nothing(register):
    id = register(small_box)
    first, second = (
        hydroenv.dataset(id, lambda observation: [0.2], episodes, steps=100, action_noise=0.1)
        for episodes in (4, 2)
    )
    actions = np.array([episode.actions for episode in first])
    assert_allclose([actions.mean(), actions.std()], [0.2, 0.1], atol=0.015)
    assert_equal(second[1].actions, actions[1])
    assert (first.id, second.id) == ("hydroenv/Own/policy-v0", "hydroenv/Own/policy-v1")
    with pytest.raises(hydroenv.InputError, match="is not overwritten"):
        hydroenv.dataset(id, "none", name=first.id)


def test_each_episode_has_a_memory_of_its_own(register):
    class Ramp:
        action = 0.0

        def __call__(self, observation):
            self.action += 0.125
            return [self.action]

    for episode in hydroenv.dataset(register(small_box), Ramp(), 2):
        assert_equal(episode.actions.ravel(), [0.125, 0.25, 0.375, 0.5])


@pytest.mark.filterwarnings("ignore::hydroenv.SolverWarning")
def test_a_failed_step_ends_its_episode(register):
    id = register(small_box)
    dataset = hydroenv.dataset(id, lambda _: [1], 1, steps=50, actuator_limit=50, max_substeps=2)
    assert len(dataset[0]) < 50 and dataset[0].infos["solver_failed"][-1]
    assert_replays(dataset, 0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"name": "../up-v0"}, "name must be like"),
        ({"name": "unversioned"}, "name must be like"),
        ({"action_noise": -1}, "action_noise must be"),
        ({"episodes": 10**9}, "at most 1,000,000"),
        ({"steps": 10**12}, "would need about"),
        ({"policy": lambda observation: [np.nan]}, "at step 0, the policy returned .* NaN"),
    ],
)
def test_a_mistake_leaves_no_dataset(register, root, mistake, message):
    with pytest.raises(hydroenv.InputError, match=message):
        hydroenv.dataset(register(small_box), **{"policy": "none"} | mistake)
    assert not [path for path in Path(root).rglob("*") if path.is_file()]
