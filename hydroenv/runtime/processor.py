"""What the system says of this machine's processor."""

import platform
from functools import cache
from pathlib import Path

# What code that is built for one processor may rely on: on x86, and on Arm.
_DESIGN = ("vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features")


@cache
def facts() -> dict[str, str]:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def design() -> str:
    """Equal on two machines only if they run the same code. An unknown one is this host's alone."""
    known = [facts()[key] for key in _DESIGN if key in facts()]
    return "\n".join([platform.machine(), *(known or [platform.node()])])
