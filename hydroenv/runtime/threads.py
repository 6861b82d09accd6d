"""Keeping the numerical libraries on one core while we use them."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  The controller sees only the BLAS libraries loaded before it.
from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # Takes milliseconds to find the libraries, so it is kept.


def one_core() -> AbstractContextManager[object]:
    """Limit BLAS and OpenMP to one thread, and give the caller's settings back afterwards."""
    return _controller().limit(limits=1)
