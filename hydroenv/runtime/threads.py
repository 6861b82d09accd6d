"""Running jobs on several threads, and limiting the numerical libraries to one."""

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
    return ThreadpoolController()  # Finding the libraries takes milliseconds, so it is done once.


def single_threaded_blas() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, and restore the caller's settings afterwards."""
    return _controller().limit(limits=1)


def share(work: Callable[[Job], None], jobs: Sequence[Job], num_threads: int) -> None:
    """Call `work` on each job, using `num_threads` threads.

    The calling thread is one of them, because it is already running and its CPU caches are warm.
    """
    waiting = iter(jobs)

    def take_jobs() -> None:
        try:
            for job in waiting:
                work(job)
        finally:
            # Discard the remaining jobs, so that an error or a Ctrl-C stops the other threads too.
            deque(waiting, maxlen=0)

    if num_threads == 1:
        return take_jobs()
    # A pool that lasts no longer than the call has nothing to close, and survives a fork.
    with ThreadPoolExecutor(num_threads) as pool:
        futures = [pool.submit(take_jobs) for _ in jobs[1:num_threads]]
        take_jobs()
        for future in futures:
            future.result()
