"""Choosing a flow's mesh, reading its triangles, and checking that they fit the flow."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hydroenv.geometry.around.recipe import Recipe
from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Mesh, MeshSource, as_mesh, to_json, with_side_walls
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.reading import naming, read_mesh
from hydroenv.geometry.refinement.refine import refined
from hydroenv.geometry.stretching import in_units_of
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow, scales_of
from hydroenv.spec.inputs import Actuator, Boundaries, Disturbance, labels, uniform
from hydroenv.spec.jet_edges import jet_edges
from hydroenv.spec.magnitudes import misfit_of_scales
from hydroenv.spec.outlets import outlets_by_pressure
from hydroenv.spec.placement import Placed, moved_mesh

# A body counts as the one in the default mesh within these tolerances.
_MAX_SIZE_RATIO = 1.25
_MAX_OFFSET = 0.05  # As a share of the body's size.


def chosen_mesh(flow: Flow, keyword: MeshSource | Mapping[str, object]) -> Mesh:
    """Return the mesh that the keyword `mesh` asks for.

    Args:
        keyword: The name of one of the flow's meshes, any other mesh, or a mesh's JSON form.
    """
    if isinstance(keyword, str) and keyword in flow.meshes:
        return as_mesh(flow.meshes[keyword])
    if isinstance(keyword, str | os.PathLike) and not Path(keyword).expanduser().exists():
        remedy = "Or give a mesh file that exists."
        raise InputError(f"{unknown('mesh', str(keyword), flow.meshes)} {remedy}")
    return as_mesh(keyword)


def mesh_keyword(flow: Flow, mesh: Mesh) -> str | dict[str, Any]:
    """Return a value that JSON can hold, and that `chosen_mesh` turns back into this mesh."""
    names = [name for name, source in flow.meshes.items() if as_mesh(source) == mesh]
    return names[0] if names else to_json(mesh)


def triangulate(flow: Flow, source: MeshSource) -> Triangulation:
    """Return a mesh's refined triangles, with the facets of each of the flow's boundaries.

    The mesh is read and checked in the user's units. The result is in scaled units.

    Raises:
        InputError: If the mesh does not fit the flow, or cannot be refined.
    """
    mesh = as_mesh(source)
    declared_meshes = [replace(as_mesh(declared), refine=1) for declared in flow.meshes.values()]
    triangulation = _read(flow, mesh)
    _check_scales(flow, triangulation, default_mesh=declared_meshes[0])
    with naming(mesh):
        _check_landmarks(flow, mesh, triangulation)
        _check_uniform_inflows_enter(flow, triangulation)
        _check_bodies_are_inside(flow, triangulation)
        if replace(mesh, refine=1) not in declared_meshes and flow.bodies:
            _check_first_body(flow, mesh, triangulation, default_mesh=declared_meshes[0])
        # A mesh from a recipe is made with the refined sizes in the first place.
        if mesh.refine != 1 and not isinstance(mesh.source, Recipe):
            kept_vertices = jet_edges(flow, triangulation)
            triangulation = refined(triangulation, mesh.refine, flow.periodic, kept_vertices)
        in_user_units = joined(triangulation, flow.periodic)
    length = scales_of(flow).length
    if length == 1:
        return in_user_units
    return joined(in_units_of(triangulation, length), flow.periodic)


def is_channel(flow: Flow) -> bool:
    """Return whether a flow makes no-slip walls of the sides of a box from `mesh_around`."""
    return "sides" in flow.walls


def _read(flow: Flow, mesh: Mesh) -> Triangulation:
    if is_channel(flow):
        mesh = with_side_walls(mesh)
    heated = {*flow.heat.temperatures, *flow.heat.fluxes} if flow.heat else set()
    # Boundaries that have the same condition may overlap in the file.
    groups = [flow.walls, flow.slip, *outlets_by_pressure(flow.outlets)]
    same_condition = [set(group) - heated for group in groups]
    return read_mesh(mesh, flow.boundaries, flow.aliases, same_condition)


def _check_scales(flow: Flow, triangulation: Triangulation, default_mesh: Mesh) -> None:
    """Refuse a flow whose sizes or speeds are far from its scales, also on its default mesh."""
    misfit = misfit_of_scales(flow, triangulation)
    if misfit is None:
        return
    try:
        default_triangulation = _read(flow, default_mesh)
    except InputError:  # The default mesh is not in use, so its file may be missing.
        return
    if misfit_of_scales(flow, default_triangulation):
        raise InputError(misfit)


def _check_landmarks(flow: Flow, mesh: Mesh, triangulation: Triangulation) -> None:
    """Refuse a boundary that is not where a built-in flow's profile assumes it to be."""
    inputs: list[Actuator | Disturbance] = [*flow.actuators, *flow.disturbances]
    input_profiles = [(flow_input.boundary, flow_input.profile) for flow_input in inputs]
    for boundary, profile in [*input_profiles, *flow.inflow.items()]:
        if isinstance(profile, Placed) and boundary is not None:
            vertices = _vertices(triangulation, boundary)
            landmarks = profile.landmarks.for_reference_length(scales_of(flow).length)
            landmarks.check(labels(boundary)[0], vertices, triangulation.nodes, mesh)


