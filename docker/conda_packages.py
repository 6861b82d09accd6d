"""conda_packages.py TARGET PREFIX: install an image's share of environment/conda.txt."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

PINS = Path(__file__).resolve().parent.parent / "environment" / "conda.txt"

SLIM_PACKAGES = {
    "editables",
    "filelock",
    "hatchling",
    "matplotlib-base",
    "numpy",
    "pip",
    "python",
    "pytorch",
    "scipy",
    "sqlite",
}

# Gmsh needs OpenCASCADE, whose package needs VTK for a viewer that Gmsh does not link to.
# With Qt, LLVM and FFmpeg behind it, VTK takes 2 GB.
UNUSED_PACKAGES = {"vtk", "vtk-base"}


def name_of(spec: str) -> str:
    """Return the package's name in a requirement such as "numpy >=2.0"."""
    return rattler.MatchSpec(spec).name.normalized


def pinned_specs(target: str) -> list[str]:
    """Return the requirements of the target "full" or "slim"."""
    lines = PINS.read_text().splitlines()
    specs = [line for line in lines if line and not line.startswith("#")]
    if target == "slim":
        return [spec for spec in specs if name_of(spec) in SLIM_PACKAGES]
    return specs


def needed_records(
    records: list[rattler.RepoDataRecord], specs: list[str]
) -> list[rattler.RepoDataRecord]:
    """Return the solved packages, less the unused ones and all that only those depend on."""
    unvisited = {record.name.normalized: record for record in records}
    needed = []
    pending = list(specs)
    while pending:
        name = name_of(pending.pop())
        if name in unvisited and name not in UNUSED_PACKAGES:
            record = unvisited.pop(name)
            needed.append(record)
            pending += record.depends
    return needed


async def install(target: str, prefix: str) -> None:
    specs = pinned_specs(target)
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(needed_records(records, specs), prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2]))
    # Rattler's threads can crash the interpreter while it shuts down, so that is skipped.
    os._exit(0)
