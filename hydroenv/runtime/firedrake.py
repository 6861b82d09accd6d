"""The one place where Firedrake is imported, as `fd`.

The import puts Firedrake's caches inside hydroenv's cache folder. It leaves the process's
environment variables and BLAS threads as they were.
"""

import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydroenv.runtime import cache
from hydroenv.runtime.compiler import target_key
from hydroenv.runtime.errors import InstallationError, require
from hydroenv.runtime.files import has_locks
from hydroenv.runtime.threads import single_threaded_blas


def _import_firedrake() -> Any:
    """Import Firedrake. The result is typed `Any`, so that `fd.Function` can serve as a type."""
    require("firedrake", extra="firedrake")
    from hydroenv.runtime import firedrake_cache  # Like Firedrake, it cannot load on Windows.

    folder = firedrake_cache.claim()
    variables = {
        # PyOP2 builds for this processor, but would reuse the result on any other.
        "PYOP2_CACHE_DIR": str(folder / "pyop2" / target_key()),
        "FIREDRAKE_TSFC_KERNEL_CACHE_DIR": str(folder / "tsfc"),
        # For loopy, whose databases need locks.
        "XDG_CACHE_HOME": str(folder if has_locks(folder) else cache.scratch()),
        "OMP_NUM_THREADS": "1",
    }
    # The import changes the BLAS threads and the environment, so both are restored afterwards.
    with single_threaded_blas(), _temporary_environment(variables), warnings.catch_warnings():
        # If Firedrake initialised PETSc, PETSc would read the program's arguments as its own.
        importlib.import_module("petsc4py").init([sys.executable])
        warnings.filterwarnings("ignore", ".*PETSc has already been initialised")
        return importlib.import_module("firedrake")


@contextmanager
def _temporary_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a block, and restore the whole environment afterwards."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


fd = _import_firedrake()
_IMPORTING_PID = os.getpid()


def refuse_fork() -> None:
    """Raise an `InstallationError` in a child forked after the import: MPI would hang or crash."""
    if os.getpid() != _IMPORTING_PID:
        raise InstallationError(
            "The Firedrake engine cannot run in a forked process, as MPI does not survive a fork: "
            "start workers by 'spawn' or 'forkserver', or use engine='compiled'."
        )
