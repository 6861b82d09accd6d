"""The built-in flows as first guesses, for the same flow on another mesh or at another Re."""

from functools import cache

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.flows.levels import FORMER_COARSE
from hydroenv.flows.registry import RECORDS
from hydroenv.starts.transfer import has_same_domain

# The share by which the boundaries of two similar flows may differ, in length and in mean speed.
_SIMILARITY_TOLERANCE = 0.02
# Below this share of the built-in flow's Reynolds number, rest and the steady flow are the better
# guesses.
_MIN_REYNOLDS_RATIO = 0.5


def similar_built_in_flow(physics: Physics) -> Physics | None:
    """Return the built-in flow from which this one differs only in its mesh or Reynolds number.

    The result is on a mesh for which its solutions ship. It is None if no built-in flow
    is similar. The cache is never searched, because a solution would then depend on what had been
    run before it.
    """
    if physics.scalars or len(physics.mesh.periods) or physics.force.any():
        return None
    if physics.given_pressure.values.any() or physics.has_driven_pressure:
        return None
    for built_in in _built_in_physics():
        if _is_good_guess(built_in, physics):
            return built_in
    return None


@cache
def _built_in_physics() -> list[Physics]:
    """Return the built-in flows that are two-dimensional and not periodic.

    They are on the meshes that were not searched, of which each domain has only one. So no two
    solutions wait for each other as their guess.
    """
    flows = (record.make_flow() for record in RECORDS)
    return [
        Physics.of(flow, flow.meshes[FORMER_COARSE])
        for flow in flows
        if not flow.periodic and flow.span is None
    ]


def _is_good_guess(built_in: Physics, physics: Physics) -> bool:
    """Return whether a built-in flow is similar to `physics`, without being the very same."""
    return (
        built_in.solution_key != physics.solution_key
        and physics.viscosity < built_in.viscosity / _MIN_REYNOLDS_RATIO
        and has_same_domain(built_in.mesh, physics.mesh)
        and np.allclose(
            _boundary_summary(built_in),
            _boundary_summary(physics),
            rtol=_SIMILARITY_TOLERANCE,
            atol=1e-6,
        )
    )


def _boundary_summary(physics: Physics) -> list[float]:
    """Return a few numbers that describe the boundary conditions, whatever the mesh.

    The numbers are the length on which the velocity is prescribed, the length that slips, the
    integral of the prescribed velocity, and the coefficients of any spring coupling.
    """
    mesh = physics.mesh
    facet_lengths = np.hypot(*mesh.normals.T)
    prescribed_length = facet_lengths[physics.boundary.given].sum()
    slip_length = facet_lengths[physics.boundary.slip].sum()
    midpoints = mesh.facets[:, 2]
    velocity_integral = facet_lengths @ physics.inflow[midpoints]
    spring = physics.spring_coupling.coefficients if physics.spring_coupling else [0, 0, 0]
    return [prescribed_length, slip_length, *velocity_integral, *spring]
