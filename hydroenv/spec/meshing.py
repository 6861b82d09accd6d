"""A flow's mesh: the one that a keyword asks for, its triangles, and whether those fit it."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hydroenv.flows.profiles import uniform
from hydroenv.geometry.defects import place
from hydroenv.geometry.mesh import Mesh, MeshSource, as_mesh, to_json
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.reading import naming, read_mesh
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, Boundaries, Disturbance, labels
from hydroenv.spec.placement import Placed, moved_mesh

_SAME_SIZE = 1.25  # The largest ratio of lengths that counts as the same.
_SAME_PLACE = 0.05  # The largest offset that does, as a share of the body's size.


def chosen_mesh(flow: Flow, keyword: Any) -> Mesh:
    """One of the flow's own by its name, or any other."""
    if isinstance(keyword, str) and keyword in flow.meshes:
        return as_mesh(flow.meshes[keyword])
    if isinstance(keyword, str | os.PathLike) and not Path(keyword).expanduser().is_file():
        remedy = "Or give a mesh file that exists."
        raise InputError(f"{unknown('mesh', str(keyword), flow.meshes)} {remedy}")
    return as_mesh(keyword)


def mesh_keyword(flow: Flow, mesh: Mesh) -> str | dict[str, Any]:
    """What `chosen_mesh` takes back, for JSON."""
    names = [name for name, own in flow.meshes.items() if as_mesh(own) == mesh]
    return names[0] if names else to_json(mesh)


def triangulate(flow: Flow, source: MeshSource) -> Triangulation:
    """Return the triangles with the facets of each boundary, unless they do not fit the flow."""
    mesh = as_mesh(source)
    declared = [as_mesh(one) for one in flow.meshes.values()]
    triangulation = _read(flow, mesh)
    with naming(mesh):
        _check_landmarks(flow, mesh, triangulation)
        _check_bodies_are_inside(flow, triangulation)
        if mesh not in declared and flow.bodies:
            _check_first_body(flow, mesh, triangulation, declared[0])
        return joined(triangulation, flow.periodic)


def _read(flow: Flow, mesh: Mesh) -> Triangulation:
    heated = flow.heat.temperatures if flow.heat else {}
    alike = [set(kind) - set(heated) for kind in (flow.walls, flow.slip, flow.outlets)]
    return read_mesh(mesh, flow.boundaries, flow.aliases, alike)


def _check_landmarks(flow: Flow, mesh: Mesh, triangulation: Triangulation) -> None:
    """Hold each boundary to what its profile assumes, if that is one of a built-in flow."""
    inputs: list[Actuator | Disturbance] = [*flow.actuators, *flow.disturbances]
    profiles = [(each.boundary, each.profile) for each in inputs]
    for boundary, profile in [*profiles, *flow.inflow.items()]:
        if isinstance(profile, Placed) and boundary is not None:
            vertices = _vertices(triangulation, boundary)
            profile.landmarks.check(labels(boundary)[0], vertices, triangulation.nodes, mesh)
    for label, profile in flow.inflow.items():
        facets = triangulation.boundaries[label]
        if profile is uniform and flow.outlets and triangulation.normals[facets, 0].sum() > -1e-9:
            raise InputError(f"the stream runs along +x, and would not enter through {label!r}")


def _check_bodies_are_inside(flow: Flow, mesh: Triangulation) -> None:
    """Refuse bodies that all lie on the outer boundary, beside a hole that is no wall.

    The mesh's groups have then been mixed up.
    """
    starts, ends = mesh.facets[:, :2].T
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(mesh.num_vertices,) * 2)
    loop = connected_components(links, directed=False)[1]
    is_outer = loop[starts] == loop[0]  # The first vertex is the leftmost.

    def lies_outside(boundary: Boundaries) -> bool:
        return all(is_outer[mesh.boundaries[label]].all() for label in labels(boundary))

    bodies = [as_body(body).boundary for body in flow.bodies]
    holes = [label for label in flow.boundaries if not is_outer[mesh.boundaries[label]].any()]
    not_walls = [label for label in holes if label not in flow.walls]
    if bodies and not_walls and all(map(lies_outside, bodies)):
        raise InputError(
            f"the body {bodies[0]!r} lies along its outer boundary, and the hole in it is "
            f"{not_walls[0]!r}; `hydroenv mesh FILE` shows which group is which"
        )


def _check_first_body(flow: Flow, mesh: Mesh, given: Triangulation, default: Mesh) -> None:
    """Refuse a body that is not about where, and as large as, it is in the flow's default mesh.

    The Reynolds number and the forces are based on that size, and the probes on that place.
    """
    try:
        usual = _read(flow, default)
    except InputError:  # The default is not in use, so it need not be at hand.
        return
    boundary = as_body(flow.bodies[0]).boundary
    centre, size = _box(given, boundary)
    usual_centre, usual_size = _box(usual, boundary)
    # Another shape may keep just one of the two lengths. A straight wall has only one.
    is_kept = (size < _SAME_SIZE * usual_size) & (usual_size < _SAME_SIZE * size)
    scale = usual_size.max() / size.max()
    if is_kept[usual_size > 1e-6 * usual_size.max()].any() or 1 / _SAME_SIZE < scale < _SAME_SIZE:
        scale = 1.0
    # A body whose ends differ between the meshes, as a longer one's do, has not moved.
    safe_steps = _SAME_PLACE * usual_size.max() + np.abs(scale * size - usual_size) / 2
    shift = usual_centre - scale * centre
    if scale != 1 or (np.abs(shift) > safe_steps).any():
        raise InputError(
            f"its {boundary!r} measures {size.max():.3g} about {place(centre)}, but "
            f"{usual_size.max():.3g} about {place(usual_centre)} in the flow's '{default.name}'; "
            f"use {moved_mesh(mesh, scale, shift)}, or add it to the flow's meshes as it is"
        )


def _vertices(mesh: Triangulation, boundary: Boundaries) -> np.ndarray:
    facets = np.concatenate([mesh.boundaries[label] for label in labels(boundary)])
    return mesh.nodes[np.unique(mesh.facets[facets, :2])]


def _box(mesh: Triangulation, boundary: Boundaries) -> tuple[np.ndarray, np.ndarray]:
    """The centre of a boundary, and its width and height."""
    points = _vertices(mesh, boundary)
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
