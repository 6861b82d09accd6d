"""What a result depends on, beside its settings."""

import os
import platform
from importlib import metadata
from pathlib import Path

from hydroenv.runtime.compiler import compiler_version, vector_bytes
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.processor import facts

_PACKAGES = ("hydroenv", "numpy", "scipy", "gymnasium", "stable-baselines3", "torch", "firedrake")
_CONTAINERS_LIMIT = Path("/sys/fs/cgroup/memory.max")


def processor() -> str:
    """Its name, its family and model where those are known, and the vectors that we use on it."""
    known = facts()
    model = (
        f" (family {known['cpu family']}, model {known['model']})" if "cpu family" in known else ""
    )
    return f"{known.get('model name', platform.machine())}{model}, {8 * vector_bytes()}-bit vectors"


def memory_bytes() -> int:
    """All of it, or a container's limit if that is less."""
    limit = _CONTAINERS_LIMIT.read_text().strip() if _CONTAINERS_LIMIT.exists() else "max"
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return whole if limit == "max" else min(whole, int(limit))


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise an `InputError` if a job needs more bytes than this machine has."""
    if needed > memory_bytes():
        raise InputError(
            f"{job} would need about {needed / 1e9:.3g} GB, and this machine has "
            f"{memory_bytes() / 1e9:.3g}: {remedy}."
        )


def versions() -> dict[str, str]:
    """Of Python, the C compiler, and those of our packages that are installed."""
    found = {name: one.version for name in _PACKAGES for one in metadata.distributions(name=name)}
    return {"python": platform.python_version(), "compiler": compiler_version(), **found}
