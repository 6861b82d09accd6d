"""`hydroenv mesh`: the contents of a mesh file or a flow's mesh, as text and as a picture."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.cli.outputs import check_new_png
from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.geometry.contents import Contents, describe_extent
from hydroenv.geometry.defects import check_conforming, place
from hydroenv.geometry.mesh import Label, Mesh
from hydroenv.geometry.reading import load, naming
from hydroenv.geometry.refinement.refine import refined
from hydroenv.geometry.stretching import stretched
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.spec.meshing import triangulate


class _ShownMesh(NamedTuple):
    """A mesh as the command prints and draws it.

    Attributes:
        stem: The default name of the picture, without its ending.
        edge_groups: The coordinates [edge, end, 2] of each group's edges, by its description.
        remark: Text to put after the number of triangles.
    """

    mesh: Mesh
    stem: str
    triangulation: Triangulation
    edge_groups: dict[str, np.ndarray]
    remark: str = ""


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="a mesh file, or an OpenFOAM folder")
    add("--flow", metavar="ID", help="in place of a file: show this flow's default mesh")
    add("--tags", type=Path, metavar="XDMF", help="a second file with the tags of the edges")
    add("--refine", type=float, default=1, help="the factor by which the mesh's cells shrink")
    add(
        "--plot",
        type=Path,
        metavar="PNG",
        help="a new file for the picture; default: the mesh's name, in the current folder",
    )


def show_mesh(arguments: Namespace) -> None:
    """Print a mesh's cell quality and groups of edges, draw the mesh, and check it for defects."""
    if (arguments.file is None) == (arguments.flow is None):
        raise InputError("Give either a mesh's FILE or --flow ID.")
    if arguments.flow is not None and arguments.tags is not None:
        raise InputError("--tags belongs to a FILE, and not to --flow.")
    if arguments.plot:
        check_new_png(arguments.plot)
    if arguments.flow is None:
        shown = _mesh_in_file(Mesh(arguments.file, tags=arguments.tags, refine=arguments.refine))
    else:
        shown = _mesh_of_flow(arguments.flow, arguments.refine)
    _print_cells(shown.triangulation, shown.remark)
    _print_edge_groups(shown.edge_groups)

    from hydroenv.viz.mesh_plot import plot_mesh  # Matplotlib is slow to import.

    plot_path = arguments.plot or _unused_png_path(shown.stem)
    plot_mesh(plot_path, shown.mesh.name, shown.triangulation, shown.edge_groups)
    print(f"plot: {plot_path}")

    # This check comes last, because the picture helps to find the defect that it reports.
    with naming(shown.mesh):
        check_conforming(shown.triangulation)


def _mesh_in_file(mesh: Mesh) -> _ShownMesh:
    """Return a file's mesh with all its groups, or if it is refined, with those on the boundary."""
    stem = Path(str(mesh.source)).resolve().stem
    with naming(mesh):
        contents, original = load(mesh)
        if mesh.refine == 1:
            edge_groups = _edge_groups(contents, original)
            return _ShownMesh(mesh, stem, original, edge_groups, _split_cells(contents))
        check_conforming(original)
        original.boundaries = _facets_by_group(contents, original)
        triangulation = refined(original, mesh.refine)
    return _ShownMesh(mesh, stem, triangulation, _boundary_edges(triangulation))


def _mesh_of_flow(id: str, refine: float) -> _ShownMesh:
    """Return the mesh on which a flow runs, in the user's units and with the flow's boundaries."""
    spec = find_spec(id)
    setup = Setup.of(spec.kwargs["flow"], Config.from_keywords({"refine": refine}))
    scaled = triangulate(setup.flow, setup.mesh).cut
    triangulation = stretched(scaled, setup.scales.length)
    return _ShownMesh(setup.mesh, spec.name, triangulation, _boundary_edges(triangulation))


