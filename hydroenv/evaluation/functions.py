"""A user's function of one observation, as the controller of a batch."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import ArrayLike

from hydroenv.envs.base import unwrap_flow
from hydroenv.evaluation.actions import EpisodesInterfere, as_action_array, blaming_the_policy
from hydroenv.evaluation.memory import Holdings, Memory
from hydroenv.evaluation.noise import Noise

PolicyFunction = Callable[[np.ndarray], ArrayLike]
_ROUND_OFF = 1e-6  # By this much, two calls on the same values may differ, as on a GPU.


class _Instance:
    """A function with the memory and the noise of one episode."""

    def __init__(self, holdings: Holdings, seed: list[int]) -> None:
        self._memory = Memory(holdings)
        self._noise = Noise(holdings.generators, seed)
        self._has_started = False

    def __call__(self, observation: Any) -> object:
        with self._memory.in_place() as function, self._noise.in_place():
            if not self._has_started and hasattr(function, "reset"):
                function.reset()
            self._has_started = True
            return function(deepcopy(observation))


class FunctionController:
    """A controller that calls a function for each row of a batch, with a memory for each row.

    Some memory cannot be copied, such as that of another process. To notice that, a witness
    repeats the first row after all the others. Unless the two agree, the rows affect each other.

    Raises:
        EpisodesInterfere: From a call, if the batch has several episodes and the witness disagrees.
    """

    def __init__(self, function: PolicyFunction, envs: VectorEnv) -> None:
        self._holdings = Holdings(function)
        self._envs = envs
        self._instances: list[_Instance] = []
        self._witness: _Instance | None = None

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        if not self._instances:
            self._start()
        rows = list(iterate(self._envs.observation_space, observations))
        actions = [
            self._act(instance, rows[row], row) for row, instance in enumerate(self._instances)
        ]
        if self._witness:
            repeated = self._act(self._witness, rows[0], 0)
            if not np.allclose(repeated, actions[0], rtol=0, atol=_ROUND_OFF, equal_nan=True):
                raise EpisodesInterfere
        return np.array(actions)

    def _start(self) -> None:
        """Make the instances. The reset has happened by now, so the seeds are known."""
        native: Any = unwrap_flow(self._envs)
        rows_per_episode = self._envs.num_envs // native.num_envs
        seeds = [
            [native.np_random_seed + episode, row]
            for episode in range(native.num_envs)
            for row in range(rows_per_episode)
        ]
        self._instances = [_Instance(self._holdings, seed) for seed in seeds]
        if native.num_envs > 1:
            self._witness = _Instance(self._holdings, seeds[0])

    def _act(self, instance: _Instance, observation: object, row: int) -> np.ndarray:
        with blaming_the_policy(row):
            returned = instance(observation)
        # A function may fill one array again and again, so the action is copied.
        return as_action_array(returned, self._envs.single_action_space.shape or (), row).copy()
