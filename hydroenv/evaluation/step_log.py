"""The innermost wrapper of an evaluation, which writes down what the flows really did."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper

from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.spec.measure import split_vectors
from hydroenv.spec.objective import linear_signals
from hydroenv.stepping.state import State

_NOT_RESULTS = ("reynolds",)
_OSCILLATING = ("lift", "shear", "displacement")


class LoggedSteps:
    """The steps of one episode in each environment. `Runs` describes the arrays.

    Args:
        info: The `info` of the reset.
        start: The batch's state after the reset.
        length: The number of actions in an episode.
        signals: The quantities whose values at the end of each action are logged, if reported.

    Attributes:
        count: The number of steps that the batch has taken since the reset.
        last_state: The batch's state after the first environment's last completed action.
    """

    def __init__(
        self, info: Mapping[str, Any], start: State, length: int, signals: Sequence[str]
    ) -> None:
        size, actuator_count = info["control"].shape
        names = [name for name in info["mean"] if name not in _NOT_RESULTS]
        shape = (size, length)
        self.means = {name: np.full(shape, np.nan) for name in ["reward", "cost", *names]}
        self.signals = {name: np.full(shape, np.nan) for name in signals if name in names}
        self.time = np.full(shape, np.nan)
        self.substeps = np.full(shape, np.nan)
        self.control = np.full((*shape, actuator_count), np.nan)
        self.completed = np.zeros(size, dtype=int)
        self.count = 0
        self.last_state = start

    def add(self, rewards: np.ndarray, info: Mapping[str, Any], state: State) -> None:
        """Write down a step, for the environments whose episodes have not failed."""
        step = self.count
        is_running = (self.completed == step) & ~info["solver_failed"]

        def summed_over_bodies(values: np.ndarray) -> np.ndarray:
            return values.reshape(len(values), -1).sum(axis=1)[is_running]

        means = info["mean"] | {"reward": rewards, "cost": info["cost"]}
        for name, table in self.means.items():
            table[is_running, step] = summed_over_bodies(means[name])
        for name, table in self.signals.items():
            table[is_running, step] = summed_over_bodies(info[name])
        self.time[is_running, step] = info["time"][is_running]
        self.substeps[is_running, step] = info["substeps"][is_running]
        self.control[is_running, step] = info["control"][is_running]
        self.completed += is_running
        self.count += 1
        if is_running[0]:
            self.last_state = state


class StepLog(VectorWrapper):
    """A wrapper that logs a native batch's first steps after each reset.

    Args:
        length: The number of steps to log.

    Attributes:
        steps: The steps since the last reset.
    """

    steps: LoggedSteps

    def __init__(self, envs: FlowVectorEnv, length: int) -> None:
        super().__init__(envs)
        self._batch = batch_of(envs)
        self._length = length

    @property
    def has_failed(self) -> np.ndarray:
        """[environment] whether a step has failed since the last reset."""
        return self.steps.completed < self.steps.count

    @property
    def is_finished(self) -> bool:
        """Whether every episode has reached its length or has failed."""
        return self.steps.count == self._length or bool(self.has_failed.all())

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        signals = [*_OSCILLATING, *linear_signals(self._batch.setup.flow)]
        start = self._batch.latest.state
        self.steps = LoggedSteps(self._summarised(info), start, self._length, signals)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        # The batch restarts a failed episode. Nothing in the new one counts, and each further
        # failure would cost a whole budget of substeps, so that episode runs without control.
        actions = self._batch.check_actions(actions)
        actions = np.where(self.has_failed[:, None], 0, actions)
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if self.steps.count < self._length:
            self.steps.add(rewards, self._summarised(info), self._batch.latest.state)
        return observations, rewards, terminated, truncated, info

    def close(self, **keywords: object) -> None:
        """Leave the native batch open, since it serves further runs."""

    def _summarised(self, info: dict[str, Any]) -> dict[str, Any]:
        """Return an `info` with the means that a summary shows, and a vector's in components."""
        means = {name: info["mean"][name] for name in self._batch.simulations.first.task.summarised}
        return info | {"mean": split_vectors(means, self._batch.setup.flow.measures)}
