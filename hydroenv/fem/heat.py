"""A flow's temperature, as a transported scalar."""

from collections.abc import Sequence

import numpy as np

from hydroenv.fem.edges import Edges
from hydroenv.fem.inputs import Control
from hydroenv.fem.profiles import sample_scalar
from hydroenv.fem.scalars import Scalar, WallFlux
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow, buoyancy_of
from hydroenv.spec.heat import Heat


def temperature(flow: Flow, mesh: Triangulation, controls: Sequence[Control]) -> Scalar | None:
    """Return the flow's temperature as a `Scalar`, or None if the flow carries no heat.

    A node that several boundaries share gets the mean of their temperatures. The slot of a jet that
    has a temperature is a hole in its wall, and so does not take the wall's temperature.
    """
    if flow.heat is None:
        return None
    slots = [control.jet.facets for control in controls if control.jet]
    slot_facets = np.concatenate([np.empty(0, dtype=int), *slots])
    walls = []
    sums = np.zeros(len(mesh.nodes))
    counts = np.zeros(len(mesh.nodes))
    for label, profile in flow.heat.temperatures.items():
        facets = mesh.boundaries[label]
        facets = facets[~np.isin(facets, slot_facets)]
        if not len(facets):
            raise InputError(
                f"Jets with a temperature cover all of {label!r}, and leave no wall to hold its "
                "temperature: remove the one or the other."
            )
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
        wall_fluxes=_wall_fluxes(flow.heat, mesh),
    )


def _wall_fluxes(heat: Heat, mesh: Triangulation) -> tuple[WallFlux, ...]:
    wall_fluxes = []
    for label, profile in heat.fluxes.items():
        edges = Edges(mesh, mesh.boundaries[label])
        gradient = sample_scalar(profile, edges.points, f"The heat flux of {label!r}")
        wall_fluxes.append(WallFlux(edges, gradient))
    return tuple(wall_fluxes)
