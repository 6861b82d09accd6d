"""States from other environments: whether one fits this flow, and its fields on another mesh."""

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

# A control below this share of its limit is idle. Behind a lag, it never quite returns to 0.
_IDLE_SHARE = 1e-9
# The boundary values of a state from another mesh may miss by this share of the actuators' effect.
_ACTUATION_TOLERANCE = 0.6
_SAMPLES_PER_FACET = 17  # The points among which the nearest one on a boundary is found.


def misfit(state: State, physics: Physics) -> str | None:
    """Return why the physics cannot go on from a state, or None if it can.

    The reason completes the sentence "The state is from ...".
    """
    layout = state.fields[0].layout
    if not has_same_domain(layout.mesh, physics.mesh):
        return "another mesh, whose domain is not this one's"
    if layout.variables != physics.layout.variables:
        return "a flow with other fields"
    if not np.isclose(layout.span.length, physics.span.length):
        return f"a span of length {layout.span.length * physics.scales.length:g}"
    if state.control.shape[1] != physics.num_actions:
        return "a flow with other actuators"

    is_actuated = (np.abs(state.control) > _IDLE_SHARE * physics.limits).any(axis=1)
    has_other_key = state.actuation != physics.actuation_key
    for i in np.flatnonzero(is_actuated & has_other_key):
        # The actuation key depends on the mesh, so on another mesh the fields must decide.
        if layout.mesh.key == physics.mesh.key or not _has_same_actuation(state[i], physics):
            return "a flow with other actuators"
    return None


def has_same_domain(mesh: Triangulation, other: Triangulation) -> bool:
    """Return whether two meshes cover the same region, as far as their resolutions can tell."""
    if mesh.key == other.key:
        return True
    return _boundary_lies_on(mesh.cut, other.cut) and _boundary_lies_on(other.cut, mesh.cut)


def interpolated(fields: Fields, physics: Physics, shift: ArrayLike = 0) -> Fields:
    """Return the present values of some fields on the mesh and the planes of `physics`.

    The velocity of the result is not yet divergence-free.

    Args:
        shift: A vector along the mesh's periods, by which the fields are moved.
    """
    return _sampled(fields, physics, physics.mesh.nodes - shift)


def _sampled(fields: Fields, physics: Physics, locations: np.ndarray) -> Fields:
    """Return fields for `physics`, in which each node has the values at its own location."""
    source_mesh = fields.layout.mesh
    locations = _wrap_into_domain(source_mesh, locations)
    points = Points(source_mesh, _snap_into_fluid(source_mesh.cut, locations))
    interpolation = points.quadratic()

    pressure_at_nodes = points.pressure() @ fields["pressure"]
    variables = {"pressure": pressure_at_nodes[: physics.mesh.num_vertices]}
    for name in physics.motion:
        variables[name] = fields[name]
    for name in physics.transported:
        values = fields[name]
        columns = interpolation @ values.reshape(len(values), -1)
        variables[name] = columns.reshape(-1, *values.shape[1:])

    source_span = fields.layout.span
    on_new_planes = {
        name: source_span.resampled(values, physics.span) for name, values in variables.items()
    }
    return physics.layout.fields(**on_new_planes)


def _wrap_into_domain(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """Return the points, each moved by whole periods into the mesh's domain."""
    to_periods = np.linalg.pinv(mesh.periods)
    domain_start = (mesh.cut.nodes @ to_periods).min(axis=0)
    whole_periods = np.floor(points @ to_periods - domain_start + 1e-12)
    return points - whole_periods @ mesh.periods


def _snap_into_fluid(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """Return the points, with each one outside the mesh replaced by the nearest node.

    Along a curved wall, two meshes differ by slivers, and a point can lie in one of those.
    """
    _, nearest_nodes = KDTree(mesh.nodes).query(points)
    is_in_fluid = Points(mesh, points).in_fluid
    return np.where(is_in_fluid[:, None], points, mesh.nodes[nearest_nodes])


def _snap_onto_boundary(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """Return, for each point, about the nearest point on the mesh's boundary."""
    starts = mesh.nodes[mesh.facets[:, 0]]
    ends = mesh.nodes[mesh.facets[:, 1]]
    samples = np.linspace(starts, ends, _SAMPLES_PER_FACET).reshape(-1, 2)
    _, nearest = KDTree(samples).query(points)
    return samples[nearest]


def _boundary_lies_on(mesh: Triangulation, other: Triangulation) -> bool:
    """Return whether a mesh's boundary is as near to another's nodes as their spacing allows."""
    other_boundary_nodes = other.facets.ravel()
    midpoints = mesh.nodes[mesh.facets[:, 2]]
    distances, nearest = KDTree(other.nodes[other_boundary_nodes]).query(midpoints)

    # The spacing at a node of the other mesh is the length of the longest facet that it is on.
    other_spacing = np.zeros(len(other.nodes))
    np.maximum.at(other_spacing, other.facets, np.hypot(*other.normals.T)[:, None])
    facet_lengths = np.hypot(*mesh.normals.T)
    tolerances = 0.3 * other_spacing[other_boundary_nodes[nearest]] + 0.15 * facet_lengths
    return bool((distances <= tolerances).all())


def _has_same_actuation(state: State, physics: Physics) -> bool:
    """Return whether a state on another mesh has about the boundary values of these actuators.

    The values may agree with the disturbances or without them.
    """
    # The values are read on the state's own wall. This mesh's wall may lie a sliver inside the
    # state's boundary layer, where the fluid is faster than a gentle jet.
    locations = physics.mesh.nodes.copy()
    on_boundary = np.unique(physics.mesh.facets)
    source_mesh = state.fields[0].layout.mesh
    locations[on_boundary] = _snap_onto_boundary(source_mesh.cut, locations[on_boundary])
    fields = _sampled(state.fields[0], physics, locations)
    actual_values = stacked(physics, fields.__getitem__)
    (inputs,) = Inputs(physics, 1).behind(state)
    if physics.spring_coupling:
        unit_motion = physics.span.in_each_plane(physics.spring_coupling.velocity)
        body_motion = (fields["body_velocity"] * unit_motion).ravel()
        actual_values[: len(body_motion)] -= body_motion

    def boundary_values(input_values: np.ndarray | tuple[()]) -> np.ndarray:
        def of_variable(name: str) -> np.ndarray:
            return np.broadcast_to(physics.prescribed(name, input_values), fields[name].shape)

        return stacked(physics, of_variable)

    undisturbed = boundary_values(state.control[0])
    disturbed = boundary_values(inputs)
    actuators_effect = undisturbed - boundary_values(())
    is_actuated = actuators_effect != 0
    errors = [
        np.linalg.norm((actual_values - expected)[is_actuated])
        for expected in (undisturbed, disturbed)
    ]
    return bool(min(errors) <= _ACTUATION_TOLERANCE * np.linalg.norm(actuators_effect))
