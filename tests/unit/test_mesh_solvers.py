"""The files of other solvers give the same mesh and boundaries as Gmsh's file of the same cells."""

import gzip
import re

import meshio
import numpy as np
import pytest
from meshing import PLACES, TAGS, read, save
from numpy.testing import assert_allclose, assert_equal
from solver_files import (
    SMALL,
    cylinder,
    tagged_edges,
    write_fenics_pair,
    write_fluent,
    write_freefem,
    write_openfoam,
    write_xdmf,
)

from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load, read_mesh


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The plane mesh, and the triangulation of Gmsh's own file of it."""
    path = tmp_path_factory.mktemp("original") / "mesh.msh"
    return cylinder(path), read(path)


def openfoam(**options):
    return lambda folder, plane: write_openfoam(folder, plane, **options)


def fluent(**options):
    return lambda folder, plane: write_fluent(folder / "mesh.msh", plane, **options)


def marker_file(folder, plane):
    path = write_openfoam(folder, plane) / "case.foam"
    path.touch()
    return path


def resaved(write, change):
    """Return a writer whose files are all changed afterwards."""

    def write_and_change(folder, plane):
        mesh = write(folder, plane)
        for path in folder.rglob("*"):
            if path.is_file() and path.suffix != ".h5":
                path.write_bytes(change(path.read_bytes()))
        return mesh

    return write_and_change


def packed_fluent(folder, plane):
    path = folder / "mesh.cas.gz"
    path.write_bytes(gzip.compress(write_fluent(folder / "mesh.msh", plane).read_bytes()))
    return path


def freefem(folder, plane):
    return Mesh(write_freefem(folder / "mesh.msh", plane), TAGS)


def pair(folder, plane):
    cells_path, tags_path = write_fenics_pair(folder, plane)
    return Mesh(cells_path, TAGS, tags=tags_path)


def meshio_pair(folder, plane):
    """The tags' file has only the boundary's points, in three coordinates and single precision."""
    edges, tags = tagged_edges(plane)
    used, renumbered = np.unique(edges, return_inverse=True)
    points = np.pad(plane.points[used], [(0, 0), (0, 1)]).astype(np.float32)
    lines = {"line": renumbered.reshape(-1, 2)}
    meshio.Mesh(points, lines, cell_data={"name_to_read": [tags]}).write(folder / "facets.xdmf")
    meshio.Mesh(plane.points, {"triangle": plane.cells}).write(folder / "mesh.xdmf")
    return Mesh(folder / "mesh.xdmf", TAGS, tags=folder / "facets.xdmf")


def dolfin_mesh_function(folder, plane):
    """Every edge has a value. The sides have kept the default, as the inner edges have."""
    edges, tags = tagged_edges(plane)
    inner = [sorted(edge) for edge, cells in plane.cells_beside().items() if len(cells) == 2]
    values = np.append(np.where(tags == TAGS["sides"], 0, tags), [0] * len(inner))
    facets = {"points": plane.points, "cells": np.vstack([edges, inner]), "tags": values}
    tags_path = write_xdmf(folder / "facets.xdmf", facets, inline=True)
    cells = {"points": plane.points, "cells": plane.cells}
    cells_path = write_xdmf(folder / "mesh.xdmf", cells, inline=True)
    return Mesh(cells_path, TAGS | {"sides": 0}, tags=tags_path)


def dolfinx(layout):
    def write(folder, plane):
        edges, tags = tagged_edges(plane)
        cells = {"points": plane.points, "cells": plane.cells}
        cell_tags = {"cells": plane.cells[:5], "tags": np.arange(5)}
        facet_tags = {"cells": edges, "tags": tags}
        if layout == "one file":
            return Mesh(write_xdmf(folder / "mesh.xdmf", cells, cell_tags, facet_tags), TAGS)
        grids = [facet_tags] if layout == "tags alone" else [cells, facet_tags]
        tags_path = write_xdmf(folder / "facets.xdmf", *grids)
        return Mesh(write_xdmf(folder / "mesh.xdmf", cells), TAGS, tags=tags_path)

    return write


