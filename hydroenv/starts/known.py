"""The flows whose records ship, from which a search on another mesh or at another Re sets out."""

from functools import cache

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.flows.registry import RECORDS
from hydroenv.starts.transfer import has_same_domain

_ALIKE = 0.02  # The share by which the walls' and the inflow's mean speeds may differ.
_LOWEST = 0.5  # Of the known Reynolds number. Further below, rest and the steady flow are nearer.


def known_near(physics: Physics) -> Physics | None:
    """A built-in flow on its default mesh, if this is another mesh or Reynolds number of it.

    Nothing in the cache counts, or a record would depend on what had been run before it.
    """
    if physics.scalars or len(physics.mesh.periods) or physics.force.any():
        return None
    for known in _defaults():
        if (
            known.solution_key != physics.solution_key
            and physics.viscosity < known.viscosity / _LOWEST
            and has_same_domain(known.mesh, physics.mesh)
            and np.allclose(_outline(known), _outline(physics), rtol=_ALIKE, atol=1e-6)
        ):
            return known
    return None


@cache
def _defaults() -> list[Physics]:
    flows = (record.make_flow() for record in RECORDS)
    return [
        Physics.of(flow, flow.meshes["coarse"])
        for flow in flows
        if not flow.periodic and flow.span is None
    ]


def _outline(physics: Physics) -> list[float]:
    """The lengths of the boundaries that are given and that slip, what the former carry, and
    any body's mount."""
    mesh, boundary = physics.mesh, physics.boundary
    lengths = np.hypot(*mesh.normals.T)
    carried = lengths @ physics.inflow[mesh.facets[:, 2]]
    spring_coupling = physics.spring_coupling.coefficients if physics.spring_coupling else [0, 0, 0]
    return [lengths[boundary.given].sum(), lengths[boundary.slip].sum(), *carried, *spring_coupling]
