"""Keeping Firedrake's part of the cache whole and bounded.

Firedrake reads its files whenever it likes, so each process holds a shared lock on the folder for
as long as it lives. Only one that finds itself alone, as it starts or ends, may empty it. Where
there are no locks, none can tell, and none does.

The shared lock is taken with `fcntl`. The one in `filelock`, `ReadWriteLock`, is an SQLite
database: it raises if its own file is damaged, and a forked process cannot use it.
"""

import atexit
import fcntl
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


def claim() -> Path:
    """The folder, which stays this process's to use."""
    folder = cache.writable_folder("firedrake")
    if not has_locks(folder):
        return folder
    lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    _tend(folder, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)
    atexit.register(_tend, folder, lock)
    return folder


def _tend(folder: Path, lock: int) -> None:
    if not lock_descriptor(lock, blocking=False):
        return
    with suppress(FileNotFoundError, PathError):  # The folder may have been cleared.
        files = [path for path in folder.glob("*/**/*") if path.is_file()]
        # A kernel's file never changes. Other files are databases, which keep themselves whole.
        sums = {
            b"%08x %s" % (zlib.crc32(path.read_bytes()), bytes(path.relative_to(folder)))
            for path in files
            if path.suffix in (".so", ".pickle")
        }
        (listing := folder / "checksums").touch()
        names = {line.partition(b" ")[2] for line in sums}
        changed = set(listing.read_bytes().splitlines()) - sums
        if damaged := any(line.partition(b" ")[2] in names for line in changed):
            announce(f"Firedrake's cache '{folder}' is damaged, and is emptied.")
        if damaged or sum(path.stat().st_size for path in files) > cache.limit("firedrake"):
            for part in filter(Path.is_dir, folder.iterdir()):
                shutil.rmtree(part)
            sums = set()
        with replacing(listing) as draft:
            draft.write(b"\n".join(sorted(sums)) + b"\n")
