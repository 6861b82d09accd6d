"""Make the records that ship with the package: ./run python -m hydroenv.starts.ship

Those that are current are kept, since every version of a binary file stays in git for good.
"""

from functools import partial
from pathlib import Path

import numpy as np

from hydroenv.fem.operators import Operators, assemble, operators_name
from hydroenv.fem.problem import Problem
from hydroenv.flows import FLOWS, flow_maker
from hydroenv.runtime.records import SHIPPED, find_record
from hydroenv.runtime.threads import one_core
from hydroenv.starts import steady
from hydroenv.starts.attractor import attractor_name
from hydroenv.starts.spin_up import spin_up

# Beside each default mesh, those on which results are judged and that are small enough to keep.
MEDIUM_TOO = ("CylinderRotary", "ChannelCylinderJets")


def ship() -> None:
    current = set()
    for flow_name, source in FLOWS.items():
        flow = flow_maker(source)()
        for mesh in ["coarse", "medium"] if flow_name in MEDIUM_TOO else ["coarse"]:
            problem = Problem(flow, Path(flow.meshes[mesh]), flow.reynolds)
            builders = {
                steady.steady_name(problem): partial(steady.solve, problem),
                attractor_name(flow, problem): partial(spin_up, flow, problem, Operators(problem)),
            }
            if mesh == "coarse":  # With these, the defaults need no Firedrake.
                builders[operators_name(problem)] = partial(assemble, problem)
            for name, build in builders.items():
                current.add(path := SHIPPED / f"{name}.npz")
                if not path.exists():
                    np.savez_compressed(path, **find_record(name, build))
    for outdated in set(SHIPPED.glob("*.npz")) - current:
        outdated.unlink()


if __name__ == "__main__":
    with one_core():
        ship()
