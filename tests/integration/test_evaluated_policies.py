"""The policies that `evaluate` takes: functions with memory or noise, models, and faulty ones."""

import random
import re
import threading
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize
from support import ROOT

import hydroenv
from hydroenv.sb3 import make_vec_env
from hydroenv.wrappers import AgentsAsEnvs

BRIEF = {"episodes": 3, "steps": 4}
# In single precision, batches of different sizes round a share differently by up to this.
ROUND_OFF = 2e-6
TINY_PPO = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "seed": 0, "device": "cpu"}


@pytest.fixture
def task(small_flow, register):
    """The id of the small flow, with an episode of 4 actions."""
    return register(replace(small_flow, episode_steps=4))


def scores(task, policy, **keywords):
    return hydroenv.evaluate(task, policy, **BRIEF | keywords).per_episode["score"]


class Ramp:
    """A controller whose action grows with each call."""

    def __init__(self):
        self.calls = 1  # It is given with some memory, which no episode may lose.

    def __call__(self, observation):
        self.calls += 1
        return [0.1 * self.calls]


class BatchRamp:
    """The same actions as a `Ramp`, from a model."""

    def predict(self, observations, state, episode_start, deterministic):
        calls = (state or 1) + 1
        return np.full(len(observations), 0.1 * calls), calls


GLOBAL_RAMP = Ramp()
CALLS = 1
LIBRARY = ModuleType("controllers_of_the_user")
LIBRARY.ramp = Ramp()


def global_object(observation):
    return GLOBAL_RAMP(observation)


def global_number(observation):
    global CALLS
    CALLS += 1
    return [0.1 * CALLS]


def default_argument(observation, ramp=Ramp()):  # noqa: B008
    return ramp(observation)


class GlobalInMethod:
    def __call__(self, observation):
        return global_object(observation)


class ClassAttribute:
    ramp = Ramp()

    def __call__(self, observation):
        return self.ramp(observation)


class Locked(Ramp):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Resetting(Ramp):
    def __init__(self):
        self.calls = None

    def reset(self):
        self.calls = 1


def closure():
    calls = 1

    def policy(observation):
        nonlocal calls
        calls += 1
        return [0.1 * calls]

    return policy


