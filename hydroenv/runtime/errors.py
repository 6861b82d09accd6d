"""The package's errors and warnings. Each message is one line with the cause and the remedy."""

import shlex
import subprocess
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

# The packages of each extra. Error messages name these, because hydroenv is on no package index.
EXTRAS = {
    "plot": ["imageio-ffmpeg"],
    "train": ["imageio-ffmpeg", "stable-baselines3"],
    "mesh": ["gmsh"],
    "onnx": ["onnx"],
    "ray": ["ray"],
    "dataset": ["minari"],
    "torch": ["torch"],
    "torchrl": ["tensordict", "torch", "torchrl"],
    "agents": ["pettingzoo"],
}


class HydroenvError(Exception):
    """The base of the package's errors."""


class InputError(HydroenvError, ValueError):
    """A setting, action, state or file that cannot be used."""


class KeywordError(InputError, TypeError):
    """A keyword that is not accepted. Libraries that probe for a keyword expect a `TypeError`."""


class PathError(InputError, OSError):
    """A path that cannot be written."""


class ReadOnlyError(InputError, AttributeError):
    """An attempt to change a setting that is fixed once the environment is made."""


class InstallationError(HydroenvError, RuntimeError):
    """Something that the work needs is missing from this machine or process."""


class CompilerError(InstallationError, InputError):
    """The compiler that `CC` names does not work."""


class SolverError(HydroenvError, RuntimeError):
    """A start, a gradient or an eigenvalue could not be computed."""


class SolverWarning(RuntimeWarning):
    """The results need care: a step ran out of substeps, or the mesh is too coarse."""


class ResolutionWarning(SolverWarning):
    """The mesh is too coarse for the flow on it."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the error message for an unknown name, which suggests the nearest known name."""
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"Unknown {kind} {name!r}. {hint}Choose from: {', '.join(known)}."


def command_line(words: list[str]) -> str:
    """Return a command for a message, quoted so that it can be pasted into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def require(module: str, extra: str) -> None:
    """Raise an `InstallationError` with the remedy, unless an optional dependency is installed."""
    if find_spec(module) is not None:
        return
    if extra == "firedrake":
        remedy = "on Linux, start your command with ./run in a checkout, which builds it"
    else:
        pip = [sys.executable, "-m", "pip", "install"]
        if find_spec("pip") is None:  # As in the environments that uv makes.
            pip = ["uv", "pip", "install", "--python", sys.executable]
        command = command_line([*pip, *EXTRAS.get(extra, [module])])
        remedy = f"get the '{extra}' extra with `{command}`"
    raise InstallationError(f"This needs {module}, which is not installed: {remedy}.")
