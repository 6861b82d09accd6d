"""Make the records that ship with the package: ./run python -m hydroenv.starts.ship

Those that are current are kept, since every version of a binary file stays in git for good.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.flows import FLOWS, flow_maker
from hydroenv.runtime.records import SHIPPED, find_record
from hydroenv.runtime.threads import one_core
from hydroenv.starts.attractor import attractor_name, attractor_record, by_pattern
from hydroenv.starts.steady import steady_name, steady_record
from hydroenv.starts.volume import volume_name, volume_record

# Beside each default mesh, those on which results are judged and that are small enough to keep.
MEDIUM_TOO = ("CylinderRotary-v0", "ChannelCylinderJets-v0", "RayleighBenard-v0")


def shipped_physics() -> Iterator[Physics]:
    for name, source in FLOWS.items():
        flow = flow_maker(source)()
        for mesh in ["coarse", "medium"] if name in MEDIUM_TOO else ["coarse"]:
            yield from by_pattern(Physics.of(flow, flow.meshes[mesh]))


def shipped_records() -> dict[str, Callable[[], Mapping[str, Any]]]:
    """What makes each, by its name."""
    records: dict[str, Callable[[], Mapping[str, Any]]] = {}
    for physics in shipped_physics():
        records[steady_name(physics.section)] = partial(steady_record, physics.section)
        if physics.span:
            records[volume_name(physics)] = partial(volume_record, physics)
        else:
            records[attractor_name(physics)] = partial(attractor_record, physics)
    return records


def ship() -> None:
    current = set()
    for name, build in shipped_records().items():
        current.add(path := SHIPPED / f"{name}.npz")
        if not path.exists():
            np.savez_compressed(path, **find_record(name, build))
    for outdated in set(SHIPPED.glob("*.npz")) - current:
        outdated.unlink()


if __name__ == "__main__":
    with one_core():
        ship()
