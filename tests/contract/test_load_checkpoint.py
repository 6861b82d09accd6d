"""`load_checkpoint` gives the environment or the batch that was saved."""

import json
import sys
from dataclasses import replace

import gymnasium as gym
import h5py
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_equal
from support import DATA, episode, play, random_actions

import hydroenv
from hydroenv import InputError, load_checkpoint

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SHORT = {"episode_steps": 4}
RANDOM_STARTS = {"spin_up": False, "start": "rest", "perturbation": 0.2}


def saved(env, steps=2):
    episode(env, random_actions(env, steps))
    env.unwrapped.save("run.h5")
    return env


def change_settings(change):
    with h5py.File("run.h5", "r+") as file:
        settings = json.loads(file["settings"][()])
        change(settings)
        del file["settings"]
        file["settings"] = np.bytes_(json.dumps(settings))


def test_an_environment_goes_on_to_the_same_truncation_and_the_same_next_episode(small):
    env = saved(small(SHORT, observation=["forces", "control"], **RANDOM_STARTS))
    loaded = load_checkpoint("run.h5")
    assert isinstance(loaded, gym.Env) and loaded.spec.id == env.spec.id
    assert_equal(loaded.unwrapped.observe(), env.unwrapped.observe())
    actions = random_actions(env, 2, seed=1)
    run = play(loaded, actions)
    assert_equal(run, play(env, actions))
    assert run["truncated"].tolist() == [False, True]
    assert_equal(loaded.reset(), env.reset())


@pytest.mark.parametrize("num_envs", [1, 3])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batch_goes_on_through_its_autoresets(small, num_envs, mode):
    keywords = {"max_episode_steps": 2, "autoreset_mode": mode, "reynolds": [15, 20]}
    envs = saved(small(SHORT, num_envs, **keywords, **RANDOM_STARTS))
    loaded = load_checkpoint("run.h5")
    assert (loaded.num_envs, loaded.autoreset_mode) == (num_envs, mode)
    for action in random_actions(envs, 4, seed=1):
        assert_equal(loaded.step(action)[:4], envs.step(action)[:4])


def test_keywords_override_the_stored_ones(small):
    saved(small(SHORT, spin_up=False))
    env = load_checkpoint("run.h5", observation="time", max_episode_steps=3)
    observation, _, _, truncated, _ = env.step([0.0])
    assert observation == pytest.approx(0.3) and truncated
    envs = load_checkpoint("run.h5", num_envs=2)
    assert envs.step([0.0, 0.1])[4]["time"] == pytest.approx([0.3, 0.3])
    with pytest.raises(InputError, match="reynolds"):
        load_checkpoint("run.h5", reynols=20)


def test_an_episode_past_the_default_limit_gets_none(small):
    saved(small(SHORT, spin_up=False, max_episode_steps=-1), steps=5)
    assert not load_checkpoint("run.h5").step([0.0])[3]


def test_a_cost_function_must_be_passed_again(small):
    def cost(q):
        return q["lift"] ** 2

    env = saved(small(cost=cost, spin_up=False))
    with pytest.raises(InputError, match=r"load_checkpoint\(path, cost=\.\.\.\)"):
        load_checkpoint("run.h5")
    assert load_checkpoint("run.h5", cost=cost).step([0.1])[1] == env.step([0.1])[1]


def test_a_flows_keyword_that_no_file_can_hold_must_be_passed_again(small_flow, register):
    def make_flow(*, inlet=small_flow.inflow["inlet"]):
        return replace(small_flow, inflow={"inlet": inlet})

    def slow(x, y):
        return 0.5, 0.0

    env = saved(gym.make(register(make_flow), inlet=slow, spin_up=False))
    with pytest.raises(InputError, match=r"inlet=\.\.\."):
        load_checkpoint("run.h5")
    assert load_checkpoint("run.h5", inlet=slow).step([0.1])[1] == env.step([0.1])[1]


def test_a_flow_that_is_not_registered_is_asked_for(small):
    env = saved(small(spin_up=False))
    change_settings(lambda settings: settings.update(id="mylab/Other-v0"))
    with pytest.raises(InputError, match=r"mylab/Other-v0.*hydroenv\.register.*id="):
        load_checkpoint("run.h5")
    assert load_checkpoint("run.h5", id=env.spec.id).step([0.1])[1] == env.step([0.1])[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda settings: settings.update(id="this:Cavity-v0"), "names a module"),
        (lambda settings: settings["keywords"].update(flow="this:s"), "lacks: flow"),
        (lambda settings: settings["keywords"].update(cost="this:s"), "pass it again"),
        (lambda settings: settings["keywords"].update(vectorization_mode="async"), "lacks"),
        (lambda settings: settings.pop("keywords"), "damaged"),
    ],
)
def test_a_file_names_no_code_to_run(small, change, message):
    saved(small(spin_up=False), steps=1)
    change_settings(change)
    with pytest.raises(InputError, match=message):
        load_checkpoint("run.h5")
    assert "this" not in sys.modules


@pytest.mark.parametrize("file", ["missing.h5", DATA / "recording-format-1.h5"])
def test_another_file_is_refused(file):
    with pytest.raises(InputError, match="Cannot use the checkpoint"):
        load_checkpoint(file)


@pytest.mark.parametrize("file", ["checkpoint-format-1.h5", "checkpoint-format-2.h5"])
def test_a_file_of_an_earlier_release_goes_on_with_that_releases_defaults(file):
    with h5py.File(DATA / file) as stored:
        settings = json.loads(stored["settings"][()])
    keywords = settings["keywords"] | {"mesh": "coarse-0.1", "reward_baseline": "flow"}
    env = gym.make(settings["id"], start=DATA / file, **keywords)
    loaded = hydroenv.load_checkpoint(DATA / file)
    actions = 0.1 * random_actions(env, 2)
    assert_equal(play(loaded, actions), episode(env, actions))
    assert_equal(loaded.reset(seed=1), env.reset(seed=1, options={"start": "developed"}))
