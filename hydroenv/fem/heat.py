"""A flow's temperature, as a transported scalar."""

import numpy as np

from hydroenv.fem.profiles import sample_scalar
from hydroenv.fem.scalars import Scalar
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.flow import Flow, buoyancy_of


def temperature(flow: Flow, mesh: Triangulation) -> Scalar | None:
    """Return the flow's temperature as a `Scalar`, or None if the flow carries no heat.

    A node that several boundaries share gets the mean of their temperatures.
    """
    if flow.heat is None:
        return None
    walls = []
    sums = np.zeros(len(mesh.nodes))
    counts = np.zeros(len(mesh.nodes))
    for label, profile in flow.heat.temperatures.items():
        facets = mesh.boundaries[label]
        walls.append(facets)
        nodes, points = mesh.nodes_on(facets)
        sums[nodes] += sample_scalar(profile, points, f"The temperature of {label!r}")
        counts[nodes] += 1
    return Scalar(
        name="temperature",
        mesh=mesh,
        prandtl=float(flow.heat.prandtl),
        buoyancy=np.array(buoyancy_of(flow), dtype=float),
        walls=tuple(walls),
        values=sums / counts.clip(1),
    )
