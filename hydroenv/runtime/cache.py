"""The cache on disk: one folder with three sections.

- "records" holds cached solutions, such as steady flows and attractors.
- "kernels" holds the libraries that hydroenv compiles.
- "firedrake" holds Firedrake's own caches.
"""

import atexit
import hashlib
import io
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import (
    DRAFT_SUFFIX,
    discard_if_abandoned,
    is_writable,
    remove,
    replacing,
)
from hydroenv.runtime.progress import announce
from hydroenv.runtime.threads import single_threaded_blas

SECTIONS = ("records", "kernels", "firedrake")
_SHARE_OF_LIMIT = {"records": 0.85, "kernels": 0.02, "firedrake": 0.13}
_DEFAULT_GIGABYTES = 5
_CHECKSUM_BYTES = hashlib.sha256().digest_size

T = TypeVar("T")


def root() -> Path:
    """Return the cache's folder.

    XDG_CACHE_HOME is ignored, because importing Firedrake changes that variable.
    """
    location = os.environ.get("HYDROENV_CACHE_DIR") or "~/.cache/hydroenv"
    try:
        return Path(location).expanduser().absolute()
    except RuntimeError:  # The user has no home folder, as in some containers.
        _announce_read_only_once(Path(location))
        return scratch()


def folder(section: str) -> Path:
    """Return a section's folder.

    The prefix in its name makes the folder safe to delete, even if the root is someone's home.
    """
    return root() / f"hydroenv-{section}"


def writable_folder(section: str) -> Path:
    """Make and return a section's folder, or a temporary one if the cache is read-only."""
    section_folder = folder(section)
    with suppress(OSError):
        section_folder.mkdir(parents=True, exist_ok=True)
    if section_folder.is_dir() and is_writable(section_folder):
        return section_folder
    _announce_read_only_once(root())
    temporary_folder = scratch() / section
    temporary_folder.mkdir(parents=True, exist_ok=True)
    return temporary_folder


