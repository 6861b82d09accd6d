"""A Ray cluster as a `concurrent.futures.Executor`."""

import logging
import os
import socket
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from hydroenv.runtime.errors import InputError, require

require("ray", extra="ray")

import ray  # noqa: E402

_SECONDS_TO_CONNECT = 10


class RayCluster(Executor):
    """Runs each call as a task of Ray, which does not repeat it if its worker dies.

    Args:
        address: The head's address, as for `ray.init`. With None, the program's connection is
            used if it has one. Otherwise Ray finds a running cluster, or starts one here.
        cores, gpus: What each task reserves.
    """

    def __init__(self, address: str | None, cores: int, gpus: int) -> None:
        self._as_task = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=0)
        self._tasks: dict[Future[Any], ray.ObjectRef] = {}
        self._has_connected = not ray.is_initialized()
        if self._has_connected:
            _connect(address)
        elif address is not None:
            raise InputError("This program is connected to Ray already: leave out the address.")

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Hand a call to Ray."""
        remote_call: Any = self._as_task(fn)
        task = remote_call.remote(*args, **kwargs)
        future = task.future()
        self._tasks = {known: ref for known, ref in self._tasks.items() if not known.done()}
        self._tasks[future] = task
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the unfinished tasks, and close the connection if it was made here."""
        for future, task in self._tasks.items():
            if not future.done():
                ray.cancel(task, force=True)
        if self._has_connected:
            ray.shutdown()


def _connect(address: str | None) -> None:
    if address not in (None, "auto", "local"):
        _check_reachable(str(address))
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, include_dashboard=False, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot connect to Ray: {' '.join(str(error).split())}") from None


def _check_reachable(address: str) -> None:
    """Raise unless something listens at an address. Ray itself would try for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f'Ray\'s address must be HOST:PORT, "auto" or "local", not {address!r}.')
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Start its head "
            "with `ray start --head`."
        ) from None
