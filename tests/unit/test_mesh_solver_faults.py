"""Another solver's file that cannot work is refused with its cause and its place."""

import gzip
import tracemalloc

import h5py
import meshio
import numpy as np
import pytest
from solver_files import (
    SMALL,
    Plane,
    write_fenics_pair,
    write_fluent,
    write_freefem,
    write_openfoam,
    write_xdmf,
)

from hydroenv import InputError
from hydroenv.geometry.mesh import Mesh, as_mesh
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.reading import load, read_mesh

TRIANGLES = Plane(
    np.array([(0, 0), (1, 0), (1, 1), (0, 1)], float),
    [[0, 1, 2], [0, 2, 3]],
    {"walls": [(0, 1), (1, 2), (2, 3), (3, 0)]},
)
HUGE = b"9" * 15


def replace_in(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))
    return path


def foam(name, old, new, **options):
    def write(folder):
        case = write_openfoam(folder, SMALL, **options)
        replace_in(case / "constant/polyMesh" / name, old, new)
        return case

    return write


def foam_with_point(index, position):
    def move(points):
        points[index] = position
        return points

    return lambda folder: write_openfoam(folder, SMALL, move=move)


def foam_with(change, **options):
    """Return a writer of a case whose polyMesh folder is then changed."""

    def write(folder):
        change(write_openfoam(folder, SMALL, **options) / "constant/polyMesh")
        return folder

    return write


def fluent(old, new, **options):
    return lambda folder: replace_in(write_fluent(folder / "mesh.msh", SMALL, **options), old, new)


def written(name, text):
    def write(folder):
        (folder / name).write_text(text)
        return folder / name

    return write


def pair_with(change):
    """Return a writer of a pair of XDMF files, whose folder is then changed."""

    def write(folder):
        cells_path, tags_path = write_fenics_pair(folder, TRIANGLES)
        change(folder)
        return Mesh(cells_path, tags=tags_path)

    return write


def declare_points(**options):
    def change(folder):
        with h5py.File(folder / "mesh.h5", "a") as file:
            del file["Mesh/0/values"]
            file.create_dataset("Mesh/0/values", dtype=float, **options)

    return change


def other_tags(folder):
    facets = {"points": 2 * TRIANGLES.points, "cells": [(0, 1)], "tags": np.array([1])}
    write_xdmf(folder / "facets.xdmf", facets)


def tetrahedron(folder):
    meshio.Mesh(np.eye(4, 3), {"tetra": [[0, 1, 2, 3]]}).write(folder / "mesh.xdmf")
    return folder / "mesh.xdmf"


