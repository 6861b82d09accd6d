"""Arrays in an HDF5 file that grow by rows, and stay readable if the writer is killed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.io import hdf5
from hydroenv.runtime.errors import InputError, PathError
from hydroenv.runtime.files import has_locks, require_writable

_CHUNK_BYTES = 1 << 14
_BUFFER_BYTES = 1 << 24  # More buffered rows than this should be flushed.
_OVERHEAD_BYTES = 1 << 13  # More than HDF5's metadata takes, for one array in one flush.


class _Table(NamedTuple):
    """The datasets of one group: its count of rows, and its growing arrays by name."""

    length: h5py.Dataset
    columns: dict[str, h5py.Dataset]


class Tables:
    """Groups of growing arrays. In each group, `length` counts the rows that are surely on disk.

    HDF5's single-writer mode orders its writes so that the file is consistent at every moment.
    HDF5 does not survive a write that fails, so disk space is reserved before each write.

    Args:
        path: The file to create, which must not exist.
        attributes: The file's HDF5 attributes.
        fixed: The datasets that do not grow, by name.
    """

    def __init__(
        self, path: Path, attributes: Mapping[str, object], fixed: Mapping[str, ArrayLike]
    ) -> None:
        require_writable(path)
        if path.exists():
            raise InputError(f"'{path}' exists, and a recording replaces no file.")
        self._path = path
        self._require_space(_bytes_needed(fixed.values()))
        locking = None if has_locks(path.parent) else False
        self._file = h5py.File(path, "x", libver=hdf5.VERSIONS, locking=locking)
        self._file.attrs.update(attributes)
        self._file.update(fixed)
        self._file.flush()
        self._tables: dict[str, _Table] = {}
        self._buffer: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)
        self._buffered_bytes = 0

    def append(self, group: str, row: Mapping[str, ArrayLike]) -> None:
        """Buffer a copy of a row. Every group must get its first row before the first flush."""
        arrays = {name: np.array(value) for name, value in row.items()}
        self._buffer[group].append(arrays)
        self._buffered_bytes += sum(array.nbytes for array in arrays.values())

    @property
    def is_full(self) -> bool:
        """Whether the buffered rows take so much memory that they should be flushed."""
        return self._buffered_bytes > _BUFFER_BYTES

    def flush(self) -> None:
        """Write the buffered rows. If the disk has no space for them, they stay in the buffer."""
        buffer = self._buffer
        if not buffer:
            return
        overhead = sum(_bytes_needed(rows[0].values()) for rows in buffer.values())
        if not self._file.swmr_mode:
            # Outside that mode HDF5 locks the file, which on Windows would bar `_reserve`.
            self._require_space(self._file.id.get_filesize() + overhead)
            for group, rows in buffer.items():
                self._tables[group] = self._create_table(group, rows[0])
            self._file.swmr_mode = True  # After this, no array can be added.
        self._reserve(self._buffered_bytes + overhead)
        self._buffer = defaultdict(list)
        self._buffered_bytes = 0

        for group, rows in buffer.items():
            length, columns = self._tables[group]
            new_length = length[()] + len(rows)
            for name, column in columns.items():
                column.resize(new_length, axis=0)
                column[-len(rows) :] = [row[name] for row in rows]
                column.flush()
            length[()] = new_length
            length.flush()

    def close(self) -> None:
        """Flush and close the file, if it is open. It is closed even if the flush fails."""
        if self._file:
            with self._file:
                self.flush()

    def _require_space(self, size: int) -> None:
        """Raise a `PathError` unless a file of `size` bytes fits beside the recording."""
        with TemporaryFile(dir=self._path.parent, prefix=".", buffering=0) as space_check:
            self._write_zeros(space_check, size)

    def _reserve(self, size: int) -> None:
        """Lengthen the file to `size` bytes past the end that HDF5 knows of.

        HDF5 then writes there, and trims the rest.
        """
        with self._path.open("r+b", buffering=0) as file:
            already_reserved = file.seek(0, os.SEEK_END) - self._file.id.get_filesize()
            self._write_zeros(file, size - already_reserved)

    def _write_zeros(self, file: BinaryIO, size: int) -> None:
        """Write `size` zeros, as a disk gives no space to a file that is only declared longer."""
        end = file.tell() + size
        try:
            while file.tell() < end:
                file.write(bytes(min(end - file.tell(), _BUFFER_BYTES)))
        except OSError as error:
            raise PathError(
                f"Cannot write more of the recording '{self._path}' ({error.strerror}). The rows "
                "of the last flush are whole."
            ) from None

    def _create_table(self, name: str, first_row: Mapping[str, np.ndarray]) -> _Table:
        """Create a group with an empty array for each entry of a row."""
        group = self._file.create_group(name)
        length = group.create_dataset("length", data=0)
        columns = {}
        for key, value in first_row.items():
            # An empty entry, such as the action of a flow without actuators, still needs a chunk.
            row_shape = [max(size, 1) for size in value.shape]
            rows_per_chunk = max(_CHUNK_BYTES // max(value.nbytes, value.itemsize), 1)
            columns[key] = group.create_dataset(
                key,
                shape=(0, *value.shape),
                maxshape=(None, *row_shape),
                chunks=(rows_per_chunk, *row_shape),
                dtype=value.dtype,
            )
        return _Table(length, columns)


def _bytes_needed(arrays: Iterable[ArrayLike]) -> int:
    """Return the most bytes that some arrays take in the file, each with a new chunk."""
    return sum(np.asarray(array).nbytes + _CHUNK_BYTES + _OVERHEAD_BYTES for array in arrays)
