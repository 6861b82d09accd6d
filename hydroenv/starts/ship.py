"""Make the records that ship with the package: ./run python -m hydroenv.starts.ship

Those that are current are kept, since every version of a binary file stays in git for good.
"""

from functools import partial

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.flows import FLOWS
from hydroenv.runtime.threads import one_core
from hydroenv.starts import steady
from hydroenv.starts.attractor import attractor_name
from hydroenv.starts.records import SHIPPED, find_record
from hydroenv.starts.spin_up import spin_up

MESHES = ("coarse", "medium")


def ship() -> None:
    current = set()
    for flow in (make() for make in FLOWS.values()):
        for mesh in MESHES:
            problem = Problem(flow, flow.meshes[mesh], flow.reynolds)
            builders = {
                steady.steady_name(problem): partial(steady.solve, problem),
                attractor_name(flow, problem): partial(spin_up, flow, problem, Operators(problem)),
            }
            for name, build in builders.items():
                current.add(path := SHIPPED / f"{name}.npz")
                if not path.exists():
                    np.savez_compressed(path, **find_record(name, build))
    for outdated in set(SHIPPED.glob("*.npz")) - current:
        outdated.unlink()


if __name__ == "__main__":
    with one_core():
        ship()
