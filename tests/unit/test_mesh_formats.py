"""One geometry, saved in every way that people save it, is one mesh and has one drag."""

import lzma
import re

import meshio
import numpy as np
import pytest
from meshing import NAMED, PLACES, SMALL, TAGS, edited, read, save
from numpy.testing import assert_allclose, assert_equal
from support import flow_of

import hydroenv
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import read_mesh
from verification.steady import Steady

NUMBERED = re.sub(r'"\w+", ', "", NAMED)
SPLIT = NAMED.replace("4) = {1:4}", "4) = {1}") + (
    'Physical Curve("b", 5) = {2, 3}; Physical Curve("c", 6) = {4};'
)
FURTHER = NAMED + (
    'Physical Curve("all", 9) = {1:8}; Physical Point("top") = {3}; Physical Surface("b") = {1};'
)


def parsed(path, **options):
    return meshio.gmsh.read(save(path, **options))


def converted(path, suffix, boundaries=TAGS, tags="gmsh:physical", **options):
    """Through meshio, which keeps the tags of Gmsh in most formats, and the names in none."""
    mesh = parsed(path)
    values = [mesh.get_cell_data("gmsh:physical", kind) for kind in mesh.cells_dict]
    mesh = meshio.Mesh(mesh.points, mesh.cells_dict, cell_data={tags: values})
    mesh.write(path := path.with_suffix(suffix), **options)
    return Mesh(path, boundaries)


def moved(path, move):
    mesh = parsed(path)
    mesh.points = move(mesh.points)
    return mesh


def shuffled(path):
    """In another order, with half of the cells clockwise, and with nodes that no cell has."""
    mesh, rng = parsed(path), np.random.default_rng(0)
    points = np.vstack([mesh.points, [[9, 9, 9], [np.nan, 0, 0]]])
    order = rng.permutation(len(points))
    cells = rng.permuted(rng.permutation(np.argsort(order)[mesh.cells_dict["triangle"]]), axis=1)
    return Mesh(meshio.Mesh(points[order], {"triangle": cells}), PLACES)


def dolfin(path):
    """With the markers of its facets beside it, as `dolfin-convert` leaves it."""
    mesh = parsed(path)
    meshio.Mesh(mesh.points[:, :2], {"triangle": mesh.cells_dict["triangle"]}).write(
        path := path.with_name("mesh.xml")
    )
    path.with_name("mesh_facet_region.xml").write_text(
        '<dolfin><mesh_function type="uint" dim="1" size="1"><entity index="0" value="1"/>'
        "</mesh_function></dolfin>"
    )
    return Mesh(path, PLACES)


def three_tags_of_one_name(path):
    return edited(path, lambda text: re.sub(b'"[bc]"', b'"cylinder"', text), source=SPLIT)


def with_options(**options):
    return lambda path: save(path, **options)


GMSH_OPTIONS = {
    "": {},
    "parametric": {"SaveParametric": 1},
    "of second order": {"ElementOrder": 2},
    "of fourth order": {"ElementOrder": 4},
    "partitioned": {"partitions": 3},
    "partitioned with ghosts": {"partitions": 3, "PartitionCreateGhostCells": 1},
    "with element data": {"view": True},
    "in further groups": {"source": FURTHER},
    "with reversed curves": {"source": NAMED.replace("{5, 7}", "{5, -7}")},
    "with a surface named as a curve": {"source": NAMED.replace("fluid", "cylinder")},
}
SAME_BITS = {
    f"{version} {'binary' if binary else 'text'} {name}": with_options(
        MshFileVersion=version, Binary=binary, **options
    )
    for version, binary in [(2.2, 0), (2.2, 1), (4.0, 0), (4.1, 0), (4.1, 1)]
    for name, options in GMSH_OPTIONS.items()
} | {
    "with all elements": with_options(SaveAll=1),
    "numbered": lambda path: Mesh(save(path, NUMBERED), TAGS),
    "several tags": lambda path: Mesh(save(path, SPLIT), {"cylinder": [4, "b", 6]}),
    "three tags of one name": three_tags_of_one_name,
    "no groups": lambda path: Mesh(save(path, SMALL), PLACES),
    "no groups in 2.2": lambda path: Mesh(save(path, SMALL, MshFileVersion=2.2), PLACES),
    "CRLF": lambda path: edited(path, lambda text: text.replace(b"\n", b"\r\n")),
    "CR": lambda path: edited(path, lambda text: text.replace(b"\n", b"\r")),
    "byte order mark": lambda path: edited(path, lambda text: b"\xef\xbb\xbf" + text),
    "capitals": lambda path: edited(path, lambda text: text.replace(b"inlet", b"Inlet")),
    "another ending": lambda path: save(path).rename(path.with_suffix(".txt")),
    "meshio.Mesh": parsed,
    "meshio.Mesh of 2.2": lambda path: parsed(path, MshFileVersion=2.2),
    "meshio.Mesh of second order": lambda path: parsed(path, ElementOrder=2),
    "shuffled": shuffled,
    "2D points": lambda path: moved(path, lambda points: points[:, :2]),
    "at another z": lambda path: moved(path, lambda points: np.add(points, [0, 0, 7])),
    "in the plane of x and z": lambda path: moved(path, lambda points: points[:, [0, 2, 1]]),
    "VTU": lambda path: converted(path, ".vtu"),
    "XDMF": lambda path: converted(path, ".xdmf", tags="name_to_read"),
    "Medit": lambda path: converted(path, ".mesh"),
    "4.0 binary": lambda path: Mesh(in_4_0_binary(path), PLACES),
    "DOLFIN": dolfin,
    "SU2 by Gmsh": lambda path: save(path.with_suffix(".su2")),
    "SU2 with comments and CRLF": lambda path: edited(
        path.with_suffix(".su2"),
        lambda text: text.replace(b"MARKER_E", b"% Edges\nMARKER_E").replace(b"\n", b"\r\n"),
    ),
    "VTK by Gmsh": lambda path: Mesh(save(path.with_suffix(".vtk")), TAGS),
}
SAME_TRIANGLES = {
    "in millimetres": lambda path: Mesh(save(path, ScalingFactor=30), scale=1 / 30),
    "elsewhere": lambda path: Mesh(
        moved(path, lambda points: points / 10 + [0.2, 0.3, 0]), PLACES, scale=10, shift=(-2, -3)
    ),
    "Abaqus by Gmsh": lambda path: save(path.with_suffix(".inp")),
}
OTHER_TRIANGLES = {
    "quadrilaterals": with_options(RecombineAll=1),
    "some quadrilaterals": with_options(RecombineAll=1, RecombinationAlgorithm=0, ElementOrder=2),
    "clockwise": with_options(source=NAMED.replace("{5:8}", "{-8:-5}")),
}


