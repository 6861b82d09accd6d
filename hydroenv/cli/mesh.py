"""The command `mesh`: what a file holds, in words and as a picture."""

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

import numpy as np

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import check_conforming, place
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load, naming
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError, InstallationError


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="of Gmsh, or any other that meshio reads")
    add("--plot", type=Path, metavar="PNG", help="a new file; default: the mesh's name, here")


def show_mesh(arguments: Namespace) -> None:
    mesh, plot = Mesh(arguments.file), arguments.plot
    if plot and (plot.exists() or plot.suffix.lower() != ".png" or not plot.parent.is_dir()):
        raise InputError(f"--plot must name a new .png file in a folder that exists, not '{plot}'.")
    with naming(mesh):
        contents, triangulation = load(mesh)
    lines = _lines(contents, triangulation)
    _list_cells(contents, triangulation)
    _list_lines(lines)
    try:
        from hydroenv.viz.mesh_plot import plot_mesh
    except InstallationError as error:
        if plot:
            raise
        print(f"plot: none. {error}")
    else:
        plot = plot or _free_name(arguments.file.stem)
        plot_mesh(plot, mesh.name, triangulation, lines)
        print(f"plot: {plot}")
    with naming(mesh):  # Last, because the picture helps to find a fault.
        check_conforming(triangulation)


def _lines(contents: Contents, mesh: Triangulation) -> dict[str, np.ndarray]:
    """[edge, end, 2] the coordinates of each group, and of the boundary that is in none."""
    lines, is_left = {}, np.ones(len(mesh.facets), dtype=bool)
    for group in contents.groups:
        midpoints = mesh.midpoints(group.edges)
        is_left &= ~np.isin(mesh.facets[:, 2], midpoints)
        others = np.count_nonzero(~np.isin(midpoints, mesh.facets[:, 2]))
        remark = f", {others:,} off the boundary" if others else ""
        lines[f"{group}{remark}"] = contents.points[group.edges]
    if is_left.any():
        lines["in no group"] = mesh.nodes[mesh.facets[is_left, :2]]
    return lines


def _list_cells(contents: Contents, mesh: Triangulation) -> None:
    corners = mesh.nodes[mesh.cells[:, :3]]
    sides = (np.roll(corners, -1, axis=1) - corners) @ [1, 1j]
    angles = np.degrees(np.angle(-np.roll(sides, 1, axis=1) / sides))
    split = len(contents.quadrilaterals)
    print(
        f"triangles: {len(mesh.cells):,}" + f" (with {split:,} quadrilaterals split)" * bool(split)
    )
    print(f"extent: {_extent(mesh.nodes)}")
    for name, values in {"edge length": np.abs(sides), "angle in degrees": angles}.items():
        least, most = (place(corners.reshape(-1, 2)[k]) for k in (values.argmin(), values.argmax()))
        print(f"{name}: from {values.min():.3g} at {least} to {values.max():.3g} at {most}")


def _list_lines(lines: dict[str, np.ndarray]) -> None:
    width = max(map(len, ["group", *lines]))
    print(f"\n{'group':{width}}    edges     length   extent")
    for name, ends in lines.items():
        length = np.hypot(*(ends[:, 1] - ends[:, 0]).T).sum()
        extent = _extent(ends.reshape(-1, 2)) if len(ends) else ""
        print(f"{name:{width}} {len(ends):8,} {length:10.4g}   {extent}")
    print()


def _extent(points: np.ndarray) -> str:
    return f"{place(points.min(axis=0))} to {place(points.max(axis=0))}"


def _free_name(stem: str) -> Path:
    names = (Path(f"{stem}-{number}.png" if number > 1 else f"{stem}.png") for number in count(1))
    return next(name for name in names if not name.exists())
