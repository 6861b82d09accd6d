"""Make the records that ship with the package: ./run python -m hydroenv.starts.ship

Those that are current are kept, since every version of a binary file stays in git for good.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from hydroenv.fem.physics import Physics
from hydroenv.flows import FLOWS, flow_maker
from hydroenv.runtime.records import SHIPPED, find_record, ship_record, shipped_file
from hydroenv.runtime.threads import one_core
from hydroenv.starts.attractor import Attractor, attractor_name, attractor_record, by_pattern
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


def shipped_ensembles() -> dict[str, Callable[[], Mapping[str, Any]]]:
    """What makes the starts of each flow that is not periodic. They follow from its attractor."""
    attractors = (Attractor(physics) for physics in shipped_physics() if not physics.span)
    return {a.ensemble_name: a.ensemble_record for a in attractors if not a.is_periodic}


def ship() -> None:
    current = set()
    for records in (shipped_records, shipped_ensembles):
        for name, build in records().items():
            path = shipped_file(name)
            current.add(path)
            if not path.exists():
                ship_record(name, find_record(name, build))
    for outdated in set(SHIPPED.iterdir()) - current:
        outdated.unlink()


if __name__ == "__main__":
    with one_core():
        ship()
