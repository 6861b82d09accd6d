"""A mesh that cannot work is refused with its cause and its place."""

import re
from dataclasses import replace

import meshio
import numpy as np
import pytest
from meshing import NAMED, PLACES, SMALL, TAGS, edited, read, save
from support import flow_of, make

import hydroenv
from hydroenv.geometry import cells, reading
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.readers import files
from hydroenv.spec.meshing import triangulate

PLATE = NAMED.replace("4) = {1:4}", "4) = {1:4, 9}").replace(
    "Physical Surface",
    "Point(10) = {1, 0, 0, 1}; Point(11) = {2, 0, 0, 1}; Line(9) = {10, 11};"
    "Transfinite Curve{9} = 2; Physical Surface",
)
INVENTORY = (
    r"its groups of edges are 'inlet' \(1\), 'sides' \(2\), 'outlet' \(3\), 'cylinder' \(4\)"
)
BOX = 'SetFactory("OpenCASCADE"); Box(1) = {0, 0, 0, 1, 1, 1};'
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 136935\n"


def written(path, text):
    path.write_text(text)
    return path


def tilted(path):
    mesh = meshio.gmsh.read(save(path))
    mesh.points[:, 2] = mesh.points[:, 0]
    meshio.gmsh.write(path, mesh, "2.2")
    return path