def in_4_0_binary(path):
    mesh = parsed(path)
    cells = {"triangle": mesh.cells_dict["triangle"]}
    meshio.gmsh.write(path, meshio.Mesh(mesh.points, cells), "4.0", binary=True)
    return path


def drag(source, path):
    """On the triangles and the boundaries that were read."""
    mesh = read(source)
    tags = np.zeros(len(mesh.facets), dtype=int)
    for label, facets in mesh.boundaries.items():
        tags[facets] = TAGS[label]
    cells = {"line": mesh.facets[:, :2], "triangle": mesh.cells[:, :3]}
    data = {
        f"gmsh:{kind}": [tags, np.ones(len(mesh.cells), int)]
        for kind in ("physical", "geometrical")
    }
    names = {label: np.array([tag, 1]) for label, tag in TAGS.items()}
    meshio.gmsh.write(path, meshio.Mesh(mesh.nodes, cells, {}, data, names), "2.2")
    return Steady(flow_of("CylinderRotary"), path, reynolds=10).forces()[0]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return save(tmp_path_factory.mktemp("plain") / "mesh.msh")


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "maillages d'été").mkdir()
    return folder / "my mesh.msh"


@pytest.mark.parametrize("form", SAME_BITS)
def test_every_form_of_a_file_gives_the_same_bits(form, path, plain, capsys):
    mesh = SAME_BITS[form](path)
    capsys.readouterr()
    theirs, ours = read(mesh), read(plain)
    assert theirs.key == ours.key  # So it has the same operators, starts and drag.
    assert_equal(theirs.boundaries, ours.boundaries)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("form", ["numbered", *SAME_TRIANGLES, *OTHER_TRIANGLES])
def test_every_form_of_a_file_gives_the_same_steady_drag(form, path, plain):
    mesh = (SAME_BITS | SAME_TRIANGLES | OTHER_TRIANGLES)[form](path)
    drags = [drag(source, path.with_name("read.msh")) for source in (mesh, plain)]
    assert_allclose(*drags, rtol=5e-3 if form in OTHER_TRIANGLES else 1e-6)


def test_quadrilaterals_are_split_alike_in_any_order_and_format(path):
    forms = [{}, {"ElementOrder": 2}, {"ElementOrder": 2, "SecondOrderIncomplete": 1}]
    keys = {read(save(path, RecombineAll=1, **options)).key for options in forms}
    keys |= {read(parsed(path, RecombineAll=1, **options)).key for options in forms}
    assert len(keys) == 1


@pytest.mark.parametrize(
    ("corners", "areas"),
    [
        ([(0, 0), (1, 0), (1, 1), (0, 1)], [0.5, 0.5]),
        ([(1, 0), (0, 1), (-1, 0), (0, -1)], [1, 1]),
        ([(0, 0), (9, -1), (8, 0), (9, 1)], [4, 4]),  # The shorter diagonal lies outside.
        ([(0, 0), (1, 0), (2, 0), (1, 9)], [4.5, 4.5]),  # It would leave a cell without area.
    ],
)
def test_a_quadrilateral_is_split_by_its_shape_alone(corners, areas):
    orders = [np.roll([0, 1, 2, 3], turn)[::sense] for turn in range(4) for sense in (1, -1)]
    sources = [meshio.Mesh(corners, {"quad": [order]}) for order in orders]
    meshes = [read_mesh(Mesh(source, {0: lambda x, y: True}), [0]) for source in sources]
    assert len({mesh.key for mesh in meshes}) == 1
    assert_allclose(meshes[0].areas, areas)


def test_a_quadrilateral_with_a_corner_twice_is_a_triangle():
    source = meshio.Mesh([(0, 0), (1, 0), (0, 1)], {"quad": [[0, 1, 2, 2]]})
    assert read_mesh(Mesh(source, {0: lambda x, y: True}), [0]).areas.tolist() == [0.5]


def test_a_gmsh_file_may_be_compressed_with_xz(tmp_path, monkeypatch):
    plain = save(tmp_path / "plain.msh")
    packed = tmp_path / "packed.msh.xz"
    packed.write_bytes(lzma.compress(plain.read_bytes()))
    assert read(packed).key == read(plain).key

    faults = {
        "not a whole .xz file": packed.read_bytes()[:-40],
        "does not begin as a .msh file": lzma.compress(b"NDIME= 2"),
        "unpacks to more than the limit": lzma.compress(bytes(10**6 + 1)),
    }
    monkeypatch.setattr("hydroenv.geometry.readers.files.MAX_BYTES", 10**6)
    for message, contents in faults.items():
        packed.write_bytes(contents)
        with pytest.raises(hydroenv.InputError, match=message):
            read(packed)
