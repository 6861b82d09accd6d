"""One folder for every cache: our records and kernels, and Firedrake's."""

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
from hydroenv.runtime.files import DRAFT_SUFFIX, discard_if_abandoned, replacing
from hydroenv.runtime.progress import announce

SECTIONS = ("records", "kernels", "firedrake")
_SHARES = {"records": 0.85, "kernels": 0.02, "firedrake": 0.13}  # Of the limit.
_DEFAULT_GIGABYTES = 5
_SEAL = hashlib.sha256().digest_size

T = TypeVar("T")


def root() -> Path:
    """The cache's folder. XDG_CACHE_HOME has no say, as importing Firedrake changes it."""
    return Path(os.environ.get("HYDROENV_CACHE_DIR") or "~/.cache/hydroenv").expanduser().absolute()


def folder(section: str) -> Path:
    """Named so that it is surely ours to delete, even if the root is someone's home."""
    return root() / f"hydroenv-{section}"


def writable_folder(section: str) -> Path:
    """The section's folder; or if that is read-only, one that lasts as long as this process."""
    with suppress(OSError):
        folder(section).mkdir(parents=True, exist_ok=True)
    if os.access(folder(section), os.W_OK | os.X_OK):
        return folder(section)
    _say_read_only(root())
    (stand_in := scratch() / section).mkdir(parents=True, exist_ok=True)
    return stand_in


@cache
def scratch() -> Path:
    """A temporary folder that lasts as long as this process."""
    path = mkdtemp(prefix="hydroenv-cache-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)


def limit(section: str) -> float:
    """The most bytes that a section keeps."""
    text = os.environ.get("HYDROENV_CACHE_GB") or _DEFAULT_GIGABYTES
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9 * _SHARES[section]
    raise InputError(f"HYDROENV_CACHE_GB must be a number of gigabytes, not {text!r}.")


def clear_cache() -> None:
    """Empty every cache on disk. Other files in the cache's folder are left alone."""
    for section in filter(Path.exists, map(folder, SECTIONS)):
        # NFS keeps a file that is in use under a hidden name. Any other failure is raised.
        shutil.rmtree(section, ignore_errors=True)
        for path in _statuses(section, "**/[!.]*"):
            path.unlink(missing_ok=True)


def sizes() -> dict[str, int]:
    """The bytes that each section holds."""
    return {
        section: sum(status.st_size for status in _statuses(folder(section), "**/*").values())
        for section in SECTIONS
    }


def digest(*parts: np.ndarray | str | float) -> str:
    """A key that depends on the content of the parts alone."""
    hasher = hashlib.sha256()
    for part in map(np.asarray, parts):
        hasher.update(f"{part.dtype.str}{part.shape}".encode())
        hasher.update(part.tobytes())
    return hasher.hexdigest()[:20]


def rounded(values: ArrayLike) -> np.ndarray:
    """Return values as a key should hold them: mathematical libraries differ in the last bit."""
    return np.asarray(np.round(np.asarray(values), 9) + 0.0)


def cached(
    section: str, name: str, build: Callable[[], bytes], use: Callable[[Path, bytes], T]
) -> T:
    """What `use` makes of an entry's path and content. If the entry is missing or damaged, one
    process builds it while the others wait.

    Each file ends with the hash of its content. Once `use` has returned, the file may be evicted:
    it is then in memory, or mapped, which outlasts its name.
    """
    path = folder(section) / name
    while True:
        if (content := _unsealed(path)) is None:
            path = writable_folder(section) / name
            with replacing(path) as draft:
                if _unsealed(path) is None:
                    if path.exists():
                        announce(f"The cache's entry '{path}' is damaged, and is made again.")
                    content = build()
                    _evict(path.parent, limit(section) - len(content))
                    draft.write(content + hashlib.sha256(content).digest())
            continue
        with suppress(OSError):
            os.utime(path)  # The least recently used go first.
        try:
            return use(path, content)
        except OSError:
            if path.exists():
                raise


def last_used(section: str, pattern: str) -> str | None:
    """The name of the most recently used entry that matches, if any does."""
    statuses = _statuses(folder(section), pattern)
    return max(statuses, key=lambda path: statuses[path].st_mtime_ns).name if statuses else None


def cached_solution(name: str, build: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The arrays that `build` returns, which is called only if no process has done so before."""

    def archive() -> bytes:
        np.savez(buffer := io.BytesIO(), **build())
        return buffer.getvalue()

    return cached("records", f"{name}.record", archive, lambda _, content: read_arrays(content))


def read_arrays(archive: bytes) -> dict[str, Any]:
    return read_only(dict(np.load(io.BytesIO(archive), allow_pickle=False)))


def read_only(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Make arrays read-only, and those of no dimension Python numbers."""
    for array in arrays.values():
        array.setflags(write=False)
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}


def _unsealed(path: Path) -> bytes | None:
    """An entry's content, if it is there and whole."""
    try:
        sealed = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    content = sealed[:-_SEAL]
    return content if hashlib.sha256(content).digest() == sealed[-_SEAL:] else None


def _evict(entries: Path, room: float) -> None:
    """Keep the most recently used entries that fit."""
    for draft in entries.glob(f"*{DRAFT_SUFFIX}"):
        discard_if_abandoned(draft)
    statuses = _statuses(entries, "[!.]*")
    for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns):
        room -= statuses[path].st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _statuses(top: Path, pattern: str) -> dict[Path, os.stat_result]:
    statuses = {}
    for path in filter(Path.is_file, top.glob(pattern)):
        with suppress(FileNotFoundError):  # Another process may just have removed it.
            statuses[path] = path.stat()
    return statuses


@cache
def _say_read_only(top: Path) -> None:
    announce(
        f"The cache '{top}' cannot be written, so what it lacks is built for this process "
        "alone. Set HYDROENV_CACHE_DIR to a folder that can be."
    )
