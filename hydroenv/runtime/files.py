"""Writing files so that neither a kill nor another writer can damage them.

A file is written as a hidden draft beside its path, and is then renamed.

Locks are taken with `filelock.lock_descriptor` on a file that is opened here. `filelock.FileLock`
does not fit, for two reasons:

- It leaves a lock file beside every output. Here the draft itself is locked, so nothing stays.
- On a file system without locks it raises, or falls back on a marker file. The marker of a writer
  that was killed on another node would block all later writers.
"""

import errno
import glob
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import BinaryIO

from filelock import lock_descriptor

from hydroenv.runtime.errors import PathError

DRAFT_SUFFIX = ".draft"
_LOCK_FILE = ".lock"
_NO_LOCKS_ERRNOS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL}
_LONGEST_WRITE_SECONDS = 7 * 24 * 3600  # A cached solution's draft is open for its whole spin-up.


def require_writable(path: Path) -> None:
    """Raise a `PathError` with the remedy, unless a file can be made at this path."""
    folder = path.parent
    if not folder.is_dir():
        cause = f"there is no folder '{folder}'. Make it first, or choose another"
    elif not os.access(folder, os.W_OK | os.X_OK):
        cause = f"the folder '{folder}' is read-only. Choose another"
    elif path.is_dir():
        cause = "it is a folder. Name a file in it"
    else:
        return
    raise PathError(f"Cannot write '{path}': {cause}.")


def has_locks(folder: Path) -> bool:
    """Return whether files in a folder can be locked. On some clusters they cannot."""
    with TemporaryFile(dir=folder, prefix=".") as file:
        try:
            return lock_descriptor(file.fileno(), blocking=False)
        except OSError as error:
            if error.errno not in _NO_LOCKS_ERRNOS:
                raise
            return False


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a draft that replaces `path` when the block ends.

    The draft is discarded if the block raises or writes nothing.

    Writers of one path take turns. If a writer is killed, the next one takes over its draft. On a
    file system without locks each writer has a separate draft, and the last one to finish wins.
    """
    path = path.resolve()
    require_writable(path)
    open_draft = _open_locked_draft if has_locks(path.parent) else _open_private_draft
    with open_draft(path) as (draft, file):
        is_renamed = False
        try:
            file.truncate(0)
            yield file
            file.flush()
            if os.fstat(file.fileno()).st_size:
                os.fsync(file.fileno())  # Or a power cut could leave the name without the data.
                draft.replace(path)
                is_renamed = True
        finally:
            if not is_renamed:
                draft.unlink(missing_ok=True)


@contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    """Keep other processes out of a folder during a block.

    The lock ends with the process, even if that is killed. On a file system without locks, other
    processes are not detected.

    Raises:
        PathError: If another process is using the folder.
    """
    lock_path = folder / _LOCK_FILE
    require_writable(lock_path)
    with lock_path.open("a+b") as file:
        if has_locks(folder) and not lock_descriptor(file.fileno(), blocking=False):
            raise PathError(
                f"Another process is writing to '{folder}': let it end, or stop it first."
            )
        yield


def discard_if_abandoned(draft: Path) -> None:
    """Remove a draft, unless a living process is writing it.

    On a file system without locks, only the draft's age can tell.
    """
    # NFS gives an exclusive lock only on a file that is open for writing.
    with suppress(FileNotFoundError, PermissionError), draft.open("r+b") as file:
        if has_locks(draft.parent):
            is_abandoned = lock_descriptor(file.fileno(), blocking=False)
        else:
            is_abandoned = time.time() - draft.stat().st_mtime >= _LONGEST_WRITE_SECONDS
        if is_abandoned and _is_still_at(file, draft):
            draft.unlink()


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, unless it exists."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PathError(
            f"Cannot make the folder '{folder}' ({error.strerror}): choose another."
        ) from None


def new_numbered_folder(parent: Path, name: str) -> Path:
    """Make the first of name-1, name-2, ... that is free, so that no result is overwritten."""
    make_folder(parent)
    number = 1
    while True:
        folder = parent / f"{name}-{number}"
        try:
            folder.mkdir()
        except FileExistsError:
            number += 1
        else:
            return folder


@contextmanager
def _open_locked_draft(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Wait for the lock on the one draft of a path, and yield the draft's path and open file."""
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    while True:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        with os.fdopen(descriptor, "r+b") as file:
            lock_descriptor(descriptor)
            if _is_still_at(file, draft):  # Otherwise the previous writer renamed or removed it.
                yield draft, file
                return


@contextmanager
def _open_private_draft(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Make a draft with a unique name, and yield the draft's path and open file."""
    for other_draft in path.parent.glob(f".{glob.escape(path.name)}.*{DRAFT_SUFFIX}"):
        discard_if_abandoned(other_draft)
    draft = path.with_name(f".{path.name}.{token_hex(8)}{DRAFT_SUFFIX}")
    with draft.open("x+b") as file:
        yield draft, file


def _is_still_at(file: BinaryIO, path: Path) -> bool:
    """Return whether a path still names an open file."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
