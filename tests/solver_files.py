"""One plane mesh, written as OpenFOAM, Fluent, FreeFEM and FEniCS write their meshes."""

import gzip
from typing import NamedTuple

import h5py
import numpy as np
from meshing import save

from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load


class Plane(NamedTuple):
    """Points, cells as lists of their corners, and the edges of each named boundary."""

    points: np.ndarray
    cells: list
    boundaries: dict

    def cells_beside(self):
        """Return the one or two cells of each edge."""
        cells_of_edge = {}
        for index, cell in enumerate(self.cells):
            for edge in zip(cell, [*cell[1:], cell[0]], strict=True):
                cells_of_edge.setdefault(frozenset(edge), []).append(index)
        return cells_of_edge


# A square, two rectangles that leave it a hanging node, and a triangle. Its area is 4.5.
SMALL = Plane(
    np.array([(0, 0), (2, 0), (2, 1), (2, 2), (0, 2), (2.2, 0), (2.2, 1), (2.2, 2), (2.4, 1)]),
    [[0, 1, 2, 3, 4], [1, 5, 6, 2], [2, 6, 7, 3], [6, 8, 7]],
    {
        "inlet": [(4, 0)],
        "outlet": [(5, 6), (6, 8), (8, 7)],
        "walls": [(0, 1), (1, 5), (7, 3), (3, 4)],
    },
)


def cylinder(path, **options):
    """Save the small cylinder's mesh with Gmsh, and return it as a `Plane`."""
    contents, _ = load(Mesh(save(path, **options)))
    cells = [*contents.triangles.tolist(), *contents.quadrilaterals.tolist()]
    return Plane(
        contents.points, cells, {group.name: group.edges.tolist() for group in contents.groups}
    )


def rows(table, pattern="{}"):
    return "".join(pattern.format(" ".join(map(str, row))) + "\n" for row in table)


def faces_of(plane, axis=None):
    """Return the points, and each zone's faces as (corners, cells). An axis extrudes the plane."""
    cells_of_edge = plane.cells_beside()
    inner = [sorted(edge) for edge, cells in cells_of_edge.items() if len(cells) == 2]
    shift = len(plane.points)
    zones = {}
    for name, edges in {"interior": inner, **plane.boundaries}.items():
        corners = [[a, b] if axis is None else [a, b, b + shift, a + shift] for a, b in edges]
        zones[name] = [(face, cells_of_edge[frozenset(face[:2])]) for face in corners]
    if axis is None:
        return plane.points, zones
    zones["frontAndBack"] = [
        ([corner + offset for corner in cell], [index])
        for offset in (shift, 0)
        for index, cell in enumerate(plane.cells)
    ]
    layers = [np.insert(plane.points, axis, height, axis=1) for height in (-0.05, 0.05)]
    return np.vstack(layers), zones


def foam_header(kind, encoding="ascii", more=""):
    return (
        "/*---*- C++ -*---*\\\n  A banner, with (brackets), a # and a $\n\\*---*/\n"
        f"FoamFile\n{{\n    version 2.0;\n    format {encoding};\n    class {kind};\n{more}}}\n"
        "// * * * //\n\n"
    ).encode()


def write_openfoam(
    case, plane, axis=2, binary=False, label=32, scalar=64, compact=None, packed=False, move=None
):
    """Write a case's polyMesh, and return the case. `move` changes the points."""
    points, zones = faces_of(plane, axis)
    points = move(points) if move else points
    faces = [corners for zone in zones.values() for corners, _ in zone]
    cells = [beside for zone in zones.values() for _, beside in zone]

    def flat(values, dtype=f"<i{label // 8}"):
        body = np.array(values, dtype).tobytes() if binary else " ".join(map(str, values)).encode()
        return b"%d\n(%b)\n" % (len(values), body)

    def nested(entries):
        return b"%d\n(\n%b)\n" % (len(entries), b"".join(entries))

    if binary if compact is None else compact:
        offsets = np.cumsum([0, *map(len, faces)])
        face_list = ("faceCompactList", flat(offsets) + flat(np.concatenate(faces)))
    else:
        face_list = ("faceList", nested([flat(face) for face in faces]))
    point_lines = [rows([point], "({})").encode() for point in points]
    patches = []
    start = len(zones.pop("interior"))
    for name, zone in zones.items():
        kind = "empty" if name == "frontAndBack" else "patch"
        patches.append(
            f"{name}\n{{\n type {kind};\n inGroups List<word> 1({kind});\n"
            f" nFaces {len(zone)};\n startFace {start};\n}}\n".encode()
        )
        start += len(zone)
    files = {
        "points": (
            "vectorField",
            flat(points, f"<f{scalar // 8}") if binary else nested(point_lines),
        ),
        "faces": face_list,
        "owner": ("labelList", flat([beside[0] for beside in cells])),
        "neighbour": ("labelList", flat([beside[1] for beside in cells if len(beside) == 2])),
        "boundary": ("polyBoundaryMesh", nested(patches)),
    }
    folder = case / "constant/polyMesh"
    folder.mkdir(parents=True)
    # Only some releases state the sizes of the numbers.
    arch = f'    arch "LSB;label={label};scalar={scalar}";\n' if compact is not None else ""
    for name, (kind, body) in files.items():
        data = foam_header(kind, "binary" if binary else "ascii", arch) + body + b"\n// *** //\n"
        if packed and name != "boundary":
            (folder / f"{name}.gz").write_bytes(gzip.compress(data))
        else:
            (folder / name).write_bytes(data)
    return case


