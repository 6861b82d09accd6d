"""The test episodes of one controller."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from tqdm import tqdm

from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.evaluation.actions import PolicyFault, checked_actions
from hydroenv.evaluation.step_log import StepLog
from hydroenv.fem.fields import Fields
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress

EPISODES = 10
FIRST_SEED = 2**40  # Far above any seed that a training uses.
# This perturbation puts a test's start off the attractor, whose states any training may have seen.
PERTURBATION = 0.01

# The approximate memory of one action of one episode. The controls are held twice at the end.
_BYTES_PER_STEP = 400
_BYTES_PER_ACTUATOR = 16

MakeController = Callable[[Any], Controller]
"""A function that returns a batch's controller for one episode. It is called before the reset.

Its argument is the native batch, or the outermost wrapper if there are wrappers.
"""
Wrap = Callable[[VectorEnv], VectorEnv]


@dataclass(frozen=True, kw_only=True)
class TestEpisodes:
    """The episodes to run. The defaults are those of the benchmark's protocol.

    Attributes:
        count: The number of episodes.
        steps: The number of actions in each episode.
        first_seed: Episode i has the seed `first_seed + i`.
        perturbation: The size of the perturbation that is added to each start.
        reynolds: The Reynolds number of every episode, or None to let each reset draw one.
    """

    count: int
    steps: int
    first_seed: int = FIRST_SEED
    perturbation: float = PERTURBATION
    reynolds: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Runs:
    """What a controller did in each test episode. From a failed step on, an episode holds NaN.

    Attributes:
        episodes: The episodes that were run.
        means: [episode, action] the reward, the cost and each quantity, summed over the bodies.
        signals: [episode, action] the lift, the shear or the displacement at each action's end.
        time, control: [episode, action, ...] the time and the controls at each action's end.
        substeps: [episode, action] the number of time steps.
        completed: [episode] the number of actions before the first step that failed.
        last_fields: The first episode's flow after its last completed action.
        departures: The ways in which the controller was run otherwise than the protocol says.
    """

    episodes: TestEpisodes
    means: dict[str, np.ndarray]
    signals: dict[str, np.ndarray]
    time: np.ndarray
    control: np.ndarray
    substeps: np.ndarray
    completed: np.ndarray
    last_fields: Fields
    departures: Mapping[str, object]

    @property
    def failed(self) -> np.ndarray:
        """[episode] whether a step ran out of substeps."""
        return self.completed < self.episodes.steps

    def curves(self, name: str) -> np.ndarray:
        """Return a quantity as [episode, action], for a plot."""
        return (self.means | self.signals)[name]


def run_episodes(
    envs: FlowVectorEnv,
    make_controller: MakeController,
    episodes: TestEpisodes,
    title: str,
    wrappers: Sequence[Wrap] = (),
) -> Runs:
    """Run the episodes, as many at a time as the batch has environments.

    The figures are read from the native batch, so no wrapper changes how a cost is counted.
    """
    bytes_per_step = _BYTES_PER_STEP + _BYTES_PER_ACTUATOR * batch_of(envs).physics.num_actions
    job = f"{episodes.count:,} episodes of {episodes.steps:,} actions"
    total_steps = episodes.count * episodes.steps
    require_memory(total_steps * bytes_per_step, job, "use fewer episodes or steps")

    log = StepLog(envs, episodes.steps)
    wrapped = _wrap(log, wrappers)
    logged = []
    try:
        with progress(title, "actions", total_steps) as bar:
            for first_episode in range(0, episodes.count, envs.num_envs):
                controller = make_controller(wrapped if wrappers else envs)
                _run_batch(wrapped, log, controller, episodes, first_episode, bar)
                logged.append(log.steps)
    finally:
        wrapped.close()  # A recorder writes its files now. The native batch stays open.

    def joined(tables: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    return Runs(
        episodes=episodes,
        means=joined([steps.means for steps in logged]),
        signals=joined([steps.signals for steps in logged]),
        time=np.concatenate([steps.time for steps in logged]),
        control=np.concatenate([steps.control for steps in logged]),
        substeps=np.concatenate([steps.substeps for steps in logged]),
        completed=np.concatenate([steps.completed for steps in logged]),
        last_fields=logged[0].last_state.fields[0],
        departures={"wrappers": _wrapper_names(wrapped, log)} if wrappers else {},
    )


def _run_batch(
    envs: VectorEnv,
    log: StepLog,
    controller: Controller,
    episodes: TestEpisodes,
    first_episode: int,
    bar: tqdm,
) -> None:
    """Run one episode in each environment of the batch under the log.

    Args:
        envs: The log, or the outermost wrapper around it.
        first_episode: The number of the episode that the first environment runs.
    """
    options = {"perturbation": episodes.perturbation, "reynolds": episodes.reynolds}
    observations, _ = envs.reset(seed=episodes.first_seed + first_episode, options=options)
    rows_per_episode = envs.num_envs // log.num_envs  # A wrapper may give each agent a row.
    for step in range(episodes.steps):
        is_void = np.repeat(log.has_failed, rows_per_episode)
        try:
            actions = checked_actions(controller, observations, envs.action_space, is_void)
        except PolicyFault as fault:
            if fault.row is not None:
                place = f"episode {first_episode + fault.row // rows_per_episode}"
            elif log.num_envs == 1:
                place = f"episode {first_episode}"
            else:
                place = f"the batch of episodes {first_episode} to {log.num_envs - 1}"
            message = f"In {place}, at step {step}, the policy {fault.problem}."
            raise InputError(message) from fault.__cause__
        observations, *_ = envs.step(actions)
        bar.update(log.num_envs)
        if log.is_finished:
            return
    raise InputError(
        f"The wrappers reset the batch or skipped its steps, so it did not take {episodes.steps} "
        "steps in a row."
    )


def _wrap(log: StepLog, wrappers: Sequence[Wrap]) -> VectorEnv:
    """Return the log inside the wrappers, or raise if one of them is no vector wrapper."""
    envs: VectorEnv = log
    for wrap in wrappers:
        wrapper_class = wrap.func if isinstance(wrap, partial) else wrap
        if isinstance(wrapper_class, type) and issubclass(wrapper_class, gym.Wrapper):
            raise InputError(
                f"{wrapper_class.__name__} wraps a single environment. A batch takes vector "
                "wrappers, such as those of gymnasium.wrappers.vector."
            )
        envs = wrap(envs)
        if not isinstance(envs, VectorEnv) or envs.num_envs % log.num_envs:
            raise InputError(f"A wrapper must return the batch that it wraps, not {envs!r}.")
    if envs.action_space.shape is None:
        raise InputError(f"The wrappers must leave the actions an array, not {envs.action_space}.")
    return envs


def _wrapper_names(envs: VectorEnv, log: StepLog) -> list[str]:
    """Return the class names of the wrappers around the log, innermost first."""
    names: list[str] = []
    layer: VectorEnv | None = envs
    while layer is not None and layer is not log:
        names.insert(0, type(layer).__name__)
        layer = getattr(layer, "env", None)
    return names
