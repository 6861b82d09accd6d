"""A flow's mesh: the one that a keyword asks for, its triangles, and whether its size fits."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.flows.flow import Flow, watched_walls
from hydroenv.geometry.mesh import Label, Mesh, MeshSource, as_mesh, to_json
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.reading import naming, read_mesh
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError, SolverWarning, unknown

_SAME_SIZE = 1.25  # The largest ratio of lengths that passes without a warning.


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
    """The triangles, with the facets of each of the flow's boundaries."""
    mesh, own = as_mesh(source), [as_mesh(one) for one in flow.meshes.values()]
    triangulation = _read(flow, mesh)
    if mesh not in own:
        # Here, and not with the other advice: a wrong size often ends in an error before that.
        _warn_of_another_size(flow, mesh, triangulation, own[0])
    with naming(mesh):
        return joined(triangulation, flow.periodic)


def _read(flow: Flow, mesh: Mesh) -> Triangulation:
    heated = flow.heat.temperatures if flow.heat else {}
    alike = [set(kind) - set(heated) for kind in (flow.walls, flow.slip, flow.outlets)]
    return read_mesh(mesh, flow.boundaries, flow.aliases, alike)


def _warn_of_another_size(flow: Flow, mesh: Mesh, theirs: Triangulation, default: Mesh) -> None:
    """By a body or else an actuator, as the domain around those may have any size."""
    try:
        ours = _read(flow, default)
    except InputError:  # The default is not in use, so it need not be at hand.
        return
    label = (watched_walls(flow) or flow.boundaries)[0]
    (centre, size), (own_centre, own_size) = _box(theirs, label), _box(ours, label)
    # Another shape may keep just one of the two lengths. A straight wall has only one.
    is_kept = (size < _SAME_SIZE * own_size) & (own_size < _SAME_SIZE * size)
    factor = own_size.max() / size.max()
    if is_kept[own_size > 1e-6 * own_size.max()].any() or 1 / _SAME_SIZE < factor < _SAME_SIZE:
        return
    x, y = (own_centre - factor * (centre - mesh.shift)).round(2) + 0.0
    shift = f", shift=({x:g}, {y:g})" if x or y else ""
    warnings.warn(
        f"In the mesh '{mesh.name}', {label!r} measures {size.max():.3g}, but "
        f"{own_size.max():.3g} in the flow's own '{default.name}', so the Reynolds number and the "
        "forces are not what they say. If its units differ, use "
        f"hydroenv.Mesh(file, scale={mesh.scale * factor:.3g}{shift}).",
        SolverWarning,
        stacklevel=2,
    )


def _box(mesh: Triangulation, label: Label) -> tuple[np.ndarray, np.ndarray]:
    """The centre of a boundary, and its width and height."""
    points = mesh.nodes[mesh.facets[mesh.boundaries[label]].ravel()]
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
