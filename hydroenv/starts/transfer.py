"""A state that another environment made: whether it fits, and its fields on another mesh."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from hydroenv.fem.equations import stacked
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.sampling import Points
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State

_IDLE = 1e-9  # Of its limit. Behind a lag, a control that has been let go never quite reaches 0.


def misfit(state: State, physics: Physics) -> str | None:
    """What a state is from, if the physics cannot go on from it."""
    theirs, ours = state.fields[0].layout.mesh, physics.mesh
    if not has_same_domain(theirs, ours):
        return "another mesh, whose domain is not this one's"
    if state.fields[0].layout.variables != physics.layout.variables:
        return "a flow with other fields"
    span = state.fields[0].layout.span
    if not np.isclose(span.length, physics.span.length):
        return f"a span of length {span.length:g}"
    if state.control.shape[1] != physics.num_actions:
        return "a flow with other actuators"
    in_use = (np.abs(state.control) > _IDLE * physics.limits).any(axis=1)
    for i in np.flatnonzero(in_use & (state.actuation != physics.actuation_key)):
        if theirs.key == ours.key or not _moves_alike(state[i], physics):
            return "a flow with other actuators"
    return None


def has_same_domain(one: Triangulation, other: Triangulation) -> bool:
    return one.key == other.key or (_lies_on(one.cut, other.cut) and _lies_on(other.cut, one.cut))


def interpolated(fields: Fields, physics: Physics, shift: ArrayLike = 0) -> Fields:
    """The present fields on the physics' mesh, perhaps shifted along its periods. The velocity is
    not yet solenoidal."""
    theirs, ours = fields.layout.mesh, physics.mesh
    points = Points(theirs, _within(theirs.cut, _wrapped(theirs, ours.nodes - shift)))
    rows, pressure = (
        points.quadratic(),
        (points.pressure() @ fields["pressure"])[: ours.num_vertices],
    )
    carried = {"pressure": pressure} | {name: fields[name] for name in physics.motion}
    for name in physics.transported:
        values = fields[name]
        carried[name] = (rows @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    span = fields.layout.span
    carried = {name: span.resampled(values, physics.span) for name, values in carried.items()}
    return physics.layout.fields(**carried)


def _wrapped(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    in_periods = np.linalg.pinv(mesh.periods)
    first = (mesh.cut.nodes @ in_periods).min(axis=0)
    return points - np.floor(points @ in_periods - first + 1e-12) @ mesh.periods


def _within(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """Along a curved wall, two meshes differ by slivers. A point in one goes to a node."""
    nearest = mesh.nodes[KDTree(mesh.nodes).query(points)[1]]
    return np.where(Points(mesh, points).in_fluid[:, None], points, nearest)


def _lies_on(mesh: Triangulation, other: Triangulation) -> bool:
    """Whether a mesh's boundary is as near to the nodes of another's as their spacing allows."""
    distances, nearest = KDTree(other.nodes[other.facets.ravel()]).query(
        mesh.nodes[mesh.facets[:, 2]]
    )
    lengths = np.zeros(len(other.nodes))
    np.maximum.at(lengths, other.facets, np.hypot(*other.normals.T)[:, None])
    reach = 0.3 * lengths[other.facets.ravel()[nearest]] + 0.15 * np.hypot(*mesh.normals.T)
    return bool((distances <= reach).all())


def _moves_alike(state: State, physics: Physics) -> bool:
    """Whether the walls on another mesh were about as these actuators would make them, with the
    disturbances or without."""
    fields, each = interpolated(state.fields[0], physics), physics.span.in_each_plane
    found, (inputs,) = stacked(physics, fields.__getitem__), Inputs(physics, 1).behind(state)
    if physics.spring_coupling:
        carried = (fields["body_velocity"] * each(physics.spring_coupling.velocity)).ravel()
        found[: len(carried)] -= carried

    def walls(inputs: Any) -> np.ndarray:
        return stacked(
            physics, lambda k: np.broadcast_to(physics.prescribed(k, inputs), fields[k].shape)
        )

    undisturbed = walls(state.control[0])
    moves = undisturbed - walls(())
    misses = [np.linalg.norm((found - own)[moves != 0]) for own in (undisturbed, walls(inputs))]
    return bool(min(misses) <= 0.6 * np.linalg.norm(moves))
