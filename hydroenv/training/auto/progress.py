"""All that the method hands from one update to the next, and its form in `training.h5`."""

from dataclasses import dataclass, fields, is_dataclass, replace
from enum import IntEnum
from typing import Any, TypeVar

import h5py
import numpy as np

from hydroenv.io import hdf5
from hydroenv.training.auto.ascent import Ascent
from hydroenv.training.probing import TaskScales

_Stored = TypeVar("_Stored")


class Stage(IntEnum):
    """The stages, in their order. Stored trainings hold these numbers."""

    PROBING = 0
    OPEN_LOOP_SEARCH = 1
    GRADIENTS_FROM_SIGNAL = 2
    GRADIENTS_FROM_NO_CONTROL = 3
    EVOLUTION = 4
    CONFIRMATION = 5
    FINISHED = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Best:
    """The best policy so far.

    Attributes:
        merit, error: Its `Merit` in validation.
        stage: The stage that found it. The probing stands for no control.
    """

    parameters: np.ndarray
    merit: float = 0.0
    error: float = 0.0
    stage: Stage = Stage.PROBING


@dataclass(kw_only=True, eq=False)
class Progress:
    """The state of a training. Every array has its final shape from the start.

    Attributes:
        stage: The stage of the next update.
        updates: The updates so far.
        signal, signal_frequency: The best open-loop signal, as in `Memory`.
        signal_merit: That signal's merit in validation, or 0 if there is no signal.
        uncontrolled_costs: [episode, action] the validation's costs without control.
        ascent: The optimisation of the present stage.
    """

    stage: Stage
    updates: int
    scales: TaskScales
    signal: np.ndarray
    signal_frequency: float
    signal_merit: float
    uncontrolled_costs: np.ndarray
    ascent: Ascent
    best: Best


def as_datasets(value: Any, name: str) -> dict[str, np.ndarray]:
    """Return a dataclass as arrays by their paths in a file, with a group for each dataclass."""
    if not is_dataclass(value):
        return {name: np.asarray(value)}
    datasets: dict[str, np.ndarray] = {}
    for field in fields(value):
        datasets |= as_datasets(getattr(value, field.name), f"{name}/{field.name}")
    return datasets


def read_like(template: _Stored, file: h5py.File, name: str) -> _Stored:
    """Read what `as_datasets` gave, which must have the types and the shapes of a template."""
    like: Any = template
    if is_dataclass(template):
        values = {
            field.name: read_like(getattr(like, field.name), file, f"{name}/{field.name}")
            for field in fields(like)
        }
        return replace(like, **values)
    stored: Any = hdf5.array(file, name, np.shape(like), np.asarray(like).dtype)
    return stored if isinstance(like, np.ndarray) else type(like)(stored.item())
