"""Make the records that ship with the package: ./run python -m hydroenv.starts.ship

Those that are current are kept, since every version of a binary file stays in git for good.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.flows import FLOWS, flow_maker
from hydroenv.runtime.records import SHIPPED, find_record
from hydroenv.runtime.threads import one_core
from hydroenv.starts.attractor import attractor_name, attractor_record, by_pattern
from hydroenv.starts.steady import steady_name, steady_record

# Beside each default mesh, those on which results are judged and that are small enough to keep.
MEDIUM_TOO = ("CylinderRotary-v0", "ChannelCylinderJets-v0", "RayleighBenard-v0")


def shipped_physics() -> Iterator[Physics]:
    for name, source in FLOWS.items():
        flow = flow_maker(source)()
        for mesh in ["coarse", "medium"] if name in MEDIUM_TOO else ["coarse"]:
            yield from by_pattern(Physics.of(flow, flow.meshes[mesh]))


def ship() -> None:
    current = set()
    for physics in shipped_physics():
        builders = {steady_name(physics): steady_record, attractor_name(physics): attractor_record}
        for name, build in builders.items():
            current.add(path := SHIPPED / f"{name}.npz")
            if not path.exists():
                np.savez_compressed(path, **find_record(name, partial(build, physics)))
    for outdated in set(SHIPPED.glob("*.npz")) - current:
        outdated.unlink()


if __name__ == "__main__":
    with one_core():
        ship()