def by_meshio(**options):
    def write(folder, plane):
        mesh = meshio.Mesh(plane.points, {"triangle": np.array(plane.cells)})
        mesh.write(folder / "mesh.msh", "ansys", **options)
        return Mesh(folder / "mesh.msh", PLACES)

    return write


WRITERS = {
    "OpenFOAM case": openfoam(),
    "OpenFOAM polyMesh": lambda *both: write_openfoam(*both) / "constant/polyMesh",
    "OpenFOAM .foam": marker_file,
    "OpenFOAM thin in x": openfoam(axis=0),
    "OpenFOAM thin in y": openfoam(axis=1),
    "OpenFOAM compressed": openfoam(packed=True),
    "OpenFOAM compact text": openfoam(compact=True),
    "OpenFOAM binary": openfoam(binary=True),
    "OpenFOAM binary, 64 bits": openfoam(binary=True, label=64),
    "OpenFOAM binary, 64 bits stated": openfoam(binary=True, label=64, compact=True),
    "OpenFOAM binary, not compact": openfoam(binary=True, label=64, compact=False),
    "OpenFOAM with comments": resaved(
        openfoam(), lambda data: data.replace(b")\n", b") // 4(1 #include\n/* ) */")
    ),
    "Fluent": fluent(),
    "Fluent with counted faces": fluent(counted=True),
    "Fluent binary": fluent(precision=8),
    "Fluent one cell thick": fluent(axis=2),
    "Fluent one cell thick, binary": fluent(axis=1, precision=8),
    "Fluent compressed": packed_fluent,
    "Fluent by meshio": by_meshio(binary=False),
    "Fluent by meshio, binary": by_meshio(binary=True),
    "FreeFEM": freefem,
    "FEniCS pair": pair,
    "FEniCS pair by meshio": meshio_pair,
    "DOLFIN MeshFunction": dolfin_mesh_function,
    "DOLFINx in one file": dolfinx("one file"),
    "DOLFINx with the mesh in both": dolfinx("both"),
    "DOLFINx with the tags alone": dolfinx("tags alone"),
}
for name in ("OpenFOAM case", "Fluent", "FreeFEM", "FEniCS pair"):
    WRITERS[f"{name} from Windows"] = resaved(
        WRITERS[name], lambda data: data.decode().replace("\n", "\r\n").encode("utf-8-sig")
    )
    WRITERS[f"{name} with CR"] = resaved(WRITERS[name], lambda data: data.replace(b"\n", b"\r"))
    WRITERS[f"{name} from PowerShell"] = resaved(
        WRITERS[name], lambda data: data.decode().encode("utf-16")
    )


@pytest.mark.parametrize("form", WRITERS)
def test_every_solvers_file_gives_the_same_bits_as_gmshs(form, original, tmp_path):
    plane, expected = original
    mesh = read(WRITERS[form](tmp_path, plane))
    assert mesh.key == expected.key
    assert_equal(mesh.boundaries, expected.boundaries)


@pytest.mark.parametrize(
    "write",
    [
        openfoam(),
        openfoam(binary=True, scalar=32),
        fluent(),
        fluent(precision=4),
        fluent(axis=0),
    ],
)
def test_polygons_and_single_precision_are_read(write, tmp_path):
    mesh = read_mesh(Mesh(write(tmp_path, SMALL)), ["inlet", "outlet", "walls"])
    assert len(mesh.cells) == 8
    assert_allclose(mesh.areas.sum(), 4.5, rtol=1e-6)
    assert [len(facets) for facets in mesh.boundaries.values()] == [1, 3, 4]


