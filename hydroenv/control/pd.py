"""Proportional-derivative control."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.checks import choice, number
from hydroenv.runtime.errors import InputError


class PDController:
    """action = kp e + kd de/dt, saturated, where e is the setpoint less a sensor's reading.

    Call it with each observation in turn, of one environment or of a batch.

    Args:
        env: The environment or batch, for its sensors, interval and shape of action.
        kp, kd: Numbers, or arrays in the shape of the action, for gains that differ across
            actuators or a batch. A last axis of length 1 may be left out.
        sensor: One of the environment's `observation_names`; by default the last, which among
            forces is the lift. For each actuator to have its own, a list of them, or the name
            without its number: "T" stands for "T_0", "T_1" and so on.
        setpoint: The reading to hold.
        filter_time: The time constant of the derivative's first-order filter; by default, the
            action interval.
        limit: The size at which the action saturates.
    """

    def __init__(
        self,
        env: Any,
        kp: ArrayLike,
        kd: ArrayLike = 0.0,
        *,
        sensor: str | Sequence[str] | None = None,
        setpoint: float = 0.0,
        filter_time: float | None = None,
        limit: float = 1.0,
    ) -> None:
        sim = env.unwrapped
        if hasattr(sim, "env_method"):  # Stable-Baselines3's batch.
            shape, sim = (sim.num_envs, *sim.action_space.shape), sim.get_attr("unwrapped")[0]
        else:
            shape = sim.action_space.shape
        names, self._dt = (
            sim.get_attr(name)[0] if hasattr(sim, "get_attr") else getattr(sim, name)
            for name in ("observation_names", "action_interval")
        )
        self._shape: tuple[int, ...] = shape
        self._index = _indices(sensor or names[-1], names, shape[-1])
        self._kp, self._kd = self._per_action("kp", kp), self._per_action("kd", kd)
        self._setpoint, self._limit = self._per_action("setpoint", setpoint), number("limit", limit)
        filter_time = number(
            "filter_time", self._dt if filter_time is None else filter_time, or_zero=True
        )
        self._memory = np.exp(-self._dt / filter_time) if filter_time else 0.0
        self._error, self._rate = np.full(self._shape, np.nan), np.zeros(self._shape)

    def reset(self, mask: ArrayLike = True) -> None:
        """Forget the past, at the start of an episode: of every environment, or of some."""
        forget = np.asarray(mask, dtype=bool)
        if forget.size not in (1, prod(self._shape[:-1])):
            raise InputError(f"The mask needs one entry for each environment, not {forget.size}.")
        rows = forget.reshape(*self._shape[:-1], 1) if forget.size > 1 else forget.item()
        self._error, self._rate = np.where(rows, np.nan, self._error), np.where(rows, 0, self._rate)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        readings = np.asarray(observation, dtype=float)[..., self._index]
        error = self._setpoint - readings.reshape(*self._shape[:-1], len(self._index))
        slope = np.nan_to_num(error - self._error) / self._dt  # Zero at first: no kick.
        self._error, self._rate = error, self._memory * self._rate + (1 - self._memory) * slope
        action = (self._kp * error + self._kd * self._rate).clip(-self._limit, self._limit)
        return action.reshape(*readings.shape[:-1], -1)

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """As a Stable-Baselines3 policy, for its `evaluate_policy`."""
        if episode_start is not None:
            self.reset(episode_start)
        return self(observation), None

    def _per_action(self, name: str, values: ArrayLike) -> np.ndarray:
        array = np.asarray(values)
        if (*array.shape, 1) == self._shape:
            array = array[..., None]
        fits = array.shape in ((), self._shape[-1:], self._shape)
        if not fits or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise InputError(f"{name} must be a number or an array {self._shape}, not {values!r}.")
        return np.broadcast_to(array.astype(float), self._shape)


def _indices(sensor: str | Sequence[str], names: list[str], actuators: int) -> list[int]:
    """Of one entry of the observation, or of one for each actuator."""
    numbered = [name for name in names if name.rpartition("_")[0] == str(sensor)]
    chosen = (numbered or [sensor]) if isinstance(sensor, str) else np.ravel(sensor).tolist()
    if len(chosen) not in (1, actuators):
        raise InputError(
            f"sensor must name one reading, or one for each of {actuators} actuators, but "
            f"{sensor!r} names {len(chosen)}."
        )
    return [names.index(choice("sensor", name, names)) for name in chosen]
