"""Users' Gmsh files: as they are really saved, and as they go wrong."""

import re

import gmsh
import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import ROOT, episode, make, problem_of

import hydroenv
from hydroenv.geometry import reading as reader
from meshes.build import SIZES, SOURCES, build

COARSE = ROOT / "hydroenv" / "flows" / "meshes" / "cylinder-coarse.msh"
SOURCE = (SOURCES / "cylinder.geo").read_text()


def save(path, source=SOURCE, dimension=2, **options):
    """Mesh a source with Gmsh itself."""
    path.with_suffix(".geo").write_text(source)
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 0)
        gmsh.open(str(path.with_suffix(".geo")))
        for name, value in ({"Smoothing": 10} | options).items():
            gmsh.option.setNumber(f"Mesh.{name}", value)
        gmsh.model.mesh.generate(dimension)
        gmsh.write(str(path))
    finally:
        gmsh.finalize()
    return path


def edited(path, edit):
    path.write_bytes(edit(COARSE.read_bytes()))
    return path


FORMS = {
    "4.1 text": lambda path: save(path),
    "4.1 binary": lambda path: save(path, Binary=1),
    "2.2 text": lambda path: save(path, MshFileVersion=2.2),
    "2.2 binary": lambda path: save(path, MshFileVersion=2.2, Binary=1),
    "with all elements": lambda path: save(path, SaveAll=1),
    "in further groups": lambda path: save(
        path, SOURCE + 'Physical Curve("all", 1) = {11:16, 21:26}; Physical Point("top") = {11};'
    ),
    "2.2 in further groups": lambda path: save(
        path, SOURCE + 'Physical Surface("upper") = {1};', MshFileVersion=2.2
    ),
    "CRLF": lambda path: edited(path, lambda text: text.replace(b"\n", b"\r\n")),
    "capitals": lambda path: edited(path, lambda text: text.replace(b'"inlet"', b'"Inlet"')),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_problem(form, tmp_path):
    (folder := tmp_path / "maillages d'été").mkdir()
    theirs = problem_of(make(mesh=FORMS[form](folder / "my mesh.msh")))
    ours = problem_of(make())
    assert theirs.key == ours.key  # So it has the same operators and starts.
    assert_equal(theirs.mesh.boundaries, ours.mesh.boundaries)
    assert_allclose(theirs.profiles, ours.profiles, atol=1e-14)


def test_a_file_by_its_path_gives_the_same_run(tmp_path):
    path = save(tmp_path / "mesh.msh", MshFileVersion=2.2, Binary=1)
    runs = [episode(env, [0.5, -1])["reward"] for env in (make(mesh=str(path)), make())]
    assert_allclose(*runs, rtol=0, atol=1e-10)


FAULTS = {
    "named 'outlet'": lambda path: edited(path, lambda text: text.replace(b"outlet", b"exit")),
    "belongs to none": lambda path: save(path, SOURCE.replace("{15, 25}", "{15}")),
    "parametric": lambda path: save(path, SaveParametric=1),
    "type quad": lambda path: save(path, RecombineAll=1),
    "triangle6": lambda path: save(path, ElementOrder=2),
    "3D": lambda path: save(
        path, 'SetFactory("OpenCASCADE"); Box(1) = {0, 0, 0, 1, 1, 1};', dimension=3
    ),
    "no triangles": lambda path: save(path, re.sub("Physical Surface.*", "", SOURCE)),
    "not a whole Gmsh file": lambda path: edited(path, lambda text: text[: len(text) * 3 // 4]),
    "not a whole": lambda path: edited(path, lambda text: b"x,y\n1,2\n"),
    "not a": lambda path: edited(path, lambda text: b""),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_mesh_is_refused_by_name_before_any_work(cause, tmp_path, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(hydroenv.InputError, match=rf"bad\.msh.*{cause}"):
        make(mesh=FAULTS[cause](tmp_path / "bad.msh"))
    assert not (tmp_path / "cache").exists()


def test_a_mesh_past_the_limits_is_refused(tmp_path, monkeypatch):
    with (path := tmp_path / "huge.msh").open("wb") as file:
        file.truncate(reader.MAX_BYTES + 1)
    with pytest.raises(hydroenv.InputError, match="limit of 100 MB"):
        make(mesh=path)
    monkeypatch.setattr(reader, "MAX_CELLS", 4000)
    with pytest.raises(hydroenv.InputError, match="4,194 cells are past the limit of 4,000"):
        make()


def test_a_script_that_poses_as_a_mesh_is_not_run(tmp_path):
    (path := tmp_path / "script.msh").write_text(f'SystemCall "touch {tmp_path}/ran";\n')
    with pytest.raises(hydroenv.InputError):
        make(mesh=path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("geometry", SIZES)
def test_the_packaged_meshes_come_from_their_sources(geometry, tmp_path):
    cells = build(SOURCES / f"{geometry}.geo", SIZES[geometry]["coarse"], tmp_path / "mesh.msh")
    packaged = meshio.gmsh.read(COARSE.with_name(f"{geometry}-coarse.msh"))
    # Gmsh's triangles depend on the last bit of its arithmetic, and so on the machine.
    assert np.isclose(len(packaged.get_cells_type("triangle")), cells, rtol=0.02)