def write_fluent(path, plane, axis=None, precision=None, counted=False, solid_cells=0):
    """Write a Fluent mesh, which is binary if it has a precision of 4 or 8 bytes.

    The boundaries are the zones from 10 up. The last `solid_cells` cells are a solid's.
    """
    points, zones = faces_of(plane, axis)

    def section(index, header, table):
        start = " ".join(f"{value:x}" for value in header)
        if precision is None:
            words = table if index == 10 else [[f"{value:x}" for value in row] for row in table]
            return f"({index} ({start})(\n{rows(words)}))\n".encode()
        index += 2000 if precision == 4 else 3000
        values = np.concatenate(table).astype(f"<f{precision}" if index % 1000 == 10 else "<i4")
        end = f")\nEnd of Binary Section   {index})\n"
        return f"({index} ({start})\n(".encode() + values.tobytes() + end.encode()

    num_points, dimension = points.shape
    num_cells = len(plane.cells)
    num_fluid = num_cells - solid_cells
    data = (
        f'(0 "A comment :-)")\n(0 another, (with brackets))\n(2 {dimension})\n'
        f"(10 (0 1 {num_points:x} 0 {dimension}))\n(12 (0 1 {num_cells:x} 0))\n"
        f"(13(0 1 {sum(map(len, zones.values())):x} 0))\n"
    ).encode()
    data += section(10, [2, 4, num_points, 1, dimension], points[3:])
    data += section(10, [1, 1, 3, 2, dimension], points[:3])
    names = f"(12 (3 1 {num_fluid:x} 1 0))\n(39 (3 fluid air)())\n"
    if solid_cells:
        names += f"(12 (4 {num_fluid + 1:x} {num_cells:x} 1 0))\n(39 (4 solid steel)())\n"
    first = 1
    counted = counted or axis is not None
    for zone, (name, faces) in enumerate(zones.items(), start=9):
        table = [
            [len(corners)] * counted + [n + 1 for n in [*corners, *[*cells, -1][:2]]]
            for corners, cells in faces
        ]
        kind = 2 if name == "interior" else 3
        header = [zone, first, first + len(faces) - 1, kind, 0 if counted else 2]
        data += section(13, header, table)
        names += f"(45 ({zone} {'interior' if kind == 2 else 'wall'} {name})())\n"
        first += len(faces)
    path.write_bytes(data + names.encode())
    return path


def tagged_edges(plane):
    """Return the boundary's edges, and their tags from 1 up."""
    edges = np.vstack(list(plane.boundaries.values()))
    counts = [len(group) for group in plane.boundaries.values()]
    return edges, np.repeat(np.arange(len(counts)) + 1, counts)


def write_freefem(path, plane):
    edges, tags = tagged_edges(plane)
    text = f"{len(plane.points)} {len(plane.cells)} {len(edges)}\n"
    text += rows(plane.points, "{} 0") + rows(np.add(plane.cells, 1), "{} 0")
    path.write_text(text + rows(np.column_stack([edges + 1, tags])))
    return path


def write_xdmf(path, *grids, inline=False):
    """Write grids, each a dictionary with `cells`, and perhaps with `points` and `tags`."""
    store = path.with_suffix(".h5")
    arrays = {}

    def item(values):
        values = np.asarray(values)
        name = f"/Mesh/{len(arrays)}/values"
        arrays[name] = values
        shape = " ".join(map(str, values.shape))
        storage, text = ("XML", rows(values)) if inline else ("HDF", f"{store.name}:{name}")
        return f'<DataItem Dimensions="{shape}" Format="{storage}">{text}</DataItem>'

    text = ""
    for grid in grids:
        kind = {2: "PolyLine", 3: "triangle", 4: "Quadrilateral"}[len(grid["cells"][0])]
        text += '<Grid Name="mesh" GridType="Uniform">\n'
        if "points" in grid:
            text += f'<Geometry GeometryType="XY">{item(grid["points"])}</Geometry>\n'
        else:
            text += '<xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)" />\n'
        text += f'<Topology TopologyType="{kind}">{item(grid["cells"])}</Topology>\n'
        if "tags" in grid:
            text += f'<Attribute Name="f" Center="Cell">{item(grid["tags"][:, None])}</Attribute>\n'
        text += "</Grid>\n"
    path.write_text(
        '<?xml version="1.0"?>\n<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" []>\n<Xdmf Version="3.0" '
        f'xmlns:xi="https://www.w3.org/2001/XInclude">\n<Domain>\n{text}</Domain>\n</Xdmf>\n'
    )
    if not inline:
        with h5py.File(store, "w") as file:
            file.update(arrays)
    return path


def write_fenics_pair(folder, plane):
    """Write the files of the cells and of the tags, and return their paths."""
    edges, tags = tagged_edges(plane)
    facets = {"points": plane.points, "cells": edges, "tags": tags}
    cells_path = write_xdmf(folder / "mesh.xdmf", {"points": plane.points, "cells": plane.cells})
    return cells_path, write_xdmf(folder / "facets.xdmf", facets)
