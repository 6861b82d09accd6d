"""`hydroenv mesh`: the contents of a mesh file, as text and as a picture."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from hydroenv.cli.outputs import check_new_png
from hydroenv.geometry.contents import Contents, describe_extent
from hydroenv.geometry.defects import check_conforming, place
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load, naming
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InstallationError


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a mesh file, or an OpenFOAM folder")
    add("--tags", type=Path, metavar="XDMF", help="a second file with the tags of the edges")
    add(
        "--plot",
        type=Path,
        metavar="PNG",
        help="a new file for the picture; default: the mesh's name, in the current folder",
    )


def show_mesh(arguments: Namespace) -> None:
    """Print a mesh's cell quality and groups of edges, draw the mesh, and check it for defects."""
    mesh = Mesh(arguments.file, tags=arguments.tags)
    if arguments.plot:
        check_new_png(arguments.plot)
    with naming(mesh):
        contents, triangulation = load(mesh)
    edge_groups = _edge_groups(contents, triangulation)
    _print_cells(contents, triangulation)
    _print_edge_groups(edge_groups)

    try:
        from hydroenv.viz.mesh_plot import plot_mesh
    except InstallationError as error:
        if arguments.plot:
            raise
        print(f"plot: none. {error}")
    else:
        plot_path = arguments.plot or _unused_png_path(arguments.file.resolve().stem)
        plot_mesh(plot_path, mesh.name, triangulation, edge_groups)
        print(f"plot: {plot_path}")

    # This check comes last, because the picture helps to find the defect that it reports.
    with naming(mesh):
        check_conforming(triangulation)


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


def _print_cells(contents: Contents, mesh: Triangulation) -> None:
    """Print the number of triangles, their extent, and their extreme edge lengths and angles."""
    counts = {
        "quadrilaterals": len(contents.quadrilaterals),
        "polygons": sum(len(block) for block in contents.polygons),
    }
    split_cells = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    remark = f" (with {split_cells} split)" if split_cells else ""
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
