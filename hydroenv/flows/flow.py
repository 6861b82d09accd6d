"""How a flow is declared, in units of its reference length and its reference speed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

Profile = Callable[[np.ndarray, np.ndarray], tuple[ArrayLike, ArrayLike]]
"""A velocity (u, v) as a function of arrays x and y."""


@dataclass(frozen=True, kw_only=True)
class Actuator:
    """A wall that moves, blows or sucks in proportion to one control.

    Attributes:
        boundary: The wall's name.
        profile: Its velocity when the control is 1.
        limit: The control that an action of 1 asks for.
        lag: The time constant with which the control follows the action.
        flux: If given, the profile is scaled so that on any mesh the volume that crosses the
            wall in unit time, inwards and outwards together, is exactly this.
    """

    boundary: str
    profile: Profile
    limit: float
    lag: float
    flux: float | None = None


@dataclass(frozen=True, kw_only=True)
class Flow:
    """A two-dimensional incompressible flow, and the task of controlling it.

    Attributes:
        meshes: Gmsh files by name. The first is the default.
        reynolds: The usual Reynolds number; the viscosity is its inverse.
        inflow: The velocity on each boundary that has one prescribed.
        walls: Boundaries without slip, at rest unless an actuator moves them.
        slip: Boundaries with free slip, each part of which is parallel to an axis.
        outlets: Boundaries where `nu du/dn - p n = 0`.
        actuators: One for each entry of the action.
        bodies: The walls whose drag and lift are measured.
        shear: The wall over which the shear sensor integrates.
        probes: The usual points of the velocity, pressure and vorticity sensors.
        observation: The usual sensor.
        lift_weight: The weight of |lift| in the cost, beside that of drag, which is 1.
        control_weight: The weight of the squared controls in the cost.
        action_interval: The usual simulated time per action.
        episode_steps: The actions in an episode.
        max_dt: The largest time step that is accurate, however calm the flow.
        settling_time: A few periods of the uncontrolled flow: the unit of its spin-up.
    """

    meshes: Mapping[str, Path]
    reynolds: float
    inflow: Mapping[str, Profile]
    walls: Sequence[str]
    slip: Sequence[str] = ()
    outlets: Sequence[str]
    actuators: Sequence[Actuator]
    bodies: Sequence[str]
    shear: str
    probes: Sequence[tuple[float, float]]
    observation: str
    lift_weight: float = 0.0
    control_weight: float = 0.0
    action_interval: float
    episode_steps: int
    max_dt: float
    settling_time: float


def packaged_meshes(geometry: str) -> dict[str, Path]:
    """The three meshes of a geometry that ship with the package."""
    folder = Path(__file__).parent / "meshes"
    return {size: folder / f"{geometry}-{size}.msh" for size in ("coarse", "medium", "fine")}


def uniform_stream(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    return 1.0, 0.0
