"""Checks of single values that a user gives.

Each check returns the value in a standard type, or raises an `InputError` that names the setting.
"""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.errors import InputError, unknown


def choice(kind: str, value: object, known: Collection[str]) -> str:
    """Return a value that is one of the known names. `kind` says what they name."""
    if not isinstance(value, str) or value not in known:
        raise InputError(unknown(kind, value, known))
    return value


def number(name: str, value: Any, *, or_zero: bool = False, most: float = 1e100) -> float:
    """Return a positive number, no larger than `most`, as a float. `or_zero` also allows 0."""
    if isinstance(value, np.float16 | np.float32):
        value = float(str(value))  # The number as it was written: 0.01, not 0.0099999998.
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not (value > 0 or (value == 0 and or_zero)):
        expected = "a positive number or 0" if or_zero else "a positive number"
        raise InputError(f"{name} must be {expected}, not {value!r}.")
    if value > most:
        raise InputError(f"{name} must be at most {most:g}.")
    return float(value)


def signed_number(name: str, value: object) -> float:
    """Return a finite number of either sign as a float."""
    if not isinstance(value, Real) or isinstance(value, bool) or not abs(float(value)) < 1e100:
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def count(name: str, value: object, least: int = 1) -> int:
    """Return a whole number, no smaller than `least`, as an int."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def flag(name: str, value: object) -> bool:
    """Return a Python or NumPy boolean as a bool."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_points(name: str, value: object, most: int, widths: tuple[int, ...] = (2,)) -> np.ndarray:
    """Return points as a new [point, coordinate] array of floats.

    Args:
        name: The setting's name, for the error message.
        value: The user's input.
        most: The largest number of points that is allowed.
        widths: The numbers of coordinates that a point may have.
    """
    shapes = " or ".join(f"(n, {width})" for width in widths)
    try:
        points = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an {shapes} array of numbers: {error}") from None
    if points.ndim != 2 or points.shape[1] not in widths or not 0 < len(points) <= most:
        raise InputError(
            f"{name} must have the shape {shapes}, with n from 1 to {most:,}, not {points.shape}."
        )
    return points


def as_pair(name: str, value: object) -> np.ndarray:
    """Return two finite numbers (x, y) as an array."""
    with suppress(InputError):
        pair = as_points(name, [value], most=1)[0]
        if np.abs(pair).max() < 1e100:
            return pair
    raise InputError(f"{name} must be two numbers (x, y), not {value!r}.")


def as_path(name: str, value: object) -> Path:
    """Return a non-empty path as a `Path`, with `~` expanded."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{name} must be a path, not {value!r}.")
    return Path(value).expanduser()


def apply_test(test: Callable[..., ArrayLike], points: np.ndarray) -> np.ndarray:
    """Return [point] the result of a user's test of x and y, at [point, 2] points."""
    x, y = points.T.copy()
    try:
        return np.broadcast_to(test(x, y), x.shape)
    except (TypeError, ValueError):  # A test that uses `and` or `math` needs single points.
        return np.array(list(map(test, x, y))).reshape(x.shape)


def is_in_region(subject: str, test: Callable[..., ArrayLike], points: np.ndarray) -> np.ndarray:
    """Return [point] whether each point passes a user's test. `subject` names the region."""
    try:
        mask = apply_test(test, points)
    except Exception as error:
        raise InputError(f"{subject} must be a test of x and y, but raised {error!r}.") from error
    if mask.dtype != bool:
        raise InputError(f"{subject} must give True or False, not {mask.dtype}.")
    return mask
