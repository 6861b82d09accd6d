"""rattle.py PREFIX SPEC...: install conda-forge packages on a machine with no conda tool."""

import asyncio
import os
import sys

import rattler


async def create(prefix: str, specs: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # Rattler's threads can crash the interpreter while it shuts down, so that is skipped.
    os._exit(0)
