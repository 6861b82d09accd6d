"""An executor of local processes, in which the death of one worker leaves the others alone."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import loky
from tqdm import tqdm

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Once a worker has grown by this many bytes, loky replaces it and warns of a leak. An import of
# PyTorch alone would pass its default.
_ALLOWED_GROWTH = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}


class WorkerDied(Exception):
    """A worker process ended during a call."""


class LocalProcesses(Executor):
    """Runs each call at once, in an idle process or in a new one. The caller limits their number.

    Each process is a pool of its own, because a pool kills all its workers when one of them dies.
    The pools are loky's, whose workers do not run the user's script again.
    """

    def __init__(self) -> None:
        self._latest_call: dict[loky.ProcessPoolExecutor, Future[Any]] = {}
        # Nothing is sent through this pipe. It closes when the driver ends, even by a kill.
        self._lifeline, self._drivers_end = Pipe(duplex=False)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Start a call. If its process dies, the future has the exception `WorkerDied`."""
        while True:
            pool = self._idle_pool()
            try:
                call = pool.submit(fn, *args, **kwargs)
            except BrokenExecutor:
                del self._latest_call[pool]
                pool.shutdown()
            else:
                break
        result: Future[Any] = Future()
        result.set_running_or_notify_cancel()
        call.add_done_callback(lambda finished: _hand_on(finished, result))
        self._latest_call[pool] = result
        return result

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the processes, together with any calls that are still running."""
        for pool, call in self._latest_call.items():
            pool.shutdown(wait, kill_workers=not call.done())
        self._drivers_end.close()
        self._lifeline.close()

    def _idle_pool(self) -> loky.ProcessPoolExecutor:
        for pool, call in self._latest_call.items():
            if call.done():
                return pool
        return loky.ProcessPoolExecutor(
            1,
            initializer=_follow_the_driver,
            initargs=(self._lifeline,),
            env=ONE_THREAD | _ALLOWED_GROWTH,
        )


def _hand_on(call: Future[Any], result: Future[Any]) -> None:
    error = call.exception()
    if error is None:
        result.set_result(call.result())
    elif isinstance(error, BrokenExecutor):
        result.set_exception(WorkerDied("It crashed, or was killed, as for lack of memory."))
    else:
        result.set_exception(error)


def _follow_the_driver(lifeline: Connection) -> None:
    """Make a worker end when the driver does, and leave Ctrl-C to the driver."""

    def exit_with_the_driver() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os.kill(os.getpid(), signal.SIGTERM)

    tqdm.set_lock(threading.RLock())  # Its default is a semaphore, which a kill would leak.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_the_driver, daemon=True).start()


def core_count() -> int:
    """Return the number of cores that this process may use, within a container's limit."""
    return loky.cpu_count(only_physical_cores=True)
