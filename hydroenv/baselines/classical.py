"""The best classical controller that was found for each task, as docs/benchmark.md describes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hydroenv.baselines.controllers import FeedForward, Merging, Steady
from hydroenv.control.pd import PDController
from hydroenv.control.rollout import Controller
from hydroenv.flows.levels import LEVELS
from hydroenv.flows.turbulence import FRICTION_SPEED
from hydroenv.runtime.errors import InputError


class Classical(NamedTuple):
    """Attributes:
    keywords: Those of the sensors that it reads.
    make: Gives it for a batch, before an episode's reset.
    """

    title: str
    keywords: dict[str, Any]
    make: Callable[[Any], Controller]


def on_v(x: float, y: float, **gains: Any) -> Classical:
    sensors = {"observation": "velocity", "probes": [(x, y)]}
    return Classical(f"PD on v at ({x:g}, {y:g})", sensors, _pd("v_0", **gains))


def on_body(sensor: str, **gains: Any) -> Classical:
    return Classical(f"PD on the {sensor}", {"observation": sensor}, _pd(sensor, **gains))


def steady(action: Any) -> Classical:
    return Classical("steady forcing", {}, partial(Steady, action=action))


def feed_forward(probes: list[tuple[float, float]], taps: Any) -> Classical:
    sensors = {"observation": "velocity", "probes": probes}
    return Classical("feed-forward", sensors, partial(FeedForward, taps=taps))


def merging(**gains: Any) -> Classical:
    above_heaters = [((i + 0.5) * np.pi / 12, 0.5) for i in range(12)]
    sensors = {"observation": "velocity", "probes": above_heaters}
    return Classical("switched P on v at mid-height", sensors, partial(Merging, **gains))


def opposition() -> Classical:
    """The wall's v is minus that at 15 wall units (Choi, Moin and Kim 1994)."""
    return Classical("opposition", {"observation": "fluctuation"}, _pd("v'", kp=1 / FRICTION_SPEED))


def in_each_segment(title: str, probes: list[tuple[float, float]], **gains: Any) -> Classical:
    """Each actuator of a span follows the v at its own probe."""
    return Classical(title, {"observation": "velocity", "probes": probes}, _pd("v", **gains))


def _pd(sensor: str, **gains: Any) -> Callable[[Any], Controller]:
    return partial(PDController, sensor=sensor, filter_time=0, **gains)


CLASSICAL: dict[tuple[str, str], Classical] = {
    ("CylinderRotary-v0", "easy"): on_v(2, 0, kp=-0.651, kd=-0.051),
    ("CylinderJets-v0", "easy"): on_v(2, 0, kp=-0.527, kd=0.127),
    ("ChannelCylinderJets-v0", "easy"): on_v(1.5, 0, kp=-0.694, kd=0.212),
    ("ChannelCylinderJets-v0", "medium"): on_v(1.5, 0, kp=-0.26, kd=0.01),
    ("ChannelCylinderJets-v0", "hard"): on_v(1.5, 0, kp=-0.199, kd=-0.085),
    ("Cavity-v0", "easy"): on_v(0.1, 0, kp=11.314, kd=-1.323),
    ("Pinball-v0", "easy"): steady([-0.09, -1, 1]),
    ("Pinball-v1", "easy"): steady([0, -0.12, 0.12]),
    ("RayleighBenard-v0", "easy"): merging(opposing=2.255, feeding=59.1),
    ("RayleighBenard-v0", "medium"): merging(opposing=2, feeding=24),
    ("RayleighBenard-v0", "hard"): merging(opposing=2.749, feeding=111.7),
    ("BackwardStep-v0", "easy"): feed_forward(
        [(-0.6, 0.25), (-0.6, 0.1)],
        [
            [-1.11, 2.72, 2.66, -6.72],
            [-1.59, -0.78, 6.03, 0.54],
            [4.83, 1.75, 1.13, 5.35],
            [6.15, -3.39, 2.26, -7.24],
            [6.17, -0.09, 6.99, -1.06],
        ],
    ),
    ("Airfoil-v0", "easy"): steady([0.95, -1.0, 0.05]),
    ("AirfoilGust-v0", "easy"): on_body(
        "lift", kp=[0.311, 0, -0.311], kd=[-0.016, 0, 0.016], setpoint=0.419
    ),
    ("ElasticCylinder-v0", "easy"): on_body("displacement", kp=0.849, kd=1.389),
    **{
        key: controller
        for level in LEVELS
        for key, controller in {
            ("CylinderJets3D-v0", level): in_each_segment(
                "PD on v at (2, 0)", [(2, 0)], kp=-0.25, kd=-0.1
            ),
            ("RayleighBenard3D-v0", level): in_each_segment(
                "P on v at mid-height", [((i + 0.5) * np.pi / 8, 0.5) for i in range(8)], kp=10
            ),
            ("TurbulentChannel-v0", level): opposition(),
        }.items()
    },
}


def classical(id: str, level: str | None) -> Classical:
    if (key := (id.removeprefix("hydroenv/"), level or "easy")) not in CLASSICAL:
        raise InputError(
            f"No classical controller ships for {id} at the level {key[1]!r}. Pass a "
            "hydroenv.PDController of your own, or train a policy with `hydroenv train`."
        )
    return CLASSICAL[key]
