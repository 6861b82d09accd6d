"""The file of a training: a checkpoint of its batch, with the learner in the group "training"."""

from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from hydroenv.io import hdf5

TRAINING_FILE = "training.h5"
EPISODE_COLUMNS = "steps", "environment", "length", "return"
"""The columns stored for each finished episode. "steps" is the training's step count at its end."""

_Stored = TypeVar("_Stored")


def training_minutes(folder: Path) -> float:
    """Return the processor time, in minutes, of the training that a folder holds."""
    with hdf5.reading(folder / TRAINING_FILE, "training") as file:
        return hdf5.array(file, "training/seconds", (), float).item() / 60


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
