"""Calling a function in a process of its own, so that the caller never starts Firedrake or MPI."""

import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydroenv.runtime.errors import HydroenvError, SolverError, require

# With these, a child of an MPI rank tries to join its parent's job, and deadlocks.
_LAUNCHER_PREFIXES = ("OMPI_", "PMIX_", "PMI_", "PRTE_", "HYDRA_", "I_MPI_", "MPIR_", "SLURM_")


def call_in_worker(function: str, *arguments: object) -> Any:
    """The result of `function`, named as "module:name". Its `HydroenvError` is raised here."""
    require("firedrake", extra="firedrake")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(_LAUNCHER_PREFIXES)}
    variables |= {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with TemporaryDirectory(prefix="hydroenv-") as folder:
        reply = Path(folder) / "reply"
        process = subprocess.run(
            [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"],
            input=pickle.dumps((function, arguments, reply)),
            env=variables,
            check=False,
        )
        if process.returncode:
            raise SolverError(f"The worker for {function} ended with status {process.returncode}.")
        result = pickle.loads(reply.read_bytes())
    if isinstance(result, HydroenvError):
        raise result
    return result


def serve() -> None:
    """The worker's side: one call, read from standard input."""
    function, arguments, reply = pickle.load(sys.stdin.buffer)
    try:
        result = pkgutil.resolve_name(function)(*arguments)
    except HydroenvError as error:
        result = error
    reply.write_bytes(pickle.dumps(result))
