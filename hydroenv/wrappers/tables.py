"""Arrays in an HDF5 file that grow by rows, and stay readable if the writer is killed."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hydroenv.runtime import hdf5
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import has_locks, require_writable

_CHUNK_BYTES, _WAITING_BYTES = 1 << 14, 1 << 24


class Tables:
    """Groups of arrays, in each of which `length` counts the rows that are surely on disk.

    HDF5's single-writer mode orders its writes so that the file is consistent at every moment.
    """

    def __init__(self, path: Path, attributes: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
        require_writable(path)
        locking = None if has_locks(path.parent) else False
        try:
            self._file = h5py.File(path, "x", libver=hdf5.VERSIONS, locking=locking)
        except FileExistsError:
            raise InputError(f"'{path}' exists, and a recording replaces no file.") from None
        self._file.attrs.update(attributes)
        self._file.update(fixed)
        self._file.flush()
        self._waiting: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)
        self._waiting_bytes = 0

    def append(self, group: str, row: Mapping[str, Any]) -> None:
        """Every group must have had a row before the first flush."""
        self._waiting[group].append({name: np.array(value) for name, value in row.items()})
        self._waiting_bytes += sum(value.nbytes for value in self._waiting[group][-1].values())

    @property
    def is_full(self) -> bool:
        return self._waiting_bytes > _WAITING_BYTES

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, defaultdict(list), 0
        if waiting and not self._file.swmr_mode:
            self._arrays = {name: self._create(name, rows[0]) for name, rows in waiting.items()}
            self._file.swmr_mode = True  # After this, no array can be added.
        for group, rows in waiting.items():
            length, arrays = self._arrays[group]
            end = length[()] + len(rows)
            for name, array in arrays.items():
                array.resize(end, axis=0)
                array[-len(rows) :] = [row[name] for row in rows]
                array.flush()
            length[()] = end
            length.flush()

    def close(self) -> None:
        if self._file:
            with self._file:
                self.flush()

    def _create(
        self, name: str, row: Mapping[str, np.ndarray]
    ) -> tuple[h5py.Dataset, dict[str, h5py.Dataset]]:
        group = self._file.create_group(name)
        return group.create_dataset("length", data=0), {
            key: group.create_dataset(
                key,
                shape=(0, *value.shape),
                maxshape=(None, *value.shape),
                chunks=(max(_CHUNK_BYTES // value.nbytes, 1), *value.shape),
                dtype=value.dtype,
            )
            for key, value in row.items()
        }
