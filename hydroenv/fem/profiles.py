"""Users' functions of x and y, at the nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Profile, needs_z


def sample(
    profile: Profile, points: np.ndarray, name: str, inward: np.ndarray | None = None
) -> np.ndarray:
    """[point, 2] a vector. Given normals, one component will do: the speed along them."""
    values, given = np.zeros(points.shape), profile(*points.T.copy())
    try:
        if isinstance(given, Sequence) or np.ndim(given) == 2 or np.shape(given) == (2,):
            values[:, 0], values[:, 1] = given
        elif inward is not None:
            values[:] = np.asarray(given, dtype=float).reshape(-1, 1) * inward
        else:
            raise TypeError
    except (TypeError, ValueError):
        count = "two components" if inward is None else "two components, or a speed"
        raise InputError(f"{name} must give {count}, each shaped like x.") from None
    return _finite(values, name)


def sample_volume(profile: Any, points: np.ndarray, z: np.ndarray, name: str) -> np.ndarray:
    """[point, 3, plane] a vector that is a function of x, y and z."""
    values, flat = np.zeros((3, len(points) * len(z))), points.repeat(len(z), axis=0)
    try:
        values[0], values[1], values[2] = profile(*flat.T.copy(), np.tile(z, len(points)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must take x, y and z, and give three components, each shaped like x ({error})."
        ) from error
    return _finite(values, name).reshape(3, len(points), len(z)).swapaxes(0, 1)


def sample_either(profile: Any, points: np.ndarray, z: np.ndarray, name: str) -> np.ndarray:
    """The same. A function that needs only x and y is alike in every plane, and has no w."""
    if needs_z(profile):
        return sample_volume(profile, points, z, name)
    return np.pad(sample(profile, points, name), [(0, 0), (0, 1)])[..., None].repeat(len(z), -1)


def sample_scalar(profile: Any, points: np.ndarray, name: str) -> np.ndarray:
    """[point] a number, or a function that gives one."""
    given = profile(*points.T.copy()) if callable(profile) else profile
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), len(points))
    except (TypeError, ValueError):
        raise InputError(f"{name} must give one number, or an array shaped like x.") from None
    return _finite(values, name)


def _finite(values: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not finite everywhere.")
    return values
