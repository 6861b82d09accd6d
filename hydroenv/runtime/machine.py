"""This machine's processor, memory and software versions."""

import platform
import re
from importlib import metadata
from pathlib import Path

import psutil

from hydroenv.runtime.compiler import compiler_version, vector_bytes
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.processor import facts

_PACKAGES = ("hydroenv", "numpy", "scipy", "gymnasium", "stable-baselines3", "torch", "firedrake")
_CONTAINER_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


def processor() -> str:
    """Return the processor's name, its family and model if known, and the kernels' vector size."""
    cpu_info = facts()
    description = cpu_info.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in cpu_info:
        description += f" (family {cpu_info['cpu family']}, model {cpu_info['model']})"
    return f"{description}, {8 * vector_bytes()}-bit vectors"


def memory_bytes() -> int:
    """Return the machine's total memory, or the container's limit if that is less."""
    total = psutil.virtual_memory().total
    if not _CONTAINER_MEMORY_LIMIT.exists():
        return total
    limit = _CONTAINER_MEMORY_LIMIT.read_text().strip()
    return total if limit == "max" else min(total, int(limit))


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise an `InputError` if a job needs more bytes than this machine has."""
    available = memory_bytes()
    if needed > available:
        raise InputError(
            f"{job} would need about {needed / 1e9:.3g} GB, and this machine has "
            f"{available / 1e9:.3g}: {remedy}."
        )


def versions() -> dict[str, str]:
    """Return the versions of Python, the C compiler and the installed packages that matter."""
    version_of = {"python": platform.python_version(), "compiler": compiler_version()}
    for package in _PACKAGES:
        for distribution in metadata.distributions(name=package):
            version_of[package] = distribution.version
    return version_of


def required_versions() -> dict[str, str]:
    """Return the version of each package that hydroenv requires, or "missing"."""
    version_of = {}
    for requirement in metadata.requires("hydroenv") or ():
        if "extra ==" in requirement:
            continue
        package = re.split(r"[^\w.-]", requirement)[0]
        installed = [found.version for found in metadata.distributions(name=package)]
        version_of[package] = installed[0] if installed else "missing"
    return version_of
