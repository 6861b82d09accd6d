"""What a result depends on, beside its settings."""

import platform
from importlib import metadata

from hydroenv.runtime.compiler import compiler_version, vector_bytes
from hydroenv.runtime.processor import facts

_PACKAGES = ("hydroenv", "numpy", "scipy", "gymnasium", "stable-baselines3", "torch", "firedrake")


def processor() -> str:
    """Its name, its family and model where those are known, and the vectors that we use on it."""
    known = facts()
    model = (
        f" (family {known['cpu family']}, model {known['model']})" if "cpu family" in known else ""
    )
    return f"{known.get('model name', platform.machine())}{model}, {8 * vector_bytes()}-bit vectors"


def versions() -> dict[str, str]:
    """Of Python, the C compiler, and those of our packages that are installed."""
    found = {name: one.version for name in _PACKAGES for one in metadata.distributions(name=name)}
    return {"python": platform.python_version(), "compiler": compiler_version(), **found}
