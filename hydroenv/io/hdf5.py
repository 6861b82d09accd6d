"""Reading an HDF5 file that may be damaged, or hostile."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import h5py
import numpy as np

from hydroenv.runtime.errors import InputError

VERSIONS = ("v110", "v110")  # The oldest format that has checksums on all of its metadata.

# For any other filter, HDF5 would look for a plug-in to run.
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}
_LARGEST_CHUNK = 1 << 20  # In values, for one that is larger than its array.


@contextmanager
def reading(path: Path, noun: str) -> Iterator[h5py.File]:
    """Any error in the block becomes one that names the file and the cause."""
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
    """One whose values lie in this file, and can be read without running anything."""
    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        raise InputError(f"it holds no {name!r}")
    found = file[name]
    layout = found.id.get_create_plist()
    filters = {layout.get_filter(i)[0] for i in range(layout.get_nfilters())}
    if found.external or found.is_virtual or filters - _FILTERS:
        raise InputError(f"its {name!r} needs another file, or a plug-in")
    return found


def array(file: h5py.File, name: str, shape: tuple[int, ...], kind: type | np.dtype) -> np.ndarray:
    """A dataset's values, which are read only if it declares this shape."""
    found = dataset(file, name)
    if found.shape != shape or not np.can_cast(found.dtype, kind, "same_kind"):
        raise InputError(f"its {name!r} is {found.dtype} {found.shape}, not numbers {shape}")
    if prod(found.chunks or ()) > max(prod(shape), _LARGEST_CHUNK):
        raise InputError(f"its {name!r} declares chunks that are larger than itself")
    return np.array(found, dtype=kind)
