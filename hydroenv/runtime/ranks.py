"""Processes that act as one: what rank 0 decides holds for all, and an error is raised on all."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import cloudpickle
import numpy as np

from hydroenv.runtime.errors import InputError, SolverError

T = TypeVar("T")
Communicator: TypeAlias = Any
"""A communicator of mpi4py, which is optional and so cannot be named here."""


class Ranks:
    """The ranks of an MPI communicator, or with None this process alone."""

    def __init__(self, comm: Communicator | None = None) -> None:
        mpi = sys.modules.get("mpi4py.MPI")  # Whoever has a communicator has imported it.
        if comm is not None and not (mpi and isinstance(comm, mpi.Intracomm) and comm):
            raise InputError(f"comm must be None or a communicator of mpi4py, not {comm!r}.")
        self.comm = comm

    @property
    def is_first(self) -> bool:
        return self.comm is None or self.comm.rank == 0

    def on_first(self, work: Callable[[], T]) -> T:
        """The result of work that only rank 0 does."""
        if self.comm is None:
            return work()
        with self.together():
            result = work() if self.is_first else None
        # By cloudpickle, as a start may be a function.
        sent = self.comm.bcast(cloudpickle.dumps(result) if self.is_first else None)
        return result if self.is_first else pickle.loads(sent)  # type: ignore[return-value]

    def share_generators(self, rngs: Sequence[np.random.Generator]) -> None:
        """Put every rank's generators in the state of rank 0's."""
        if self.comm is not None:
            states = self.on_first(lambda: [rng.bit_generator.state for rng in rngs])
            for rng, state in zip(rngs, states, strict=True):
                rng.bit_generator.state = state

    @contextmanager
    def together(self) -> Iterator[None]:
        """A block without communication, which fails on every rank if it fails on one."""
        try:
            yield
        except Exception as error:
            if self.comm is not None:
                self.comm.allgather(_portable(error))
            raise
        if self.comm is not None and (errors := [e for e in self.comm.allgather(None) if e]):
            raise errors[0]


def _portable(error: Exception) -> Exception:
    """An error that cannot fail to travel, which would leave the other ranks waiting."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return SolverError(f"Another rank failed with {error!r}.")