@cache
def scratch() -> Path:
    """Return a temporary folder that lasts as long as this process."""
    path = mkdtemp(prefix="hydroenv-cache-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


def limit(section: str) -> float:
    """Return the size limit of a section, in bytes."""
    setting = os.environ.get("HYDROENV_CACHE_GB") or _DEFAULT_GIGABYTES
    with suppress(ValueError):
        gigabytes = float(setting)
        if gigabytes >= 0:
            return gigabytes * 1e9 * _SHARE_OF_LIMIT[section]
    raise InputError(f"HYDROENV_CACHE_GB must be a number of gigabytes, not {setting!r}.")


def clear_cache() -> None:
    """Empty every cache on disk. Other files in the cache's folder are left alone."""
    for section in SECTIONS:
        section_folder = folder(section)
        if not section_folder.exists():
            continue
        # NFS keeps a file that is in use under a hidden name, so errors are ignored at first.
        # If a visible file is left, removing it hides it too, or raises the error.
        shutil.rmtree(section_folder, ignore_errors=True)
        for path in _file_stats(section_folder, "**/[!.]*"):
            remove(path)


def sizes() -> dict[str, int]:
    """Return the size of each section, in bytes."""
    section_sizes = {}
    for section in SECTIONS:
        stats = _file_stats(folder(section), "**/*")
        section_sizes[section] = sum(stat.st_size for stat in stats.values())
    return section_sizes


def digest(*parts: np.ndarray | str | float) -> str:
    """Return a cache key that depends only on the types, shapes and values of the parts."""
    hasher = hashlib.sha256()
    for part in map(np.asarray, parts):
        hasher.update(f"{part.dtype.str}{part.shape}".encode())
        hasher.update(part.tobytes())
    return hasher.hexdigest()[:20]


def rounded(values: ArrayLike) -> np.ndarray:
    """Round values for use in a cache key, since mathematical libraries differ in the last bit."""
    return np.asarray(np.round(np.asarray(values), 9) + 0.0)  # Adding 0.0 turns -0.0 into 0.0.


def cached(
    section: str, name: str, build: Callable[[], bytes], use: Callable[[Path, bytes], T]
) -> T:
    """Load an entry of the cache, after building it if it is missing or damaged.

    One process builds the entry while the others wait.

    Args:
        section: One of `SECTIONS`.
        name: The entry's file name.
        build: Returns the entry's content. The file holds the content and then its checksum.
        use: Loads the entry, given its path and its content. The file may be evicted once `use`
            has returned, so the result must be in memory or mapped. A mapping outlasts the
            file's name.

    Returns:
        The result of `use`.
    """
    path = folder(section) / name
    while True:
        content = _read_entry(path)
        if content is None:
            path = writable_folder(section) / name
            _build_entry(section, path, build)
            continue
        with suppress(OSError):
            os.utime(path)  # The least recently used entries are evicted first.
        try:
            return use(path, content)
        except OSError:
            if path.exists():  # Otherwise another process has just evicted it, so try again.
                raise


def last_used(section: str, pattern: str) -> str | None:
    """Return the name of the most recently used entry that matches a glob pattern, if any does."""
    stats = _file_stats(folder(section), pattern)
    if not stats:
        return None
    return max(stats, key=lambda path: stats[path].st_mtime_ns).name


def cached_solution(name: str, build: Callable[[], Mapping[str, ArrayLike]]) -> dict[str, Any]:
    """Return the arrays and numbers that `build` computes. It is called only on a cache miss."""

    def build_archive() -> bytes:
        buffer = io.BytesIO()
        # The last bits depend on BLAS's threads, and must not depend on who asked first.
        with single_threaded_blas():
            arrays = build()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        return buffer.getvalue()

    return cached(
        "records", f"{name}.record", build_archive, lambda _, content: read_arrays(content)
    )


def read_arrays(archive: bytes) -> dict[str, Any]:
    """Return the read-only arrays and the numbers in a NumPy `.npz` archive."""
    arrays = np.load(io.BytesIO(archive), allow_pickle=False)
    return read_only(dict(arrays))


def read_only(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Make arrays read-only, and return them with each 0-dimensional one as a Python scalar."""
    for array in arrays.values():
        array.setflags(write=False)
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}


def _read_entry(path: Path) -> bytes | None:
    """Return an entry's content, or None if the file is missing or fails its checksum."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    content = data[:-_CHECKSUM_BYTES]
    checksum = data[-_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _build_entry(section: str, path: Path, build: Callable[[], bytes]) -> None:
    """Build and write an entry, unless another process does so while this one awaits its turn."""
    with replacing(path) as draft:  # This waits for any other writer of the path.
        if _read_entry(path) is not None:
            return  # An empty draft is discarded, so the other writer's entry stays.
        if path.exists():
            announce(f"The cache's entry '{path}' is damaged, and is made again.")
        content = build()
        _evict(path.parent, limit(section) - len(content))
        draft.write(content + hashlib.sha256(content).digest())


def _evict(section_folder: Path, max_bytes: float) -> None:
    """Remove abandoned drafts, and all but the most recently used entries that fit."""
    for draft in section_folder.glob(f"*{DRAFT_SUFFIX}"):
        discard_if_abandoned(draft)
    stats = _file_stats(section_folder, "[!.]*")
    newest_first = sorted(stats, key=lambda path: -stats[path].st_mtime_ns)
    free_bytes = max_bytes
    for path in newest_first:
        free_bytes -= stats[path].st_size
        if free_bytes < 0:
            remove(path)


def _file_stats(parent: Path, pattern: str) -> dict[Path, os.stat_result]:
    """Return the `stat` of each file under a folder that matches a glob pattern."""
    stats = {}
    for path in filter(Path.is_file, parent.glob(pattern)):
        with suppress(FileNotFoundError):  # Another process may just have removed it.
            stats[path] = path.stat()
    return stats


@cache
def _announce_read_only_once(cache_root: Path) -> None:
    announce(
        f"The cache '{cache_root}' cannot be written, so what it lacks is built for this process "
        "alone. Set HYDROENV_CACHE_DIR to a folder that can be."
    )
