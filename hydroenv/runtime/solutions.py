"""Precomputed solutions, such as steady flows: shipped with the package, or cached."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.cache import cached_solution, read_only

SHIPPED = Path(__file__).parent.parent / "shipped"


def find_solution(name: str, build: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, Any]:
    """Return a solution's arrays and numbers: from the package, the cache or else `build`."""
    path = shipped_file(name)
    if not path.exists():
        return cached_solution(name, build)
    with h5py.File(path, "r", locking=False) as file:
        return read_only({key: np.asarray(dataset) for key, dataset in file.items()})


def shipped_file(name: str) -> Path:
    """Return the path that a solution has in the package, whether or not it is shipped."""
    return SHIPPED / f"{name}.h5"


def ship_solution(name: str, solution: Mapping[str, ArrayLike]) -> None:
    """Write a solution into the package.

    The file is HDF5, whose shuffle filter compresses better than a NumPy archive does.
    """
    with h5py.File(shipped_file(name), "w") as file:
        for key, value in solution.items():
            if np.ndim(value):
                file.create_dataset(
                    key, data=value, shuffle=True, compression=9, chunks=np.shape(value)
                )
            else:
                file.create_dataset(key, data=value)
