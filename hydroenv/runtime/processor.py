"""The operating system's description of this machine's processor."""

import platform
from functools import cache
from pathlib import Path

# The entries of /proc/cpuinfo that decide which compiled code a processor can run.
_X86_KEYS = ("vendor_id", "cpu family", "model", "flags")
_ARM_KEYS = ("CPU implementer", "CPU part", "Features")


@cache
def facts() -> dict[str, str]:
    """Return the entries of /proc/cpuinfo, or none if that file does not exist."""
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return {}
    entries = {}
    for line in path.read_text().splitlines():
        key, _, value = line.partition(":")
        entries[key.strip()] = value.strip()
    return entries


def design() -> str:
    """Return a text that two machines share only if they can run the same compiled code.

    An unknown processor is identified by the host's name, so it matches no other machine.
    """
    cpu_info = facts()
    identifiers = [cpu_info[key] for key in _X86_KEYS + _ARM_KEYS if key in cpu_info]
    if not identifiers:
        identifiers = [platform.node()]
    return "\n".join([platform.machine(), *identifiers])
