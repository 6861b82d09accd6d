"""MPI ranks that act as one: all use the results of rank 0, and an error is raised on all."""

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
"""An mpi4py communicator. mpi4py is optional, so its type cannot be imported here."""


class Ranks:
    """The ranks of an MPI communicator, or this process alone if the communicator is None."""

    def __init__(self, comm: Communicator | None = None) -> None:
        mpi = sys.modules.get("mpi4py.MPI")  # Whoever has a communicator has imported it.
        if comm is not None and not (mpi and isinstance(comm, mpi.Intracomm) and comm):
            raise InputError(f"comm must be None or a communicator of mpi4py, not {comm!r}.")
        self.comm = comm

    @property
    def is_first(self) -> bool:
        """Whether this process is rank 0."""
        return self.comm is None or self.comm.rank == 0

    def on_first(self, work: Callable[[], T]) -> T:
        """Call `work` on rank 0 only, and return its result on every rank."""
        if self.comm is None:
            return work()
        with self.together():
            result = work() if self.is_first else None
        # The result may hold a function, such as an episode's start, which needs cloudpickle.
        pickled = cloudpickle.dumps(result) if self.is_first else None
        pickled = self.comm.bcast(pickled)
        return result if self.is_first else pickle.loads(pickled)  # type: ignore[return-value]

    def share_generators(self, rngs: Sequence[np.random.Generator]) -> None:
        """Copy the states of rank 0's random generators to every rank."""
        if self.comm is not None:
            states = self.on_first(lambda: [rng.bit_generator.state for rng in rngs])
            for rng, state in zip(rngs, states, strict=True):
                rng.bit_generator.state = state

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make a block raise on every rank if it raises on one. The block must not communicate."""
        try:
            yield
        except Exception as error:
            if self.comm is not None:
                self.comm.allgather(_picklable(error))
            raise
        if self.comm is not None:
            for error_of_rank in self.comm.allgather(None):
                if error_of_rank:
                    raise error_of_rank


def _picklable(error: Exception) -> Exception:
    """Return a copy of an error, or a `SolverError` that describes it if it cannot be pickled.

    A failure to send the error would leave the other ranks waiting.
    """
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return SolverError(f"Another rank failed with {error!r}.")
