"""Importing this module imports Firedrake: with its caches in ours, and the process unchanged."""

import importlib
import os
import sys
from typing import Any
from unittest.mock import patch

from hydroenv.runtime import firedrake_cache
from hydroenv.runtime.compiler import target_key
from hydroenv.runtime.errors import InstallationError
from hydroenv.runtime.threads import one_core


def _import_firedrake() -> Any:
    folder = firedrake_cache.claim()
    variables = {
        # PyOP2 builds for this processor, but would hand the result to any other.
        "PYOP2_CACHE_DIR": str(folder / "pyop2" / target_key()),
        "FIREDRAKE_TSFC_KERNEL_CACHE_DIR": str(folder / "tsfc"),
        "XDG_CACHE_HOME": str(folder),  # For loopy.
        "OMP_NUM_THREADS": "1",
    }
    # The import changes the BLAS threads, and PETSc would read the program's arguments as its own.
    with one_core(), patch.dict(os.environ, variables), patch.object(sys, "argv", sys.argv[:1]):
        return importlib.import_module("firedrake")


fd = _import_firedrake()
_IMPORTED_BY = os.getpid()


def refuse_fork() -> None:
    """Raise in a child forked after the import, where MPI would hang or crash."""
    if os.getpid() != _IMPORTED_BY:
        raise InstallationError(
            "The Firedrake engine cannot run in a forked process, as MPI does not survive a fork: "
            "start workers by 'spawn' or 'forkserver', or use engine='compiled'."
        )
