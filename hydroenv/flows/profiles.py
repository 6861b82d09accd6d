"""Boundary profiles that several flows share."""

from functools import partial

import numpy as np

from hydroenv.spec.placement import Placed, circle, floor, floor_of_layer, inlet, upright_body

RADIUS = 0.5  # The radius of every cylinder.
JET_WIDTH = np.radians(10)
PATCH_BLEND = 0.1  # The share of a patch's width over which the patch blends into its neighbour.

Vector = tuple[np.ndarray | float, np.ndarray | float]


def parabola(x: np.ndarray, y: np.ndarray, bottom: float, top: float, peak: float) -> Vector:
    """Return the parabolic velocity of a channel flow between y = bottom and y = top."""
    return peak * 4 * (y - bottom) * (top - y) / (top - bottom) ** 2, 0.0


def rotation(x: np.ndarray, y: np.ndarray, centre: tuple[float, float] = (0, 0)) -> Vector:
    """Return the velocity of a counter-clockwise rotation at an angular speed of 1."""
    return centre[1] - y, x - centre[0]


def jet_pair(x: np.ndarray, y: np.ndarray, lower: float = -1) -> Vector:
    """Return the velocity of two cosine jets, at the top and bottom of a cylinder at the origin.

    Args:
        lower: The flux that the lower jet blows. The upper jet blows a flux of 1.
    """
    angle_from_pole = np.arctan2(x, np.abs(y))
    is_in_slot = np.abs(angle_from_pole) < JET_WIDTH / 2
    shape = np.where(is_in_slot, np.cos(np.pi * angle_from_pole / JET_WIDTH), 0)
    peak_at_unit_flux = np.pi / (2 * JET_WIDTH * RADIUS)
    flux = np.where(y > 0, 1, lower)
    speed = peak_at_unit_flux * shape * flux
    return speed * x / RADIUS, speed * y / RADIUS


def patch(x: np.ndarray, y: np.ndarray, index: int, patches: int, width: float) -> np.ndarray:
    """Return the smoothed indicator function of one patch in a periodic row of equal patches.

    The functions of all patches add up to 1 everywhere.

    Args:
        index: The patch's position in the row, from 0.
        patches: The number of patches.
        width: The period along x.
    """
    # Lengths are in patch widths, measured from the middle of this patch.
    offset = x * patches / width - index - 0.5
    periodic_distance = np.abs((offset + patches / 2) % patches - patches / 2)
    across_edge = np.clip((periodic_distance - 0.5) / PATCH_BLEND, -0.5, 0.5)
    return (1 - np.sin(np.pi * across_edge)) / 2


def wall_jet(x: np.ndarray, y: np.ndarray) -> Vector:
    """Return the velocity of a parabolic jet through a floor, from x = -0.35 to 0.

    The peak speed is 1/3 (Barbagallo et al. 2009).
    """
    return 0.0, -x * (1600 * x + 560) / 147


# The rest of this file pairs the profiles above with the boundaries that they assume.

SPINNING_CYLINDER = Placed(rotation, circle())
WALL_JET = Placed(wall_jet, floor(-0.35, 0))


def cylinder_jet_pair(lower: float = -1) -> Placed:
    """Return `jet_pair`, for a body of height 1 that is centred on the origin."""
    return Placed(partial(jet_pair, lower=lower), upright_body())


def channel_inflow(bottom: float, top: float, peak: float) -> Placed:
    """Return `parabola`, for a vertical inlet from y = bottom to y = top."""
    return Placed(partial(parabola, bottom=bottom, top=top, peak=peak), inlet(bottom, top))


def floor_patch(index: int, patches: int, width: float) -> Placed:
    """Return `patch`, for the bottom wall of a domain from (0, 0) to (width, 1)."""
    profile = partial(patch, index=index, patches=patches, width=width)
    return Placed(profile, floor_of_layer(width))
