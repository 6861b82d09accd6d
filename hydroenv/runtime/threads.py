"""Running jobs on several threads, and limiting the numerical libraries to one."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  The controller sees only the BLAS libraries loaded before it.
from threadpoolctl import LibController, ThreadpoolController

Job = TypeVar("Job")


@cache
def _libraries() -> list[LibController]:
    # Finding the libraries takes milliseconds, so it is done once.
    return ThreadpoolController().lib_controllers


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, and restore the caller's settings afterwards.

    Every step passes through here. `ThreadpoolController.limit` would take a twentieth of a short
    step, because it also asks each library for its version and its processor.
    """
    settings = [(library, library.get_num_threads()) for library in _libraries()]
    limited = [(library, threads) for library, threads in settings if threads != 1]
    for library, _ in limited:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in limited:
            library.set_num_threads(threads)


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