FAULTS = {
    r"three-dimensional, as its point \(2, 1, 0\) lies between its sides z = -0.05 and 0.05": [
        foam_with_point(2, (2, 1, 0)),
        fluent(b"2.0 1.0 -0.05", b"2.0 1.0 0", axis=2),
    ],
    r"three-dimensional, as its front and its back differ at \(2.025, 0.5, 0\)": [
        foam_with_point(2, (2.1, 1, -0.05))
    ],
    r"3D cells from \(0, 0, 0\) to \(1, 1, 1\)": [
        written("a.msh", "4 1 1\n0 0 0 1\n1 0 0 1\n0 1 0 1\n0 0 1 1\n1 2 3 4 0\n1 2 3 1\n"),
        tetrahedron,
    ],
    "axisymmetric, as its patch 'frontAndBack' is a wedge": [
        foam("boundary", b"type empty", b"type wedge")
    ],
    "one piece of a decomposed mesh, as its patch 'inlet'.*reconstructParMesh": [
        foam("boundary", b"type patch", b"type processor")
    ],
    r"in 'points', line 12 has #codeStream, .* never run": [
        foam("points", b"18\n(", b'#codeStream { code #{ os << "18"; #}; }\n(')
    ],
    r"in '\w+', line \d+ has #include, .* never run": [
        foam("boundary", b"type patch;", b'#include "other"'),
        foam("faces", b"FoamFile", b'#include "other"\nFoamFile'),
        foam("owner", b"\n// *** //", b'#include "other"'),
        foam("neighbour", b"version 2.0;", b'#include "other"', binary=True),
        foam("faces", b"\n// *** //", b'\n//\n#include "other"', binary=True),
    ],
    r"line \d+ has (#calc|#eval|\$count), .* never run": [
        foam("points", b"2.4", b'#calc "2.4"'),
        foam("boundary", b"nFaces 1", b"nFaces #eval{ 1 }"),
        foam("boundary", b"nFaces 1", b"nFaces $count"),
    ],
    "in 'points', its list declares 999,999,999,999,999 entries, but has 18": [
        foam("points", b"18\n(", HUGE + b"\n(")
    ],
    "in 'points', its list does not end after the 999,999,999,999,999 entries": [
        foam("points", b"18\n(", HUGE + b"\n(", binary=True)
    ],
    "in 'faces', its list declares 21 entries, but has 20": [foam("faces", b"20\n(", b"21\n(")],
    "in 'boundary', its list declares 3 entries, but has 4": [foam("boundary", b"4\n(", b"3\n(")],
    "in 'neighbour', it has more entries than the mesh's 20 faces": [
        foam("neighbour", b"4\n(1 2 2 3)", HUGE + b"{1}")
    ],
    "its patch 'outlet' has the faces 5 to 7, but should start at 6": [
        foam("boundary", b"nFaces 1", b"nFaces 2")
    ],
    "a face has a corner that is not among its 18 points": [foam("faces", b"(1 2 ", b"(1 18 ")],
    "in 'points', it has '2,4' where a number should be": [foam("points", b"2.4", b"2,4")],
    "in 'owner', there is no such file": [foam_with(lambda mesh: (mesh / "owner").unlink())],
    "in 'faces.gz', it is not a whole .gz file": [
        foam_with(
            lambda mesh: (mesh / "faces.gz").write_bytes(gzip.compress(b"1")[:-3]), packed=True
        )
    ],
    "a mesh in '2/polyMesh', which may replace that in 'constant/polyMesh'": [
        foam_with(lambda mesh: mesh.parent.rename(mesh.parents[1] / "2"))
    ],
    "has no 'constant/polyMesh'; make that with blockMesh": [lambda folder: folder],
    "one file of an OpenFOAM case; give the folder": [
        lambda folder: write_openfoam(folder, SMALL) / "constant/polyMesh/points"
    ],
    r"its zone 2 does not have the [\d,]+ nodes that it declares": [
        fluent(b"(2 4 9 1", b"(2 4 " + HUGE + b" 1"),
        fluent(b"(2 4 9 1", b"(2 4 a 1", precision=8),
    ],
    r"its zone 3 does not have the [\d,]+ cells": [fluent(b"(3 1 4 1", b"(3 1 " + HUGE + b" 1")],
    "it declares 13 faces, but has 12": [fluent(b"(0 1 c 0", b"(0 1 d 0")],
    "a face of its zone 10 has a node or a cell that it lacks": [fluent(b"5 1 1 0", b"5 a 1 0")],
    r"the faces of its cell at \(2, \d\) do not close": [fluent(b"5 1 1 0", b"5 2 1 0")],
    "Fluent's HDF5 format": [written("mesh.msh.h5", "HDF")],
    "declares 999,999,999,999,999 vertices, 2 triangles and 4 edges.* but 32 follow": [
        lambda folder: replace_in(write_freefem(folder / "a.msh", TRIANGLES), b"4", HUGE)
    ],
    "it has only edges; give it as `tags`": [
        lambda folder: write_fenics_pair(folder, TRIANGLES)[1]
    ],
    r"in its tags '.*facets.xdmf', an edge ends at \(2, 0\), where the mesh has no point": [
        pair_with(other_tags)
    ],
    "in its tags .* it has no edges": [
        pair_with(
            lambda folder: (folder / "facets.xdmf").write_bytes((folder / "mesh.xdmf").read_bytes())
        )
    ],
    "in its tags .*facets.h5', and there is no such file": [
        pair_with(lambda folder: (folder / "facets.h5").unlink())
    ],
    "only an XDMF file can hold tags": [
        lambda folder: Mesh(write_fenics_pair(folder, TRIANGLES)[0], tags="facet_region.xml")
    ],
    "'mesh.h5' is not a whole HDF5 file": [
        pair_with(lambda folder: (folder / "mesh.h5").write_bytes(b"HDF"))
    ],
    "its arrays are larger than the limit of 100 MB": [
        pair_with(declare_points(shape=(10**12, 2), chunks=(10, 2)))
    ],
    "needs another file or a plug-in": [pair_with(declare_points(shape=(4, 2), external="raw"))],
    "its sets have more than 20,000,000 members": [
        written("a.inp", "*NODE\n1,0,0\n*ELSET,ELSET=a,GENERATE\n1,1000000000000\n")
    ],
    "it includes itself": [written("mesh.inp", "*INCLUDE, INPUT=mesh.inp\n")],
    "elements of the type MASS": [written("a.inp", "*NODE\n1,0,0\n*ELEMENT,TYPE=MASS\n1,1\n")],
    "its section Vertices does not have the 3 rows": [
        written("a.mesh", "MeshVersionFormatted 2\nDimension 2\nVertices\n3\n0 0 1\n1 0 1\nEnd")
    ],
}


