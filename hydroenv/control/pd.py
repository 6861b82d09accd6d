"""Proportional-derivative control."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.checks import choice, number
from hydroenv.runtime.errors import InputError


class PDController:
    """A proportional-derivative controller: action = kp e + kd de/dt, clipped to a limit.

    The error e is the setpoint minus a sensor's reading. Call the controller with each observation
    in turn. It serves one environment or a batch.

    Args:
        env: The environment or the batch. The controller reads the names of its sensors, its action
            interval and the shape of its actions.
        kp, kd: The gains. Each is a number, or an array in the shape of the action for gains that
            differ across actuators or across a batch. A last axis of length 1 may be left out.
        sensor: One of the environment's `observation_names`. The default is the last name, which is
            the lift if the forces are observed. To give each actuator its own sensor, pass a list
            of names, or a name without its number: "T" stands for "T_0", "T_1" and so on.
        setpoint: The reading to hold.
        filter_time: The time constant of the first-order filter on the derivative, or 0 for no
            filter. By default, the action interval.
        limit: The magnitude at which the action is clipped.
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
        action_shape, observation_names, action_interval = _describe(env)
        if not action_shape[-1]:
            raise InputError("A PD controller needs an actuator, and this flow has none.")
        self._shape = action_shape
        self._dt = action_interval
        self._sensor_indices = _sensor_indices(
            sensor or observation_names[-1], observation_names, num_actuators=action_shape[-1]
        )
        self._kp = self._per_action("kp", kp)
        self._kd = self._per_action("kd", kd)
        self._setpoint = self._per_action("setpoint", setpoint)
        self._limit = number("limit", limit)
        if filter_time is None:
            filter_time = self._dt
        filter_time = number("filter_time", filter_time, or_zero=True)
        # The share of the filtered rate that outlasts one action. A time of 0 turns the filter off.
        self._filter_decay = np.exp(-self._dt / filter_time) if filter_time else 0.0
        self._last_error = np.full(self._shape, np.nan)  # NaN until an episode's first observation.
        self._error_rate = np.zeros(self._shape)

    def reset(self, mask: ArrayLike = True) -> None:
        """Forget the past errors. Call this at the start of an episode.

        Args:
            mask: For each environment of a batch, whether to reset it. By default, all are reset.
        """
        is_reset = np.asarray(mask, dtype=bool)
        batch_shape = self._shape[:-1]
        if is_reset.size not in (1, prod(batch_shape)):
            raise InputError(f"The mask needs one entry for each environment, not {is_reset.size}.")
        rows = is_reset.reshape(*batch_shape, 1) if is_reset.size > 1 else is_reset.item()
        self._last_error = np.where(rows, np.nan, self._last_error)
        self._error_rate = np.where(rows, 0, self._error_rate)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        readings = np.asarray(observation, dtype=float)[..., self._sensor_indices]
        # A batch of one and a single environment both accept [entry] as well as [1, entry]. So the
        # readings take the controller's batch shape, and the action takes back the observation's.
        error = self._setpoint - readings.reshape(*self._shape[:-1], len(self._sensor_indices))
        # The rate is 0 at an episode's first step, which avoids a derivative kick.
        unfiltered_rate = np.nan_to_num(error - self._last_error) / self._dt
        decay = self._filter_decay
        self._error_rate = decay * self._error_rate + (1 - decay) * unfiltered_rate
        self._last_error = error
        action = (self._kp * error + self._kd * self._error_rate).clip(-self._limit, self._limit)
        return action.reshape(*readings.shape[:-1], -1)

    def predict(
        self,
        observation: ArrayLike,
        state: object = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Return the action and None, as Stable-Baselines3's `evaluate_policy` expects."""
        if episode_start is not None:
            self.reset(episode_start)
        return self(observation), None

    def _per_action(self, name: str, values: ArrayLike) -> np.ndarray:
        """Return a checked gain or setpoint, with one entry for each entry of the action."""
        array = np.asarray(values)
        if (*array.shape, 1) == self._shape:
            array = array[..., None]
        shape_fits = array.shape in ((), self._shape[-1:], self._shape)
        if not shape_fits or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
            raise InputError(f"{name} must be a number or an array {self._shape}, not {values!r}.")
        return np.broadcast_to(array.astype(float), self._shape)


def _describe(env: Any) -> tuple[tuple[int, ...], list[str], float]:
    """Return the shape of an environment's actions, its observation's names and its interval.

    Args:
        env: A Gymnasium environment, or a batch of Gymnasium's or of Stable-Baselines3's.
    """
    sim = env.unwrapped
    action_shape = sim.action_space.shape
    if hasattr(sim, "env_method"):  # Stable-Baselines3's batch has the space of one environment.
        action_shape = (sim.num_envs, *action_shape)
        sim = sim.get_attr("unwrapped")[0]
    if hasattr(sim, "get_attr"):  # A batch of separate environments.
        names = sim.get_attr("observation_names")[0]
        return action_shape, names, sim.get_attr("action_interval")[0]
    return action_shape, sim.observation_names, sim.action_interval


def _sensor_indices(sensor: str | Sequence[str], names: list[str], num_actuators: int) -> list[int]:
    """Return the indices of the observation's entries to read: one in all, or one per actuator."""
    if isinstance(sensor, str):
        numbered_names = [name for name in names if name.rpartition("_")[0] == sensor]
        chosen_names = numbered_names or [sensor]
    else:
        chosen_names = np.ravel(sensor).tolist()
    if len(chosen_names) not in (1, num_actuators):
        raise InputError(
            f"sensor must name one reading, or one for each of {num_actuators} actuators, but "
            f"{sensor!r} names {len(chosen_names)}."
        )
    return [names.index(choice("sensor", name, names)) for name in chosen_names]
