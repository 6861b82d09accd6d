"""Keeping Firedrake's part of the cache undamaged and within its size limit.

Firedrake may read its files at any time, so each process holds a shared lock on the folder for as
long as it lives. A process may empty the folder only if it is the sole user, which it tests when it
starts and when it ends. On a file system without locks no process can tell, so the folder is never
checked or emptied.

Two parts are written by hand:

- The shared lock is taken with `fcntl`. The one in `filelock`, `ReadWriteLock`, is an SQLite
  database: it raises if its own file is damaged, and a forked process cannot use it.
- The kernels' checksums are stored in a JSON file. Firedrake writes and loads its kernels itself,
  without a check, so no caching library can stand in between.
"""

import atexit
import fcntl
import json
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from filelock import lock_descriptor

from hydroenv.runtime import cache
from hydroenv.runtime.errors import PathError
from hydroenv.runtime.files import has_locks, replacing
from hydroenv.runtime.progress import announce

_CHECKSUMS_FILE = "checksums.json"
# A kernel's file never changes. The other files are databases, which protect themselves.
_KERNEL_SUFFIXES = (".so", ".pickle")


def claim() -> Path:
    """Return Firedrake's cache folder, which no other process will empty while this one lives."""
    folder = cache.writable_folder("firedrake")
    if not has_locks(folder):
        return folder
    lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    _maintain_if_sole_user(folder, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)
    atexit.register(_maintain_at_exit, folder, lock, claiming_pid=os.getpid())
    return folder


def _maintain_at_exit(folder: Path, lock: int, claiming_pid: int) -> None:
    # A forked child shares its parent's lock, so it would take itself for the sole user.
    if os.getpid() == claiming_pid:
        _maintain_if_sole_user(folder, lock)


def _maintain_if_sole_user(folder: Path, lock: int) -> None:
    """Maintain the folder, unless another process holds a lock on the descriptor's file."""
    if lock_descriptor(lock, blocking=False):
        with suppress(FileNotFoundError, PathError):  # The cache may have been cleared meanwhile.
            _maintain(folder)


def _maintain(folder: Path) -> None:
    """Empty the folder if it is damaged or too large, and store the checksums of what remains."""
    files = [path for path in folder.glob("*/**/*") if path.is_file()]
    checksums = {
        str(path.relative_to(folder)): zlib.crc32(path.read_bytes())
        for path in files
        if path.suffix in _KERNEL_SUFFIXES
    }
    is_damaged = not _agree_with_stored(checksums, folder / _CHECKSUMS_FILE)
    if is_damaged:
        announce(f"Firedrake's cache '{folder}' is damaged, and is emptied.")

    size = sum(path.stat().st_size for path in files)
    if is_damaged or size > cache.limit("firedrake"):
        for subfolder in filter(Path.is_dir, folder.iterdir()):
            shutil.rmtree(subfolder)
        checksums = {}
    with replacing(folder / _CHECKSUMS_FILE) as draft:
        draft.write(json.dumps(checksums).encode())


def _agree_with_stored(checksums: dict[str, int], checksums_file: Path) -> bool:
    """Return whether every kernel that has a stored checksum still matches it.

    If the file of checksums is itself damaged, no kernel can be trusted.
    """
    try:
        stored = json.loads(checksums_file.read_bytes())
    except FileNotFoundError:
        return True
    except ValueError:
        return False
    if not isinstance(stored, dict):
        return False
    return all(stored[name] == checksums[name] for name in stored.keys() & checksums.keys())
