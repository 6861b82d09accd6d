"""The bytes of a mesh file, unpacked and within the size limit."""

import codecs
import gzip
import lzma
import zlib
from pathlib import Path
from typing import NamedTuple

from hydroenv.runtime.errors import InputError

MAX_BYTES = 100_000_000  # About four times the size of the largest mesh as a text file.
COMPRESSED_SUFFIXES = (".gz", ".xz")


class MeshFile(NamedTuple):
    """A file that has been read into memory.

    Attributes:
        path: Where the file is.
        data: The file's bytes, unpacked, and without a byte order mark.
    """

    path: Path
    data: bytes

    @property
    def is_compressed(self) -> bool:
        """Whether the file is compressed on the disk."""
        return self.path.suffix.lower() in COMPRESSED_SUFFIXES

    @property
    def suffix(self) -> str:
        """The ending that names the format, in lower case: ".msh" for "wing.MSH.gz"."""
        name = Path(self.path.stem) if self.is_compressed else self.path
        return name.suffix.lower()


def read_file(path: Path) -> MeshFile:
    """Read a file, and unpack it if its name ends in .gz or .xz.

    Raises:
        InputError: If the file is missing, empty, past the size limit, or clearly no mesh.
    """
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        check_size(path.stat().st_size, "the file is larger than")
        is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
        data = _unpack(path) if is_compressed else path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    if not data:
        raise InputError("the file is empty; save it again")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(
            "it is a Git LFS pointer, and not the mesh; fetch that with `git lfs pull`"
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    if b"\n" not in data:  # Its lines end as on the classic Mac OS.
        data = data.replace(b"\r", b"\n")
    return MeshFile(path, data.removeprefix(codecs.BOM_UTF8))


def check_size(num_bytes: int, clause: str) -> None:
    """Raise an `InputError` if a size is past the limit.

    Args:
        num_bytes: The size.
        clause: The start of the message, such as "the file is larger than".
    """
    if num_bytes > MAX_BYTES:
        raise InputError(f"{clause} the limit of {MAX_BYTES // 10**6} MB")


def _unpack(path: Path) -> bytes:
    """Return the contents of a compressed file. No more than the size limit is ever unpacked."""
    suffix = path.suffix.lower()
    try:
        with gzip.open(path) if suffix == ".gz" else lzma.open(path) as file:
            data = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise InputError(f"it is not a whole {suffix} file; compress it again") from error
    check_size(len(data), "it unpacks to more than")
    return data
