"""A flow's temperature, as a transported scalar."""

import numpy as np

from hydroenv.fem.profiles import sample_scalar
from hydroenv.fem.scalars import Scalar
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.flow import Flow, buoyancy_of


def temperature(flow: Flow, mesh: Triangulation) -> Scalar | None:
    if flow.heat is None:
        return None
    walls, (sums, counts) = [], np.zeros((2, len(mesh.nodes)))
    for label, profile in flow.heat.temperatures.items():
        walls.append(mesh.boundaries[label])
        nodes, points = mesh.nodes_on(walls[-1])
        sums[nodes] += sample_scalar(profile, points, f"The temperature of {label!r}")
        counts[nodes] += 1
    prandtl, buoyancy = float(flow.heat.prandtl), np.array(buoyancy_of(flow), dtype=float)
    return Scalar("temperature", mesh, prandtl, buoyancy, tuple(walls), sums / counts.clip(1))
