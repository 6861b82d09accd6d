"""The settings that may differ between episodes: the start, perturbation and Reynolds number."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.spec.scales import Scales
from hydroenv.starts.catalogue import SPUN_UP, START_NAMES, Start
from hydroenv.stepping.state import State

Choices = tuple[Start | Path, ...]
"""The starts from which each episode draws one. A path refers to a checkpoint."""


class Options(NamedTuple):
    """The checked options of a reset.

    Attributes:
        starts: The starts to draw from. Each checkpoint has been read into a state.
        perturbation: The size of the perturbation, or None to use the environment's keyword.
        reynolds: Each environment's Reynolds number, or None to draw the numbers.
    """

    starts: tuple[Start, ...]
    perturbation: float | None
    reynolds: np.ndarray | None


def as_options(options: object) -> dict[str, Any]:
    """Return a copy of the options that were passed to `reset`."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"options must be a dictionary, not {options!r}.")
    return dict(options or {})


def as_perturbation(size: object, scales: Scales) -> float:
    """Return the checked peak speed of a start's perturbation, in the user's units."""
    return number("perturbation", size, or_zero=True, most=100 * scales.speed)


def as_reynolds(value: Any) -> tuple[float, ...]:
    """Return checked Reynolds numbers, from one number or from a sequence."""
    is_sequence = isinstance(value, list | tuple | range) or np.ndim(value) == 1
    # An empty sequence is checked as one value, and so is refused.
    entries = value if is_sequence and len(value) else [value]
    return tuple(number("reynolds", entry) for entry in entries)


def as_starts(start: object, spin_up: bool) -> Choices:
    """Return checked starts, from one start or from a list.

    Args:
        spin_up: Whether starts that need the spin-up are allowed.
    """
    entries = start if isinstance(start, list | tuple) and start else [start]
    return tuple(_checked_start(entry, spin_up) for entry in entries)


def _checked_start(start: object, spin_up: bool) -> Start | Path:
    if isinstance(start, str) and start in SPUN_UP and not spin_up:
        raise InputError(f"The start {start!r} needs the spin-up: leave out spin_up=False.")
    if isinstance(start, State) or callable(start):
        return start
    if isinstance(start, str) and start in START_NAMES:
        return start
    if isinstance(start, str | os.PathLike):
        checkpoint = Path(start).expanduser()
        if checkpoint.is_file():
            return checkpoint
    name = os.fspath(start) if isinstance(start, os.PathLike) else start
    raise InputError(
        f"{unknown('start', name, START_NAMES)} Or give a checkpoint that exists, a state, a "
        "velocity as a function of x and y, or a list of those."
    )
