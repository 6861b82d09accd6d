"""Reading an HDF5 file that may be damaged, or hostile."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import DTypeLike

from hydroenv.runtime.errors import InputError
from hydroenv.runtime.hdf5 import is_self_contained

VERSIONS = ("v110", "v110")  # The oldest format that has checksums on all of its metadata.

_LARGEST_CHUNK = 1 << 20  # The most values in a chunk that is larger than its array.


@contextmanager
def reading(path: Path, noun: str) -> Iterator[h5py.File]:
    """Open a file to read. Any error in the block becomes an `InputError` with the path and cause.

    Args:
        path: The HDF5 file.
        noun: What the error calls the file, such as "checkpoint".
    """
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            yield file
        return
    except InputError as error:
        cause = str(error)
    except PermissionError as error:
        cause = str(error.strerror)
    except Exception:  # Each way of damaging a file raises an error of another type.
        cause = "it is cut short or damaged" if h5py.is_hdf5(path) else "it is not an HDF5 file"
    raise InputError(f"Cannot use the {noun} '{path}': {cause}.")


def dataset(file: h5py.File, name: str) -> h5py.Dataset:
    """Return a dataset whose values lie in this file, and can be read without a plug-in."""
    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        raise InputError(f"it holds no {name!r}")
    stored = file[name]
    if not is_self_contained(stored):
        raise InputError(f"its {name!r} needs another file, or a plug-in")
    return stored


def array(file: h5py.File, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return a dataset's values, which are read only if it declares this shape and kind of type."""
    stored = dataset(file, name)
    if stored.shape != shape or not np.can_cast(stored.dtype, dtype, "same_kind"):
        raise InputError(f"its {name!r} is {stored.dtype} {stored.shape}, not numbers {shape}")
    if prod(stored.chunks or ()) > max(prod(shape), _LARGEST_CHUNK):
        raise InputError(f"its {name!r} declares chunks that are larger than itself")
    return np.array(stored, dtype=dtype)


def rows(
    file: h5py.File,
    name: str,
    max_rows: int,
    row_shape: tuple[int, ...] = (),
    dtype: DTypeLike = float,
) -> np.ndarray:
    """Read a dataset whose length varies. Raise if it has more than `max_rows` rows."""
    num_rows = min(len(dataset(file, name)), max_rows)
    return array(file, name, (num_rows, *row_shape), dtype)
