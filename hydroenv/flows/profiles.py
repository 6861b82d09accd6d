"""Velocities on boundaries, which several flows share."""

from functools import partial

import numpy as np

from hydroenv.spec.placement import Placed, circle, floor, floor_of_layer, inlet, upright_body

RADIUS = 0.5
JET_WIDTH = np.radians(10)
BLEND = 0.1  # Of a patch's width: over this, it gives way to its neighbour.

Vector = tuple[np.ndarray | float, np.ndarray | float]


def uniform(x: np.ndarray, y: np.ndarray) -> Vector:
    return 1.0, 0.0


def parabola(x: np.ndarray, y: np.ndarray, bottom: float, top: float, peak: float) -> Vector:
    return peak * 4 * (y - bottom) * (top - y) / (top - bottom) ** 2, 0.0


def rotation(x: np.ndarray, y: np.ndarray, centre: tuple[float, float] = (0, 0)) -> Vector:
    """Counter-clockwise, at an angular speed of 1."""
    return centre[1] - y, x - centre[0]


def jet_pair(x: np.ndarray, y: np.ndarray, lower: float = -1) -> Vector:
    """Cosine jets at the poles of a cylinder at the origin, whose fluxes are 1 and `lower`."""
    from_pole = np.arctan2(x, np.abs(y))
    shape = np.where(np.abs(from_pole) < JET_WIDTH / 2, np.cos(np.pi * from_pole / JET_WIDTH), 0)
    speed = np.pi / (2 * JET_WIDTH * RADIUS) * shape * np.where(y > 0, 1, lower)
    return speed * x / RADIUS, speed * y / RADIUS


def patch(x: np.ndarray, y: np.ndarray, number: int, patches: int, width: float) -> np.ndarray:
    """One of a row across a periodic width. They add up to 1 everywhere."""
    from_middle = np.abs((x * patches / width - number - 0.5 + patches / 2) % patches - patches / 2)
    return (1 - np.sin(np.pi * np.clip((from_middle - 0.5) / BLEND, -0.5, 0.5))) / 2


def wall_jet(x: np.ndarray, y: np.ndarray) -> Vector:
    """Blowing through a floor from x = -0.35 to 0, at a peak of 1/3 (Barbagallo et al. 2009)."""
    return 0.0, -x * (1600 * x + 560) / 147


# Each of these is a profile above, with the boundary that it assumes.

SPINNING_CYLINDER = Placed(rotation, circle())
WALL_JET = Placed(wall_jet, floor(-0.35, 0))


def cylinder_jet_pair(lower: float = -1) -> Placed:
    return Placed(partial(jet_pair, lower=lower), upright_body())


def channel_inflow(bottom: float, top: float, peak: float) -> Placed:
    return Placed(partial(parabola, bottom=bottom, top=top, peak=peak), inlet(bottom, top))


def floor_patch(number: int, patches: int, width: float) -> Placed:
    profile = partial(patch, number=number, patches=patches, width=width)
    return Placed(profile, floor_of_layer(width))
