"""Finding a record: in the package, else in the cache, else by making it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hydroenv.runtime.cache import cached_solution, read_only

SHIPPED = Path(__file__).parent.parent / "shipped"


def find_solution(name: str, build: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    if not shipped_file(name).exists():
        return cached_solution(name, build)
    with h5py.File(shipped_file(name), "r", locking=False) as file:
        return read_only({key: np.asarray(dataset) for key, dataset in file.items()})


def shipped_file(name: str) -> Path:
    return SHIPPED / f"{name}.h5"


def ship_solution(name: str, record: Mapping[str, Any]) -> None:
    """Write a record into the package. HDF5's shuffle packs it tighter than a NumPy archive."""
    with h5py.File(shipped_file(name), "w") as file:
        for key, value in record.items():
            packing = {"shuffle": True, "compression": 9, "chunks": np.shape(value)}
            file.create_dataset(key, data=value, **packing if np.ndim(value) else {})
