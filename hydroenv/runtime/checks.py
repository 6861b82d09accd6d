"""Checks of single values, whose errors name the setting."""

import os
from collections.abc import Collection
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError, unknown


def choice(kind: str, value: Any, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise InputError(unknown(kind, value, known))
    return value


def number(name: str, value: Any, *, or_zero: bool = False, most: float = 1e100) -> float:
    if isinstance(value, np.float16 | np.float32):
        value = float(str(value))  # What was written: 0.01, not the 0.0099999998 that holds it.
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not (value > 0 or (value == 0 and or_zero)):
        raise InputError(f"{name} must be a positive number{' or 0' * or_zero}, not {value!r}.")
    if value > most:
        raise InputError(f"{name} must be at most {most:g}.")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_points(name: str, value: Any, most: int, widths: tuple[int, ...] = (2,)) -> np.ndarray:
    shape = " or ".join(f"(n, {width})" for width in widths)
    try:
        points = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an {shape} array of numbers: {error}") from None
    if points.ndim != 2 or points.shape[1] not in widths or not 0 < len(points) <= most:
        raise InputError(
            f"{name} must have the shape {shape}, with n from 1 to {most:,}, not {points.shape}."
        )
    return points


def as_pair(name: str, value: Any) -> np.ndarray:
    with suppress(InputError):
        if np.abs(pair := as_points(name, [value], most=1)[0]).max() < 1e100:
            return pair
    raise InputError(f"{name} must be two numbers (x, y), not {value!r}.")


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{name} must be a path, not {value!r}.")
    return Path(value).expanduser()
