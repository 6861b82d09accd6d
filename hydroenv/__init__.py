"""Gymnasium environments for controlling fluid flows. Importing this registers their ids.

The names below and `hydroenv.sb3` are the public interface; the other modules are private.
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from hydroenv.envs.registry import prepare
from hydroenv.envs.registry import register_all as _register_all
from hydroenv.runtime.cache import clear_cache
from hydroenv.runtime.errors import (
    HydroenvError,
    InputError,
    InstallationError,
    SolverError,
    SolverWarning,
)

__all__ = [
    "HydroenvError",
    "InputError",
    "InstallationError",
    "SolverError",
    "SolverWarning",
    "clear_cache",
    "prepare",
]

_register_all()


def __getattr__(name: str) -> _ModuleType:
    if name == "sb3":  # On first use only: it imports PyTorch.
        return _importlib.import_module("hydroenv.sb3")
    raise AttributeError(f"module 'hydroenv' has no attribute {name!r}")
