"""Arrays in an HDF5 file that grow by rows, and stay readable if the writer is killed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import h5py
import numpy as np

from hydroenv.io import hdf5
from hydroenv.runtime.errors import InputError, PathError
from hydroenv.runtime.files import has_locks, require_writable

_CHUNK_BYTES, _WAITING_BYTES = 1 << 14, 1 << 24
_OVERHEAD_BYTES = 1 << 13  # More than HDF5's own records take, for one array in one flush.


class Tables:
    """Groups of arrays, in each of which `length` counts the rows that are surely on disk.

    HDF5's single-writer mode orders its writes so that the file is consistent at every moment.
    It does not survive a write that fails, so the room for each is taken on the disk beforehand.
    """

    def __init__(self, path: Path, attributes: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
        require_writable(path)
        if path.exists():
            raise InputError(f"'{path}' exists, and a recording replaces no file.")
        self._path = path
        room = _room_for(fixed.values())
        with TemporaryFile(dir=path.parent, prefix=".", buffering=0) as trial:
            self._take_room(trial, room)
        locking = None if has_locks(path.parent) else False
        self._file = h5py.File(path, "x", libver=hdf5.VERSIONS, locking=locking)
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
        """Write the rows that wait. If there is no room, they go on waiting."""
        waiting = self._waiting
        if waiting:
            self._reserve(
                self._waiting_bytes + sum(_room_for(r[0].values()) for r in waiting.values())
            )
        self._waiting = defaultdict(list)
        self._waiting_bytes = 0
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

    def _reserve(self, room: int) -> None:
        """Lengthen the file past HDF5's end of it. HDF5 then writes there, and trims the rest."""
        with self._path.open("r+b", buffering=0) as file:
            spare = file.seek(0, os.SEEK_END) - self._file.id.get_filesize()
            self._take_room(file, room - spare)

    def _take_room(self, file: BinaryIO, room: int) -> None:
        """Write zeros, since a disk gives no room to a file that is only declared longer."""
        start = file.tell()
        try:
            while file.tell() < start + room:
                file.write(bytes(min(start + room - file.tell(), _WAITING_BYTES)))
        except OSError as error:
            raise PathError(
                f"Cannot write more of the recording '{self._path}' ({error.strerror}). The rows "
                "of the last flush are whole."
            ) from None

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


def _room_for(arrays: Iterable[Any]) -> int:
    """Return the most bytes that some arrays take in the file, each with a new chunk."""
    return sum(np.asarray(array).nbytes + _CHUNK_BYTES + _OVERHEAD_BYTES for array in arrays)