WITH_MEMORY = {
    "object": Ramp(),
    "bound method": Ramp().__call__,
    "partial": partial(Ramp.__call__, Ramp()),
    "closure": closure(),
    "decorated closure": torch.no_grad()(closure()),
    "lambda over a global": lambda observation: GLOBAL_RAMP(observation),
    "function over a global": global_object,
    "global number": global_number,
    "global in a method": GlobalInMethod(),
    "global of another module": lambda observation: LIBRARY.ramp(observation),
    "default argument": default_argument,
    "class attribute": ClassAttribute(),
    "object with a lock": Locked(),
    "object with a reset": Resetting(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", WITH_MEMORY)
def test_every_episode_starts_with_the_memory_as_it_was_given(task, kind):
    expected = scores(task, BatchRamp())
    for _ in range(2):
        assert_equal(scores(task, WITH_MEMORY[kind]), expected)
    assert (GLOBAL_RAMP.calls, CALLS) == (1, 1)


def test_a_pd_controller_may_be_made_for_one_environment_or_for_the_batch(task):
    alone = hydroenv.PDController(gym.make(task), kp=1, kd=0.1)
    batched = hydroenv.PDController(gym.make_vec(task, 3), kp=1, kd=0.1)
    assert_equal(scores(task, alone), scores(task, batched))
    assert_equal(scores(task, alone), scores(task, lambda observation: alone(observation)))


def endless_ramp():
    calls = 1
    while True:
        calls += 1
        yield [0.1 * calls]


def test_memory_that_cannot_be_copied_is_a_departure(task):
    actions = endless_ramp()
    with pytest.warns(UserWarning, match="cannot be copied"):
        result = hydroenv.evaluate(task, lambda _: next(actions), **BRIEF)
    assert result.departures["policy_repeats"] is False


class Remote:
    """A controller whose memory lies elsewhere, as in another process."""

    def __deepcopy__(self, memo):
        return self

    def reset(self):
        self.actions = endless_ramp()

    def __call__(self, observation):
        return next(self.actions)


@pytest.mark.filterwarnings("error")
def test_episodes_that_share_a_memory_run_in_turn_after_a_reset(task):
    result = hydroenv.evaluate(task, Remote(), **BRIEF)
    assert_allclose(result.per_episode["score"], scores(task, BatchRamp()), atol=ROUND_OFF)
    assert result.departures == BRIEF


GENERATOR = np.random.default_rng(1)
LEGACY_GENERATOR = np.random.RandomState(1)
PYTHON_GENERATOR = random.Random(1)
TORCH_GENERATOR = torch.Generator()
SPACE = gym.spaces.Box(0, 1, (1,))
WITH_NOISE = {
    "NumPy's generator": lambda _: GENERATOR.random(1),
    "its bound method": partial(lambda draw, _: draw(1), GENERATOR.random),
    "NumPy's old generator": lambda _: LEGACY_GENERATOR.rand(1),
    "Python's generator": lambda _: [PYTHON_GENERATOR.random()],
    "PyTorch's generator": lambda _: torch.rand(1, generator=TORCH_GENERATOR),
    "a space": lambda _: SPACE.sample(),
    "NumPy's global": lambda _: np.random.rand(1),  # noqa: NPY002
    "Python's global": lambda _: [random.random()],
    "PyTorch's global": lambda _: torch.rand(1),
}


def generator_states():
    return [
        GENERATOR.bit_generator.state,
        LEGACY_GENERATOR.get_state(),
        PYTHON_GENERATOR.getstate(),
        TORCH_GENERATOR.get_state().numpy(),
        SPACE.np_random.bit_generator.state,
        np.random.get_state(),  # noqa: NPY002
        random.getstate(),
        torch.get_rng_state().numpy(),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", WITH_NOISE)
def test_each_episode_draws_its_own_noise_and_the_run_repeats(task, kind):
    policy = WITH_NOISE[kind]
    same_start = {"start": "steady", "perturbation": 0}
    states = generator_states()
    first = scores(task, policy, **same_start)
    assert np.diff(np.sort(first)).min() > 10 * ROUND_OFF
    assert_equal(generator_states(), states)
    policy(None)  # The caller's own draws change nothing.
    assert_equal(scores(task, policy, **same_start), first)


def test_the_noise_changes_from_step_to_step(task):
    first_draw = []

    def repeating(observation):
        first_draw.append(GENERATOR.random())
        return first_draw[0]

    assert (scores(task, repeating) != scores(task, lambda _: GENERATOR.random())).all()


def test_a_models_noise_repeats(task):
    class Noisy:
        def predict(self, observations, state, episode_start, deterministic):
            return GENERATOR.random(len(observations)) * random.random(), None

    states = generator_states()
    assert_equal(scores(task, Noisy()), scores(task, Noisy()))
    assert_equal(generator_states(), states)


def test_a_function_under_agents_as_envs_acts_for_each_agent(small_flow, register):
    id = register(replace(small_flow, actuators=[*small_flow.actuators] * 2, episode_steps=4))
    ramp = Ramp()
    for_both = scores(id, lambda observation: ramp(observation) * 2, spin_up=False)
    assert_equal(scores(id, ramp, wrappers=[AgentsAsEnvs], spin_up=False), for_both)


def test_a_model_trained_on_the_plain_id_scores_as_in_the_manuals_loop(task):
    model = PPO("MlpPolicy", gym.make(task), **TINY_PPO).learn(16)
    with torch.no_grad():
        model.policy.action_net.weight *= 30  # So short a training leaves the actions near 0.
    result = hydroenv.evaluate(task, model)
    assert result.departures == {}
    assert "official result" in str(result)

    page = (ROOT / "docs" / "benchmark.md").read_text(encoding="utf-8")
    snippets = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    manual = {"__name__": "manual"}
    exec(next(snippet for snippet in snippets if "def plain_score" in snippet), manual)

    def act(observation):
        return model.predict(observation, deterministic=True)[0]

    by_hand = manual["plain_score"](task, act)
    assert abs(result.score.mean) > 100 * ROUND_OFF
    assert result.score == approx(by_hand, abs=ROUND_OFF)
    assert_allclose(scores(task, act, episodes=10), result.per_episode["score"], atol=ROUND_OFF)


def test_a_models_normalisation_is_applied_and_stays_frozen(task):
    envs = VecNormalize(make_vec_env(task, 2, seed=0))
    model = PPO("MlpPolicy", envs, **TINY_PPO).learn(16)
    statistics = deepcopy(envs.obs_rms)

    def act(observation):
        normalised = (observation - statistics.mean) / np.sqrt(statistics.var + envs.epsilon)
        return model.predict(normalised.clip(-10, 10), deterministic=True)[0]

    result = hydroenv.evaluate(task, model, **BRIEF)
    assert result.departures == BRIEF
    assert_allclose(result.per_episode["score"], scores(task, act), atol=1e-6)
    assert np.abs(result.per_episode["score"] - scores(task, model.policy)).min() > 1e-5
    assert_equal(vars(envs.obs_rms), vars(statistics))
    assert envs.training


class Recurrent(torch.nn.Module):
    """An LSTM that follows the convention of `RecurrentPPO.predict`."""

    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(2, 4)
        self.calls = []

    @torch.no_grad()
    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        self.calls.append((observation.shape, episode_start.tolist(), deterministic))
        if state is None:
            state = np.zeros((2, 1, len(observation), 4), np.float32)
        memory = tuple(torch.as_tensor(part * ~episode_start[:, None]) for part in state)
        output, memory = self.lstm(torch.as_tensor(observation)[None], memory)
        return output[0, :, :1].numpy(), tuple(part.numpy() for part in memory)


def test_a_recurrent_model_carries_its_state_on_the_whole_batch(task):
    torch.manual_seed(0)
    model = Recurrent()
    batched = scores(task, model)
    assert model.calls == [((3, 2), [step == 0] * 3, True) for step in range(4)]
    memory = None

    @torch.no_grad()
    def alone(observation):
        nonlocal memory
        output, memory = model.lstm(torch.as_tensor(observation)[None], memory)
        return output[0, :1]

    assert_allclose(batched, scores(task, alone), atol=1e-6)


def test_a_model_of_another_flow_or_of_other_spaces_is_refused(task):
    model = PPO("MlpPolicy", gym.make(task), **TINY_PPO)
    with pytest.raises(hydroenv.InputError, match=f"is for {task}, not hydroenv/CylinderJets"):
        hydroenv.evaluate("CylinderJets", model)
    with pytest.raises(hydroenv.InputError, match=r"observation space is .*\(2,\).*\(1,\)"):
        hydroenv.evaluate(task, model, observation="control")


class Faulty:
    """A function that goes wrong at its third call, in the episode that starts with some lift."""

    def __init__(self, fault, lift):
        self.fault = fault
        self.lift = lift
        self.seen = []

    def __call__(self, observation):
        self.seen.append(observation)
        is_due = len(self.seen) == 3 and self.seen[0][1] == self.lift
        return self.fault() if is_due else [0.0]


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (lambda: [np.nan], "returned an action with a NaN"),
        (lambda: [0, 0], r"returned the shape \(2,\) instead of \(1,\)"),
        (lambda: None, "returned None instead of real numbers"),
        (lambda: [0, [0]], "returned .*, which is no array"),
        (lambda: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_function_is_reported_with_the_episode_and_the_step(task, fault, problem):
    envs = gym.make_vec(task, 3, precision="single")
    observations, _ = envs.reset(seed=2**40, options={"perturbation": 0.01})
    message = f"In episode 1, at step 2, the policy {problem}"
    with pytest.raises(hydroenv.InputError, match=message) as caught:
        hydroenv.evaluate(task, Faulty(fault, lift=observations[1, 1]), **BRIEF)
    if "raised" in problem:
        assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda: (np.array([0, 0, np.nan]), None), "In episode 2, at step 0, .* NaN"),
        (lambda: (np.zeros((1, 1)), None), r"episodes 0 to 2, at step 0, .* \(1, 1\) instead"),
        (lambda: np.zeros(3), r"not \(actions, state\)"),
        (lambda: {}["key"], "episodes 0 to 2, at step 0, the policy raised KeyError"),
    ],
)
def test_a_faulty_model_is_reported(task, predict, message):
    class Model:
        def predict(self, observations, state, episode_start, deterministic):
            return predict()

    with pytest.raises(hydroenv.InputError, match=message):
        hydroenv.evaluate(task, Model(), **BRIEF)
