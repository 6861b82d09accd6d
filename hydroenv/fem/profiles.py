"""Users' functions of the coordinates, evaluated at points and checked.

Each function here takes a `name`, which is the subject of its error messages.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Profile, needs_z


def sample(
    profile: Profile, points: np.ndarray, name: str, inward: np.ndarray | None = None
) -> np.ndarray:
    """Return [point, 2] a vector profile at the points.

    Args:
        inward: [point, 2] normals into the fluid. With these, the profile may also give a single
            component, which is the speed along the normals.
    """
    x, y = points.T.copy()
    result = profile(x, y)
    values = np.zeros(points.shape)
    try:
        is_vector = isinstance(result, Sequence) or np.ndim(result) == 2 or np.shape(result) == (2,)
        if is_vector:
            values[:, 0], values[:, 1] = result
        elif inward is not None:
            values[:] = np.asarray(result, dtype=float).reshape(-1, 1) * inward
        else:
            raise TypeError
    except (TypeError, ValueError):
        expected = "two components" if inward is None else "two components, or a speed"
        raise InputError(f"{name} must give {expected}, each shaped like x.") from None
    return _check_finite(values, name)


def sample_volume(
    profile: Callable[..., Any], points: np.ndarray, z: np.ndarray, name: str
) -> np.ndarray:
    """Return [point, 3, plane] a vector profile of x, y and z, at the points in every plane."""
    all_x, all_y = points.repeat(len(z), axis=0).T.copy()
    all_z = np.tile(z, len(points))
    values = np.zeros((3, len(points) * len(z)))
    try:
        values[0], values[1], values[2] = profile(all_x, all_y, all_z)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must take x, y and z, and give three components, each shaped like x ({error})."
        ) from error
    return _check_finite(values, name).reshape(3, len(points), len(z)).swapaxes(0, 1)


def sample_2d_or_3d(
    profile: Callable[..., Any], points: np.ndarray, z: np.ndarray, name: str
) -> np.ndarray:
    """Return [point, 3, plane] a vector profile that takes either x and y, or x, y and z.

    A profile of x and y is the same in every plane, and its w is 0.
    """
    if needs_z(profile):
        return sample_volume(profile, points, z, name)
    in_plane = sample(profile, points, name)
    with_w = np.pad(in_plane, [(0, 0), (0, 1)])
    return with_w[..., None].repeat(len(z), -1)


def sample_scalar(profile: Profile | float, points: np.ndarray, name: str) -> np.ndarray:
    """Return [point] a scalar profile at the points. The profile is a number or a function."""
    x, y = points.T.copy()
    result = profile(x, y) if callable(profile) else profile
    try:
        values = np.broadcast_to(np.asarray(result, dtype=float), len(points))
    except (TypeError, ValueError):
        raise InputError(f"{name} must give one number, or an array shaped like x.") from None
    return _check_finite(values, name)


def _check_finite(values: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not finite everywhere.")
    return values
