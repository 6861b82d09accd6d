"""One folder for every cache: our records and kernels, and Firedrake's."""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from hydroenv.runtime.progress import announce

SECTIONS = ("records", "kernels", "firedrake")


def root() -> Path:
    """The cache's folder. XDG_CACHE_HOME has no say, as importing Firedrake changes it."""
    return Path(os.environ.get("HYDROENV_CACHE_DIR") or "~/.cache/hydroenv").expanduser().absolute()


def folder(section: str) -> Path:
    """Named so that it is surely ours to delete, even if the root is someone's home."""
    return root() / f"hydroenv-{section}"


def clear_cache() -> None:
    """Empty every cache on disk. Other files in the cache's folder are left alone."""
    for section in filter(Path.exists, map(folder, SECTIONS)):
        shutil.rmtree(section)


def sizes() -> dict[str, int]:
    """The bytes that each section holds."""
    return {
        section: sum(file.stat().st_size for file in folder(section).rglob("*") if file.is_file())
        for section in SECTIONS
    }


def digest(*parts: np.ndarray | str | float) -> str:
    """A key that depends on the content of the parts alone."""
    hasher = hashlib.sha256()
    for part in map(np.asarray, parts):
        hasher.update(f"{part.dtype.str}{part.shape}".encode())
        hasher.update(part.tobytes())
    return hasher.hexdigest()[:20]


def cached_file(section: str, name: str, write: Callable[[Path], object]) -> Path:
    """The path of an entry. If it is missing, one process writes it while the others wait."""
    path = folder(section) / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                draft = path.with_stem(f"{path.stem}-draft")
                write(draft)
                with draft.open("rb") as file:
                    os.fsync(file.fileno())  # Or a power cut could leave the name without the data.
                draft.replace(path)
    return path


def cached_record(name: str, build: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The arrays that `build` returns, which is called only if no process has done so before."""
    find = partial(cached_file, "records", f"{name}.npz", lambda to: np.savez(to, **build()))
    path = find()
    try:
        return read_record(path)
    except (BadZipFile, EOFError, ValueError):
        announce(f"The cache's entry '{path}' is damaged, and is made again.")
        path.unlink(missing_ok=True)
        return read_record(find())


def read_record(path: Path) -> dict[str, Any]:
    """The arrays of a record, read-only, with those of no dimension as Python numbers."""
    with path.open("rb") as file:
        arrays = dict(np.load(file, allow_pickle=False))
    for array in arrays.values():
        array.setflags(write=False)
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}
