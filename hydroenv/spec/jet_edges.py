"""Finding the vertices at which a jet begins or ends, which a refined mesh must keep."""

from collections.abc import Sequence

import numpy as np

from hydroenv.geometry.refinement.loops import following_facets
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, Disturbance, Profile, labels

_NEAR = 0.01  # A profile is sampled this share of a facet's length to either side of a vertex.


def jet_edges(flow: Flow, mesh: Triangulation) -> np.ndarray:
    """Return the boundary's vertices at which one of the flow's profiles is 0 on one side only."""
    inputs: list[Actuator | Disturbance] = [*flow.actuators, *flow.disturbances]
    profiles = [(flow_input.boundary, flow_input.profile) for flow_input in inputs]
    following = following_facets(mesh)
    is_edge = np.zeros(len(mesh.facets), dtype=bool)  # At the end of each facet.
    for boundary, profile in [*profiles, *flow.inflow.items()]:
        if boundary is None:
            continue
        facets = np.concatenate([mesh.boundaries[label] for label in labels(boundary)])
        starts, ends = mesh.facet_points[facets, :2].swapaxes(0, 1)
        acts_at_start, acts_at_end = np.zeros((2, len(mesh.facets)), dtype=bool)
        acts_at_start[facets] = _acts(profile, starts + _NEAR * (ends - starts))
        acts_at_end[facets] = _acts(profile, ends + _NEAR * (starts - ends))
        is_edge |= acts_at_end != acts_at_start[following]
    return mesh.facets[is_edge, 1]


def _acts(profile: Profile, points: np.ndarray) -> np.ndarray:
    """Return whether a scalar or vector profile differs from 0 at each of [point, 2] points."""
    x, y = points.T.copy()
    result = profile(x, y)
    is_vector = isinstance(result, Sequence) or np.ndim(result) == 2 or np.shape(result) == (2,)
    acts = np.zeros(len(points), dtype=bool)
    try:
        for component in result if is_vector else [result]:
            acts |= np.asarray(component, dtype=float) != 0
    except (TypeError, ValueError):  # Such a profile is refused, by name, when it is discretised.
        return np.ones(len(points), dtype=bool)
    return acts
