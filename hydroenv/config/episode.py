"""What may differ from one episode to the next: its start, perturbation and Reynolds number."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.starts.catalogue import SPUN_UP, START_NAMES, Start
from hydroenv.stepping.state import State

Choices = tuple[Start | Path, ...]
"""The starts from which an episode's is drawn. A path is that of a checkpoint."""


class Options(NamedTuple):
    """Those of a reset, checked, and with each checkpoint read.

    Attributes:
        perturbation: If it is not the keyword's.
        reynolds: Each environment's, if it is not to be drawn.
    """

    starts: tuple[Start, ...]
    perturbation: float | None
    reynolds: np.ndarray | None


def as_options(options: Any) -> dict[str, Any]:
    """A copy of the options of `reset`."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"options must be a dictionary, not {options!r}.")
    return dict(options or {})


def as_perturbation(size: Any) -> float:
    return number("perturbation", size, or_zero=True, most=100)


def as_reynolds(value: Any) -> tuple[float, ...]:
    is_list = isinstance(value, list | tuple | range) or np.ndim(value) == 1
    return tuple(
        number("reynolds", each) for each in (value if is_list and len(value) else [value])
    )


def as_starts(start: Any, spin_up: bool) -> Choices:
    listed = start if isinstance(start, list | tuple) and start else [start]
    return tuple(_start(each, spin_up) for each in listed)


def _start(start: Any, spin_up: bool) -> Start | Path:
    if isinstance(start, str) and start in SPUN_UP and not spin_up:
        raise InputError(f"The start {start!r} needs the spin-up: leave out spin_up=False.")
    if isinstance(start, State) or callable(start):
        return start
    if isinstance(start, str) and start in START_NAMES:
        return start
    if isinstance(start, str | os.PathLike) and (path := Path(start).expanduser()).is_file():
        return path
    name = os.fspath(start) if isinstance(start, os.PathLike) else start
    raise InputError(
        f"{unknown('start', name, START_NAMES)} Or give a checkpoint that exists, a state, a "
        "velocity as a function of x and y, or a list of those."
    )
