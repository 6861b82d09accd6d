"""A policy's whole episodes, with noise on its actions, as an offline learner needs them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.info import select_entry
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.evaluation.actions import PolicyFault, checked_actions
from hydroenv.evaluation.runs import MakeController
from hydroenv.runtime.errors import InputError

_NOISE_STREAM = 0xDA7A  # Keeps the actions' noise apart from all that a flow draws from a seed.


@dataclass
class Episode:
    """One episode. It has one more observation and one more `info` than it has actions."""

    seed: int
    observations: list[np.ndarray]
    infos: list[dict[str, Any]]
    actions: list[np.ndarray] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Behaviour:
    """How the actions are chosen.

    Attributes:
        make_controller: None for actions that are drawn uniformly.
        noise: The standard deviation of the Gaussian noise that is added to each action.
    """

    make_controller: MakeController | None
    noise: float


def play(envs: FlowVectorEnv, behaviour: Behaviour, seed: int, steps: int) -> Episode:
    """Play an episode in a batch of one environment. A failed step ends the episode early.

    A larger batch would be faster, but it rounds otherwise than the single environment that Minari
    recovers. In a chaotic flow, a replay would then drift away.
    """
    rng = np.random.default_rng([seed, _NOISE_STREAM])
    shape = envs.action_space.shape or ()

    def uniform_actions(observations: np.ndarray) -> np.ndarray:
        return rng.uniform(-1, 1, shape)

    make_controller = behaviour.make_controller
    controller: Controller = make_controller(envs) if make_controller else uniform_actions
    observations, info = envs.reset(seed=seed)
    episode = Episode(seed, [observations[0]], [select_entry(info, 0)])
    has_ended = np.array([False])
    while not has_ended[0] and len(episode.actions) < steps:
        try:
            intended = checked_actions(controller, observations, envs.action_space, has_ended)
        except PolicyFault as fault:
            place = f"In the episode with seed {seed}, at step {len(episode.actions)}"
            raise InputError(f"{place}, the policy {fault.problem}.") from fault.__cause__
        noisy = intended.clip(-1, 1) + rng.normal(0, behaviour.noise, shape)
        # The flow gets the very values that are stored, so that a replay gives the same rewards.
        actions = noisy.clip(-1, 1).astype(np.float32)
        observations, rewards, _, has_ended, info = envs.step(actions)
        episode.actions.append(actions[0])
        episode.rewards.append(float(rewards[0]))
        episode.observations.append(observations[0])
        episode.infos.append(select_entry(info, 0))
    return episode