def _check_uniform_inflows_enter(flow: Flow, triangulation: Triangulation) -> None:
    """Refuse an inflow boundary through which the built-in uniform stream would not enter."""
    for label, profile in flow.inflow.items():
        facets = triangulation.boundaries[label]
        if profile is uniform and flow.outlets and triangulation.normals[facets, 0].sum() > -1e-9:
            raise InputError(f"the stream runs along +x, and would not enter through {label!r}")


def _check_bodies_are_inside(flow: Flow, triangulation: Triangulation) -> None:
    """Refuse a mesh whose bodies all lie on the outer boundary, while one of its holes is no wall.

    In such a mesh, the groups of edges have been mixed up.
    """
    is_outer = _is_on_outer_boundary(triangulation)
    facets_of = triangulation.boundaries

    def lies_outside(boundary: Boundaries) -> bool:
        return all(is_outer[facets_of[label]].all() for label in labels(boundary))

    bodies = [as_body(entry).boundary for entry in flow.bodies]
    holes = [label for label in flow.boundaries if not is_outer[facets_of[label]].any()]
    holes_without_wall = [label for label in holes if label not in flow.walls]
    if bodies and holes_without_wall and all(lies_outside(body) for body in bodies):
        raise InputError(
            f"the body {bodies[0]!r} lies along its outer boundary, and the hole in it is "
            f"{holes_without_wall[0]!r}; `hydroenv mesh FILE` shows which group is which"
        )


def _is_on_outer_boundary(triangulation: Triangulation) -> np.ndarray:
    """Return, for each boundary facet, whether it belongs to the outer loop and not to a hole."""
    starts, ends = triangulation.facets[:, :2].T
    shape = (triangulation.num_vertices, triangulation.num_vertices)
    adjacency = coo_array((np.ones(len(starts)), (starts, ends)), shape=shape)
    _, loop_of_vertex = connected_components(adjacency, directed=False)
    outer_loop = loop_of_vertex[0]  # The first vertex is the leftmost.
    return loop_of_vertex[starts] == outer_loop


def _check_first_body(
    flow: Flow, mesh: Mesh, triangulation: Triangulation, default_mesh: Mesh
) -> None:
    """Refuse a first body whose size or position differs much from that in the default mesh.

    The Reynolds number and the forces are based on the body's size, and the probes on its position.
    """
    try:
        default_triangulation = _read(flow, default_mesh)
    except InputError:  # The default mesh is not in use, so its file may be missing.
        return
    boundary = as_body(flow.bodies[0]).boundary
    centre, size = _bounding_box(triangulation, boundary)
    default_centre, default_size = _bounding_box(default_triangulation, boundary)
    scale = _scale_to_default(size, default_size)
    shift = default_centre - scale * centre
    # A longer or shorter body has another centre, although it has not moved.
    allowed_shift = _MAX_OFFSET * default_size.max() + np.abs(scale * size - default_size) / 2
    if scale != 1 or (np.abs(shift) > allowed_shift).any():
        raise InputError(
            f"its {boundary!r} measures {size.max():.3g} about {place(centre)}, but "
            f"{default_size.max():.3g} about {place(default_centre)} in the flow's "
            f"'{default_mesh.name}'; use {moved_mesh(mesh, scale, shift)}, or add it to the flow's "
            "meshes as it is"
        )


def _scale_to_default(size: np.ndarray, default_size: np.ndarray) -> float:
    """Return the factor that gives a body the default body's size, or 1 if the sizes are alike.

    Args:
        size, default_size: The width and the height of each body.
    """
    scale = default_size.max() / size.max()
    # A body of another shape may match in just one of its two lengths.
    length_matches = (size < _MAX_SIZE_RATIO * default_size) & (
        default_size < _MAX_SIZE_RATIO * size
    )
    has_length = default_size > 1e-6 * default_size.max()  # A straight wall has only one.
    if length_matches[has_length].any() or 1 / _MAX_SIZE_RATIO < scale < _MAX_SIZE_RATIO:
        return 1.0
    return scale


def _vertices(triangulation: Triangulation, boundary: Boundaries) -> np.ndarray:
    """Return the coordinates of a boundary's vertices, as [vertex, 2]."""
    facets = np.concatenate([triangulation.boundaries[label] for label in labels(boundary)])
    return triangulation.nodes[np.unique(triangulation.facets[facets, :2])]


def _bounding_box(
    triangulation: Triangulation, boundary: Boundaries
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre of the box around a boundary, and the box's width and height."""
    points = _vertices(triangulation, boundary)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, np.ptp(points, axis=0)
