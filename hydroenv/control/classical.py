"""A classical controller with the sensors that it reads, and families in which to search for one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from hydroenv.control.laws import Controller, FeedForward, Merging, Steady
from hydroenv.control.pd import PDController

Point = tuple[float, float]


class Classical(NamedTuple):
    """A controller that needs no training.

    Attributes:
        keywords: The environment's keywords that give it its sensors.
        make: Returns the controller for a batch. It is called before an episode's reset.
    """

    title: str
    keywords: Mapping[str, object]
    make: Callable[[VectorEnv], Controller]


Family = Callable[[np.ndarray, np.ndarray], Classical]
"""Controllers with two parameters of about size 1, each given for every environment of a batch."""


def pd_on(title: str, sensor: str, keywords: Mapping[str, object], **gains: ArrayLike) -> Classical:
    """Return PD control without a filter. `gains` are the keywords of `PDController`."""
    return Classical(title, keywords, partial(_unfiltered_pd, sensor=sensor, gains=gains))


def pd_on_v(x: float, y: float, **gains: ArrayLike) -> Classical:
    """Return PD control from the vertical velocity at one probe."""
    return pd_on(f"PD on v at ({x:g}, {y:g})", "v_0", _velocity_at([(x, y)]), **gains)


def pd_on_body(sensor: str, **gains: ArrayLike) -> Classical:
    """Return PD control from a body's lift or displacement."""
    return pd_on(f"PD on the {sensor}", sensor, {"observation": sensor}, **gains)


def pd_for_each_actuator(title: str, probes: Sequence[Point], **gains: ArrayLike) -> Classical:
    """Return PD control in which each actuator follows the vertical velocity at its own probe."""
    return pd_on(title, "v", _velocity_at(probes), **gains)


def steady(action: ArrayLike) -> Classical:
    return Classical("steady forcing", {}, partial(Steady, action=action))


def feed_forward(probes: Sequence[Point], taps: ArrayLike) -> Classical:
    return Classical("feed-forward", _velocity_at(probes), partial(FeedForward, taps=taps))


def merging(probes: Sequence[Point], opposing: ArrayLike, feeding: ArrayLike) -> Classical:
    make = partial(Merging, opposing=opposing, feeding=feeding)
    return Classical("switched P on v at mid-height", _velocity_at(probes), make)


def pd_family(
    controller: Callable[..., Classical], kp: float, kd: float, shape: ArrayLike = 1
) -> Family:
    """Return a family with gains of about these sizes, along one shape of the action."""

    def member(first: np.ndarray, second: np.ndarray) -> Classical:
        return controller(
            kp=np.multiply.outer(kp * first, shape), kd=np.multiply.outer(kd * second, shape)
        )

    return member


def steady_family(first_action: ArrayLike, second_action: ArrayLike) -> Family:
    """Return the family of steady actions that two of them span."""

    def member(first: np.ndarray, second: np.ndarray) -> Classical:
        return steady(
            np.multiply.outer(first, first_action) + np.multiply.outer(second, second_action)
        )

    return member


def _velocity_at(probes: Sequence[Point]) -> dict[str, object]:
    return {"observation": "velocity", "probes": list(probes)}


def _unfiltered_pd(envs: VectorEnv, sensor: str, gains: Mapping[str, Any]) -> Controller:
    return PDController(envs, sensor=sensor, filter_time=0, **gains)