FAULTS = {
    r"'cylinder' has a line inside the fluid at \(1.5, 0\).*thickness": [
        lambda path: save(path, PLATE + "Curve{9} In Surface{1};"),
        lambda path: save(path, PLATE),  # Its nodes are then not the cells'.
    ],
    r"edge at \(5, \S+\) belongs to both 'sides' and 'outlet'": [
        lambda path: save(path, NAMED.replace("{5, 7}", "{5:7}")),
        lambda path: save(path, NAMED.replace("{5, 7}", "{5:7}"), MshFileVersion=2.2),
        lambda path: Mesh(save(path), {"sides": [2, PLACES["outlet"]]}),
    ],
    rf"at \(\S+, 2\) belongs to none of.* is in no group; {INVENTORY}": [
        lambda path: save(path, NAMED.replace("{5, 7}", "{5}"))
    ],
    r"at \(\S+, 2\) belongs to none of.* is in 'lid' \(5\)": [
        lambda path: save(path, NAMED.replace("{5, 7}", "{5}") + 'Physical Curve("lid", 5) = {7};')
    ],
    r"no group named 'outlet'; its groups.*'exit' \(3\).*hydroenv.Mesh": [
        lambda path: save(path, NAMED.replace("outlet", "exit"))
    ],
    "no group named 'inlet' or.*its groups of edges are 1, 2, 3, 4": [
        lambda path: save(path, re.sub(r'"\w+", ', "", NAMED), MshFileVersion=2.2)
    ],
    "it has no groups of edges": [lambda path: save(path, SMALL)],
    f"no group 7; {INVENTORY}": [lambda path: Mesh(save(path), {"inlet": [1, 7]})],
    "the flow has no boundary 'inflow'; it has 'inlet'": [
        lambda path: Mesh(save(path), {"inflow": 1})
    ],
    r"spans \(-3, -2\) to \(5, 2\), belongs to 'inlet'": [
        lambda path: Mesh(save(path), {"inlet": lambda x, y: x < -3})
    ],
    "test for 'inlet' must give True or False": [
        lambda path: Mesh(save(path), {"inlet": lambda x, y: x + 3})
    ],
    "test for 'inlet' fails on x and y": [lambda path: Mesh(save(path), {"inlet": lambda x: x})],
    "saves all elements in format 2.2": [lambda path: save(path, SaveAll=1, MshFileVersion=2.2)],
    r"3D cells from \(0, 0, 0\) to \(1, 1, 1\)": [
        lambda path: save(path, BOX, dimension=3),
        lambda path: save(path, BOX, dimension=3, MshFileVersion=2.2),
        lambda path: save(path.with_suffix(".vtk"), BOX, dimension=3),
        lambda path: save(path.with_suffix(".su2"), BOX, dimension=3),
        lambda path: save(path.with_suffix(".inp"), BOX, dimension=3),
        lambda path: save(path.with_suffix(".mesh"), BOX, dimension=3),
    ],
    "several zones": [lambda path: written(path.with_suffix(".su2"), "NZONE= 2\nIZONE= 1\n")],
    r"not a whole \.su2 file": [lambda path: edited(path.with_suffix(".su2"), lambda t: t[:-30])],
    "a surface in 3D": [tilted],
    "no triangles": [lambda path: save(path, re.sub("Physical Surface.*", "", NAMED))],
    "Gmsh script, which is never run.*gmsh -2": [
        lambda path: written(path.with_suffix(".geo"), NAMED),
        lambda path: written(path, NAMED),
    ],
    "Git LFS pointer.*git lfs pull": [
        lambda path: written(path, POINTER),
        lambda path: written(path.with_suffix(".su2"), POINTER),
    ],
    "not a whole Gmsh file": [
        lambda path: edited(path, lambda text: text[: len(text) * 3 // 4]),
        lambda path: edited(path, lambda text: text[:9000] + text[9800:], Binary=1),
        lambda path: edited(path, lambda text: text[:9000] + text[9800:], MshFileVersion=2.2),
    ],
    "does not begin as a .msh file of Gmsh, Fluent or FreeFEM": [
        lambda path: written(path, "x,y\n1,2\n")
    ],
    "the file is empty": [lambda path: written(path, "")],
    r"not a whole \.vtu file": [lambda path: written(path.with_suffix(".vtu"), "<VTKFile")],
    "its ending is not that of another format": [
        lambda path: written(path.with_suffix(".csv"), "x,y\n")
    ],
}


@pytest.mark.parametrize(("cause", "way"), [(c, way) for c in FAULTS for way in FAULTS[c]])
def test_a_bad_mesh_is_refused_by_name_before_any_work(cause, way, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path / "cache"))
    mesh = way(tmp_path / "bad.msh")
    capsys.readouterr()
    with pytest.raises(hydroenv.InputError, match=rf"bad\.\w+': .*{cause}"):
        make(mesh=mesh)
    assert not (tmp_path / "cache").exists()
    assert capsys.readouterr() == ("", "")


SQUARE = [(0, 0), (2, 0), (2, 2), (0, 2)]


@pytest.mark.parametrize(
    ("more", "triangles", "cause"),
    [
        ([(2, 2)], [[0, 1, 2], [0, 4, 3]], r"crack at \(2, 2\)"),
        ([(2 + 1e-12, 2)], [[0, 1, 2], [0, 4, 3]], r"crack at \(2, 2\)"),
        ([(1, 1)], [[0, 1, 2], [0, 4, 3], [4, 2, 3]], r"crack at \(1, 1\)"),  # A hanging node.
        ([], [[0, 1, 2], [0, 1, 3]], r"overlap at \(1, 0\)"),
        ([(1, 0.2), (1.6, 0.2), (1.6, 0.8)], [[0, 1, 2], [4, 5, 6]], r"overlap at \(1.4, 0.4\)"),
        ([(1, 0)], [[0, 1, 2], [0, 4, 1]], r"cell at \(0, 0\) has no area"),
        ([], [[0, 1, 4]], "a node outside its points 0 to 3"),
        ([(np.inf, 0)], [[0, 2, 4]], "not finite"),
    ],
)
def test_cells_that_do_not_fit_together_are_refused(more, triangles, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        read(meshio.Mesh(SQUARE + more, {"triangle": triangles}))


def test_a_line_that_the_flow_does_not_name_may_lie_inside(tmp_path):
    source = (
        PLATE.replace("{1:4, 9}", "{1:4}") + 'Curve{9} In Surface{1}; Physical Curve("cut") = {9};'
    )
    assert len(read(save(tmp_path / "mesh.msh", source)).boundaries["cylinder"]) == 32


def test_groups_of_one_condition_may_overlap_unless_the_user_chose_them(tmp_path):
    path = save(tmp_path / "mesh.msh", NAMED + 'Physical Curve("sensor", 5) = {1};')
    flow = replace(flow_of("CylinderRotary"), walls=["cylinder", "sensor"], meshes={"own": path})
    sizes = {label: len(facets) for label, facets in triangulate(flow, path).boundaries.items()}
    assert (sizes["cylinder"], sizes["sensor"]) == (32, 8)
    with pytest.raises(hydroenv.InputError, match="both 'cylinder' and 'sensor'"):
        triangulate(flow, Mesh(path, TAGS))


@pytest.mark.parametrize("suffix", [".msh", ".mdpa", ".ply", ".off", ".tec"])
def test_a_file_that_is_cut_short_anywhere_is_read_or_refused(suffix, tmp_path):
    points = [(x, y, 0.0) for x, y in SQUARE]
    path, cells = tmp_path / f"mesh{suffix}", np.array([[0, 1, 2], [0, 2, 3]], dtype=np.int32)
    meshio.Mesh(points, {"triangle": cells}).write(path)
    whole, sizes = path.read_bytes(), []
    for end in [*range(0, len(whole), 5), None]:
        path.write_bytes(whole[:end])
        try:
            sizes.append(len(reading.load(Mesh(path))[1].cells))
        except hydroenv.InputError:
            sizes.append(0)
    assert (sizes[len(sizes) // 2], sizes[-1]) == (0, 2)


def test_a_mesh_past_the_limits_is_refused(tmp_path, monkeypatch):
    with (path := tmp_path / "huge.msh").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(hydroenv.InputError, match="limit of 100 MB"):
        make(mesh=path)
    monkeypatch.setattr(cells, "MAX_CELLS", 4000)
    with pytest.raises(hydroenv.InputError, match="4,194 cells are past the limit of 4,000"):
        make(mesh="coarse-0.1")


def test_a_script_that_poses_as_a_mesh_is_not_run(tmp_path):
    (path := tmp_path / "script.msh").write_text(f'SystemCall "touch {tmp_path}/ran";\n')
    with pytest.raises(hydroenv.InputError):
        make(mesh=path)
    assert not (tmp_path / "ran").exists()