@pytest.mark.parametrize(("cause", "write"), [(c, write) for c in FAULTS for write in FAULTS[c]])
def test_a_bad_file_is_refused_with_its_cause(cause, write, tmp_path):
    mesh = as_mesh(write(tmp_path))
    with pytest.raises(InputError, match=f"Cannot use the mesh '.*': .*{cause}"):
        read_mesh(mesh, ["walls"])


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_openfoam(folder, SMALL),
        lambda folder: write_openfoam(folder, SMALL, binary=True),
        lambda folder: write_fluent(folder / "mesh.msh", SMALL),
        lambda folder: write_fluent(folder / "mesh.msh", SMALL, precision=8),
        lambda folder: write_freefem(folder / "mesh.msh", TRIANGLES),
    ],
)
def test_a_file_that_is_cut_short_is_refused_unless_all_its_cells_are_there(write, tmp_path):
    mesh = Mesh(write(tmp_path))
    whole_key = load(mesh)[1].key
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        num_refused = 0
        for end in range(0, len(whole), 7):
            path.write_bytes(whole[:end])
            try:
                assert load(mesh)[1].key == whole_key
            except InputError:
                num_refused += 1
        assert num_refused > 0.8 * len(whole) / 7
        path.write_bytes(whole)


def test_a_compressed_file_is_never_unpacked_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("hydroenv.geometry.readers.files.MAX_BYTES", 10**6)
    case = write_openfoam(tmp_path, SMALL, packed=True)
    (case / "constant/polyMesh/points.gz").write_bytes(100 * gzip.compress(bytes(10**6)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"in 'points\.gz', it unpacks to more than the limit"):
            load(Mesh(case))
        assert tracemalloc.get_traced_memory()[1] < 5 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("degrees", [30, 90, 180])
def test_periodic_sides_that_are_rotated_are_refused_as_such(degrees):
    """The sides of half a ring are also shifted copies, and must not be joined as those."""
    angles, radii = np.meshgrid(np.radians(np.linspace(0, degrees, 7)), np.linspace(1, 2, 4))
    points = np.column_stack([(radii * np.cos(angles)).flat, (radii * np.sin(angles)).flat])
    numbers = np.arange(len(points)).reshape(radii.shape)
    quads = np.stack([numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]], -1)
    lines = [numbers[:, 0], numbers[:, -1], numbers[0], numbers[-1]]
    cells = [("line", np.column_stack([line[:-1], line[1:]])) for line in lines]
    cells.append(("quad", quads.reshape(-1, 4)))
    tags = [np.full(len(block), tag) for tag, (_, block) in enumerate(cells)]
    ring = read_mesh(Mesh(meshio.Mesh(points, cells, cell_data={"tags": tags})), [0, 1, 2, 3])
    with pytest.raises(
        InputError, match=f"0 and 1 are rotated against each other by {degrees} deg"
    ):
        joined(ring, [(0, 1)])