def test_fluents_zones_have_their_decimal_numbers_and_the_inner_one_is_no_group(tmp_path):
    contents, _ = load(Mesh(write_fluent(tmp_path / "mesh.msh", SMALL)))
    assert [str(group) for group in contents.groups] == [
        "'inlet' (10)",
        "'outlet' (11)",
        "'walls' (12)",
    ]


@pytest.mark.parametrize("axis", [None, 2])
def test_fluents_solid_zones_are_left_out(axis, tmp_path):
    path = write_fluent(tmp_path / "mesh.msh", SMALL, axis, solid_cells=1)
    _, mesh = load(Mesh(path))
    assert_allclose(mesh.areas.sum(), 4.4)


def test_the_empty_patch_tells_which_way_a_strip_of_cells_is_thin(tmp_path):
    square = SMALL._replace(
        points=np.array([(0, 0), (2, 0), (2, 3), (0, 3)], float),
        cells=[[0, 1, 2, 3]],
        boundaries={"walls": [(0, 1), (1, 2), (2, 3), (3, 0)]},
    )
    case = write_openfoam(tmp_path, square, axis=1)
    owner = case / "constant/polyMesh/owner"
    owner.write_bytes(owner.read_bytes().replace(b"6\n(0 0 0 0 0 0)", b"6{0}"))
    assert read_mesh(Mesh(case), ["walls"]).areas.sum() == 6


@pytest.mark.parametrize("suffix", [".su2", ".inp", ".mesh"])
@pytest.mark.parametrize(
    "options",
    [
        {"ElementOrder": 2},
        {"ElementOrder": 3},
        {"ElementOrder": 2, "RecombineAll": 1},
        {"ElementOrder": 2, "RecombineAll": 1, "SecondOrderIncomplete": 1},
        {"ElementOrder": 3, "RecombineAll": 1},
    ],
)
def test_curved_cells_are_straightened_between_their_corners(suffix, options, tmp_path):
    groups = {"SaveElementTagType": 2} if suffix == ".mesh" else {}
    boundaries = TAGS if groups else None
    curved = read(Mesh(save(tmp_path / f"curved{suffix}", **options, **groups), boundaries))
    straight_options = options | groups | {"ElementOrder": 1}
    straight = read(Mesh(save(tmp_path / f"straight{suffix}", **straight_options), boundaries))
    assert curved.key == straight.key
    assert_equal(curved.boundaries, straight.boundaries)


def test_abaqus_sets_may_be_ranges_or_other_sets_and_lie_in_another_file(tmp_path):
    (tmp_path / "nodes.txt").write_text("11, 0., 0.\n12, 1., 0.\n13, 1., 1.\n14, 0., 1.,\n")
    (tmp_path / "mesh.inp").write_text(
        "*Heading\n** A comment\n*Node\n*Include, input=nodes.txt\n"
        "*Element, type=CPE4R\n1, 11, 12, 13, 14\n"
        "*Element, type=T2D2\n2, 11, 12\n3, 12, 13\n4, 13, 14\n"
        "*Element, type=T2D2, elset=left\n5, 14, 11\n"
        "*Elset, elset=plates, generate\n2, 4, 2\n"
        '*Elset, elset="the rest"\nleft, 3,\n'
    )
    mesh = read_mesh(Mesh(tmp_path / "mesh.inp"), ["plates", "the rest"])
    assert_equal(mesh.normals[mesh.boundaries["plates"], 0], [0, 0])
    assert_equal(mesh.normals[mesh.boundaries["the rest"], 1], [0, 0])


def test_a_medit_file_of_the_first_version_keeps_all_its_digits(tmp_path):
    path = save(tmp_path / "mesh.mesh")
    expected = read(Mesh(path, PLACES)).key
    text = re.sub(
        r" MeshVersionFormatted 2", 'MeshVersionFormatted 1\nGeometry\n"A Name"', path.read_text()
    )
    path.write_text(text)
    assert read(Mesh(path, PLACES)).key == expected
