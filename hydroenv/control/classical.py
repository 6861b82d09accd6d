"""Classical controllers with the sensors that they read, and families to search for a good one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from hydroenv.control.heaters import Merging, Opposing
from hydroenv.control.laws import Controller, FeedForward, Steady
from hydroenv.control.pd import PDController

Point = tuple[float, float]


class Classical(NamedTuple):
    """A controller that needs no training.

    Attributes:
        title: The controller's name in reports.
        keywords: The environment's keywords that provide the sensors that the controller reads.
        make: The function that makes the controller for a batch. It is called before the reset that
            starts an episode.
    """

    title: str
    keywords: Mapping[str, object]
    make: Callable[[VectorEnv], Controller]


Family = Callable[[np.ndarray, np.ndarray], Classical]
"""A function from two parameters of order 1 to a controller.

Each parameter is an array with one entry for each environment of a batch.
"""


def pd_on(title: str, sensor: str, keywords: Mapping[str, object], **gains: ArrayLike) -> Classical:
    """Return PD control without a filter. `gains` are the keywords of `PDController`."""
    return Classical(title, keywords, partial(_unfiltered_pd, sensor=sensor, gains=gains))


def pd_on_v(x: float, y: float, **gains: ArrayLike) -> Classical:
    """Return PD control from the vertical velocity at one probe."""
    return pd_on(f"PD on v at ({x:g}, {y:g})", "v_0", _observe_velocity_at([(x, y)]), **gains)


def pd_on_body(sensor: str, **gains: ArrayLike) -> Classical:
    """Return PD control from a body's lift or displacement."""
    return pd_on(f"PD on the {sensor}", sensor, {"observation": sensor}, **gains)


def pd_for_each_actuator(title: str, probes: Sequence[Point], **gains: ArrayLike) -> Classical:
    """Return PD control in which each actuator follows the vertical velocity at its own probe."""
    return pd_on(title, "v", _observe_velocity_at(probes), **gains)


def steady(action: ArrayLike) -> Classical:
    """Return open-loop control with a constant action."""
    return Classical("steady forcing", {}, partial(Steady, action=action))


def feed_forward(sensors: Sequence[str], taps: ArrayLike) -> Classical:
    """Return `FeedForward` control from some entries of the task's own observation."""
    return Classical("feed-forward", {}, partial(FeedForward, sensors=sensors, taps=taps))


def merging(opposing: ArrayLike, feeding: ArrayLike) -> Classical:
    """Return `Merging` control of convection rolls, from the task's own probes."""
    make = partial(Merging, opposing=opposing, feeding=feeding)
    return Classical("switched P on v at mid-height", {}, make)


def opposing_heaters(gain: float) -> Classical:
    """Return `Opposing` control of convection, from the task's own probes."""
    return Classical("P on v at mid-height", {}, partial(Opposing, gain=gain))


def pd_family(
    controller: Callable[..., Classical], kp: float, kd: float, shape: ArrayLike = 1
) -> Family:
    """Return the family of PD controllers whose two parameters scale the two gains.

    Args:
        controller: A function that takes the keywords `kp` and `kd`.
        kp, kd: The gains at parameters of 1.
        shape: For each actuator, a factor on both gains.
    """

    def member(kp_factor: np.ndarray, kd_factor: np.ndarray) -> Classical:
        return controller(
            kp=np.multiply.outer(kp * kp_factor, shape),
            kd=np.multiply.outer(kd * kd_factor, shape),
        )

    return member


def steady_family(first_action: ArrayLike, second_action: ArrayLike) -> Family:
    """Return the family of constant actions that are linear combinations of two actions."""

    def member(first_weight: np.ndarray, second_weight: np.ndarray) -> Classical:
        first_part = np.multiply.outer(first_weight, first_action)
        second_part = np.multiply.outer(second_weight, second_action)
        return steady(first_part + second_part)

    return member


def _observe_velocity_at(probes: Sequence[Point]) -> dict[str, object]:
    """Return the environment's keywords for an observation of the velocity at some probes."""
    return {"observation": "velocity", "probes": list(probes)}


def _unfiltered_pd(envs: VectorEnv, sensor: str, gains: Mapping[str, Any]) -> Controller:
    return PDController(envs, sensor=sensor, filter_time=0, **gains)
