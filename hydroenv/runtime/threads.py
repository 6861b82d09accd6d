"""Our own threads, and keeping the numerical libraries on one core while we use them."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  The controller sees only the BLAS libraries loaded before it.
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # Takes milliseconds to find the libraries, so it is kept.


def one_core() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, and give the caller's settings back afterwards."""
    return _controller().limit(limits=1)


def share(work: Callable[[Job], None], jobs: Sequence[Job], num_threads: int) -> None:
    """Do the jobs on so many threads. The caller's is one of them, as it is awake and warm."""
    waiting = iter(jobs)

    def take_jobs() -> None:
        try:
            for job in waiting:
                work(job)
        finally:
            deque(waiting, maxlen=0)  # After an error or a Ctrl-C, none is left for the others.

    if num_threads == 1:
        return take_jobs()
    # A pool that lasts no longer than the call has nothing to close, and survives a fork.
    with ThreadPoolExecutor(num_threads) as pool:
        others = [pool.submit(take_jobs) for _ in jobs[1:num_threads]]
        take_jobs()
        for other in others:
            other.result()
