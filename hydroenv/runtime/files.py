"""Writing files so that neither a kill nor another writer can damage them.

A file is written as a hidden draft beside its path, and is then renamed.

Locks are taken with `filelock.lock_descriptor` on a file that is opened here. `filelock.FileLock`
does not fit, for two reasons:

- It leaves a lock file beside every output. Here the last writer removes it, so nothing stays.
- On a file system without locks it raises, or falls back on a marker file. The marker of a writer
  that was killed on another node would block all later writers.

Windows refuses to rename or remove a file that is open, with a `PermissionError`. So a file is
closed first, and the lock is on another file than the draft.
"""

import errno
import glob
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar

from filelock import lock_descriptor

from hydroenv.runtime.errors import PathError

DRAFT_SUFFIX = ".partial"  # Earlier versions may share the cache, and would remove a ".draft".
_LOCK_SUFFIX = f".hydroenv-lock{DRAFT_SUFFIX}"
_LOCK_FILE = ".lock"
_LOCK_FLAGS = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)  # Windows lacks the last.
_NO_LOCKS_ERRNOS = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL}
_LONGEST_WRITE_SECONDS = 7 * 24 * 3600  # A cached solution's draft is open for its whole spin-up.
_PATIENCE_SECONDS = 3  # For another program, such as a virus scanner, to close a file.

Result = TypeVar("Result")


def require_writable(path: Path) -> None:
    """Raise a `PathError` with the remedy, unless a file can be made at this path."""
    folder = path.parent
    if not folder.is_dir():
        cause = f"there is no folder '{folder}'. Make it first, or choose another"
    elif not is_writable(folder):
        cause = f"the folder '{folder}' is read-only. Choose another"
    elif path.is_dir():
        cause = "it is a folder. Name a file in it"
    else:
        return
    raise PathError(f"Cannot write '{path}': {cause}.")


def is_writable(folder: Path) -> bool:
    """Return whether this process may make files in a folder."""
    if not os.access(folder, os.W_OK | os.X_OK):
        return False
    # On Windows, `os.access` ignores a folder's permissions. Only an attempt can tell.
    probe = folder / f".{token_hex(8)}{DRAFT_SUFFIX}"
    try:
        probe.touch()
    except OSError as error:  # Any other cause, such as a full disk, is for the writer to report.
        return not isinstance(error, PermissionError)
    _patiently(lambda: probe.unlink(missing_ok=True))
    return True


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
    claim_draft = _shared_draft if has_locks(path.parent) else _private_draft
    with claim_draft(path) as draft:
        try:
            with draft.open("x+b") as file:
                yield file
                file.flush()
                is_empty = os.fstat(file.fileno()).st_size == 0
                if not is_empty:
                    os.fsync(file.fileno())  # Or a power cut could leave the name without the data.
            if not is_empty:
                _put_in_place(draft, path)
        finally:
            _patiently(lambda: draft.unlink(missing_ok=True))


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
    with suppress(FileNotFoundError, PermissionError):
        if has_locks(draft.parent):
            with _lock_on(draft, blocking=False) as is_abandoned:
                if is_abandoned:
                    draft.unlink()
        elif time.time() - draft.stat().st_mtime >= _LONGEST_WRITE_SECONDS:
            draft.unlink()


def remove(path: Path) -> None:
    """Remove a file if it exists, even if it is a library that some process has loaded.

    Windows lets such a library only be renamed. It then becomes an abandoned draft.
    """
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        hidden_path = path.with_name(f".{token_hex(8)}{DRAFT_SUFFIX}")
        with suppress(FileNotFoundError):
            _patiently(lambda: path.rename(hidden_path))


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
def _shared_draft(path: Path) -> Iterator[Path]:
    """Wait for the lock on the one draft of a path, and yield the draft's path, which is free."""
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    with _lock_on(draft, blocking=True):
        _patiently(lambda: draft.unlink(missing_ok=True))  # A killed writer leaves it.
        yield draft


@contextmanager
def _private_draft(path: Path) -> Iterator[Path]:
    """Yield the path for a draft that no other writer uses."""
    for other_draft in path.parent.glob(f".{glob.escape(path.name)}.*{DRAFT_SUFFIX}"):
        discard_if_abandoned(other_draft)
    yield path.with_name(f".{path.name}.{token_hex(8)}{DRAFT_SUFFIX}")


@contextmanager
def _lock_on(draft: Path, blocking: bool) -> Iterator[bool]:
    """Hold a draft's lock during a block, and yield False if another writer holds it instead."""
    # The lock's file counts as a draft itself, and is its own lock. So one that a kill has left is
    # discarded like any other.
    lock_path = draft
    if not draft.name.endswith(_LOCK_SUFFIX):
        lock_path = draft.with_suffix(_LOCK_SUFFIX)
    while True:
        # NFS gives an exclusive lock only on a file that is open for writing.
        descriptor = _patiently(lambda: os.open(lock_path, _LOCK_FLAGS, 0o666))
        with os.fdopen(descriptor, "r+b") as file:
            if not lock_descriptor(descriptor, blocking=blocking):
                yield False
                return
            if _is_still_at(file, lock_path):  # Otherwise the previous holder removed it.
                try:
                    yield True
                finally:
                    _release(file, lock_path)
                return


def _release(lock_file: BinaryIO, lock_path: Path) -> None:
    """Remove a lock's file and end the lock, so that no two writers can ever both hold it."""
    try:
        lock_path.unlink(missing_ok=True)
    except PermissionError:
        # Windows removes only a file that nobody has open, so it is safe to end the lock first.
        lock_file.close()
        with suppress(PermissionError):  # Another writer awaits the lock, and will remove it.
            lock_path.unlink(missing_ok=True)


def _put_in_place(draft: Path, path: Path) -> None:
    """Rename a finished draft, or raise a `PathError`."""
    try:
        _patiently(lambda: draft.replace(path))
    except PermissionError as error:
        raise PathError(
            f"Cannot replace '{path}' ({error.strerror}): close any program that has it open."
        ) from None


def _patiently(operation: Callable[[], Result]) -> Result:
    """Return the result of an operation on a file, which is repeated for a while if refused."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation()
        time.sleep(0.02)
    return operation()


def _is_still_at(file: BinaryIO, path: Path) -> bool:
    """Return whether a path still names an open file."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