def _facets_by_group(contents: Contents, mesh: Triangulation) -> dict[Label, np.ndarray]:
    """Return the indices of the boundary's edges in each group, and of those in no group."""
    facets: dict[Label, np.ndarray] = {}
    is_ungrouped = np.ones(len(mesh.facets), dtype=bool)
    for group in contents.groups:
        is_in_group = np.isin(mesh.facets[:, 2], mesh.midpoints(group.edges))
        is_ungrouped &= ~is_in_group
        facets[str(group)] = np.flatnonzero(is_in_group)
    facets["in no group"] = np.flatnonzero(is_ungrouped)
    return {name: indices for name, indices in facets.items() if len(indices)}


def _boundary_edges(mesh: Triangulation) -> dict[str, np.ndarray]:
    """Return the coordinates [edge, end, 2] of each boundary's edges, by the boundary's label."""
    return {str(label): mesh.facet_points[facets, :2] for label, facets in mesh.boundaries.items()}


def _edge_groups(contents: Contents, mesh: Triangulation) -> dict[str, np.ndarray]:
    """Return the coordinates [edge, end, 2] of each group's edges, by the group's description.

    Boundary edges that belong to no group get an entry too.
    """
    edge_groups = {}
    boundary_midpoints = mesh.facets[:, 2]  # An edge is identified by its midpoint's node.
    is_ungrouped = np.ones(len(mesh.facets), dtype=bool)
    for group in contents.groups:
        midpoints = mesh.midpoints(group.edges)
        is_ungrouped &= ~np.isin(boundary_midpoints, midpoints)
        num_off_boundary = np.count_nonzero(~np.isin(midpoints, boundary_midpoints))
        remark = f", {num_off_boundary:,} off the boundary" if num_off_boundary else ""
        edge_groups[f"{group}{remark}"] = contents.points[group.edges]
    if is_ungrouped.any():
        edge_groups["in no group"] = mesh.nodes[mesh.facets[is_ungrouped, :2]]
    return edge_groups


def _split_cells(contents: Contents) -> str:
    """Return a remark on the cells that were split into triangles, or "" if there are none."""
    counts = {
        "quadrilaterals": len(contents.quadrilaterals),
        "polygons": sum(len(block) for block in contents.polygons),
    }
    split_cells = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f" (with {split_cells} split)" if split_cells else ""


def _print_cells(mesh: Triangulation, remark: str) -> None:
    """Print the number of triangles, their extent, and their extreme edge lengths and angles."""
    print(f"triangles: {len(mesh.cells):,}{remark}")
    print(f"extent: {describe_extent(mesh.nodes)}")

    corners = mesh.nodes[mesh.cells[:, :3]]
    # The vectors from each corner to its neighbours, as complex numbers.
    to_next = (np.roll(corners, -1, axis=1) - corners) @ [1, 1j]
    to_previous = -np.roll(to_next, 1, axis=1)
    _print_range("edge length", np.abs(to_next), corners)
    _print_range("angle in degrees", np.degrees(np.angle(to_previous / to_next)), corners)


def _print_range(name: str, values: np.ndarray, corners: np.ndarray) -> None:
    """Print the least and the greatest of values [cell, corner], and where each occurs."""
    points = corners.reshape(-1, 2)
    at_min = place(points[values.argmin()])
    at_max = place(points[values.argmax()])
    print(f"{name}: from {values.min():.3g} at {at_min} to {values.max():.3g} at {at_max}")


def _print_edge_groups(edge_groups: dict[str, np.ndarray]) -> None:
    width = max(len(name) for name in ["group", *edge_groups])
    print(f"\n{'group':{width}}    edges     length   extent")
    for name, edges in edge_groups.items():
        dx, dy = (edges[:, 1] - edges[:, 0]).T
        length = np.hypot(dx, dy).sum()
        extent = describe_extent(edges.reshape(-1, 2)) if len(edges) else ""
        print(f"{name:{width}} {len(edges):8,} {length:10.4g}   {extent}")
    print()


def _unused_png_path(stem: str) -> Path:
    """Return the first of STEM.png, STEM-2.png, STEM-3.png, ... that does not exist."""
    path = Path(f"{stem}.png")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"{stem}-{number}.png")
    return path
