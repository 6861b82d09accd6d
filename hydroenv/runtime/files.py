"""Writing files so that nothing is lost: not to a kill, and not to another writer."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

DRAFT_SUFFIX = ".draft"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path` when the block ends, unless it is empty.

    Writers of one path take turns. A draft that a killed one left is taken over by the next.
    """
    path = path.resolve()
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    with _locked(draft) as file:
        renamed = False
        try:
            file.truncate(0)
            yield file
            file.flush()
            if os.fstat(file.fileno()).st_size:
                os.fsync(file.fileno())  # Or a power cut could leave the name without the data.
                renamed = bool(draft.replace(path))
        finally:
            if not renamed:
                draft.unlink(missing_ok=True)


def discard_if_abandoned(draft: Path) -> None:
    """Remove a draft, unless a living process is writing it."""
    with suppress(BlockingIOError, FileNotFoundError), draft.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_at(file, draft):
            draft.unlink()


def new_numbered_folder(parent: Path, name: str) -> Path:
    """Make the first of name-1, name-2, ... that is free, so that no result is overwritten."""
    parent.mkdir(parents=True, exist_ok=True)
    numbers = count(1)
    while True:
        try:
            (folder := parent / f"{name}-{next(numbers)}").mkdir()
        except FileExistsError:
            continue
        return folder


@contextmanager
def _locked(draft: Path) -> Iterator[BinaryIO]:
    while True:
        with os.fdopen(
            os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b"
        ) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if _is_at(file, draft):  # Otherwise the writer before us has renamed it.
                yield file
                return


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
