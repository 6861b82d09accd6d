"""`Mesh`, boundaries by number and by other names, a mesh's size, and the command `mesh`."""

import copy
import json
import pickle
import re
import warnings
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import meshio
import numpy as np
import pytest
from meshing import NAMED, PLACES, SMALL, TAGS, read, save
from numpy.testing import assert_allclose, assert_equal
from PIL import Image
from support import ROOT, episode, figure, flow_of, make, physics_of

import hydroenv
from hydroenv.fem.physics import Physics
from hydroenv.geometry.mesh import Mesh
from hydroenv.spec.meshing import chosen_mesh, mesh_keyword, triangulate
from meshes.build import SIZES, SOURCES
from meshes.gmsh_files import build

COARSE = ROOT / "hydroenv" / "flows" / "meshes" / "rotary-default.msh"
FLOW = flow_of("CylinderRotary")
CLOSED = {"walls": [], "slip": [], "outlets": [], "bodies": [], "shear": None}


def unnamed(path):
    """The default mesh, so that its starts are at hand, with numbers only."""
    path.write_text(re.sub(r"(?s)\$PhysicalNames.*\$EndPhysicalNames\n", "", COARSE.read_text()))
    return path


def packaged(name, mesh="coarse"):
    return meshio.gmsh.read(flow_of(name).meshes[mesh])


def test_a_mesh_gives_the_same_run_as_its_plain_file_and_can_be_pickled(tmp_path):
    boundaries = {"inlet": 2, "sides": lambda x, y: abs(y) > 4.99, "outlet": [4], "cylinder": 5}
    env = make(mesh=Mesh(unnamed(tmp_path / "mesh.msh"), boundaries))
    envs = env, pickle.loads(pickle.dumps(env)), copy.deepcopy(env), make()
    *theirs, ours = [episode(env, [0.5, -1])["reward"] for env in envs]
    assert_equal(theirs, [ours] * 3)


def test_a_test_of_midpoints_sees_them_scaled_and_then_shifted(tmp_path):
    seen = []

    def everything(x, y):
        seen.append([x.min(), x.max(), y.min(), y.max()])
        return np.ones(x.shape, dtype=bool)

    mesh = Mesh(save(tmp_path / "mesh.msh"), {"cylinder": everything}, scale=2, shift=(1, -10))
    flow = replace(FLOW, meshes={"own": mesh}, inflow={"cylinder": lambda x, y: (0, 0)}, **CLOSED)
    flow = replace(
        flow, actuators=[hydroenv.Actuator(boundary=None, profile=lambda x, y: (1, 0), limit=1)]
    )
    assert len(triangulate(flow, mesh).boundaries["cylinder"]) > 32
    assert seen == [[-5, 11, -14, -6]]


def test_a_flow_may_give_its_boundaries_by_number():
    mesh = packaged("CylinderRotary")
    tags = [values % 5 for values in mesh.cell_data["gmsh:physical"]]  # The cylinder's is 0.
    source = meshio.Mesh(mesh.points, mesh.cells, cell_data={"tags": tags})
    numbers = {"walls": [0], "slip": [np.int64(3)], "outlets": [4], "bodies": [0], "shear": 0}
    flow = replace(
        FLOW,
        meshes={"own": Mesh(source)},
        inflow={2: FLOW.inflow["inlet"]},
        actuators=[replace(FLOW.actuators[0], boundary=0)],
        **numbers,
    )
    theirs, ours = physics_of(make(flow=flow, observation="shear")), physics_of(make())
    assert (theirs.key, theirs.actuation_key) == (ours.key, ours.actuation_key)
    with pytest.raises(hydroenv.InputError, match="Unknown wall 0"):
        replace(FLOW, shear=0)
    with pytest.raises(hydroenv.InputError, match=r"a name or a whole number, not 1\.5"):
        replace(FLOW, slip=[1.5])
    with pytest.raises(hydroenv.InputError, match="aliases must be a dictionary"):
        replace(FLOW, aliases=[3])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"source": 3}, "source must be a path"),
        ({"scale": 0}, "scale must be a positive number"),
        ({"shift": 1}, "shift must be two numbers"),
        ({"shift": (0, np.nan)}, "shift must be two numbers"),
        ({"boundaries": ["inlet"]}, "boundaries must be a dictionary"),
        ({"boundaries": {"inlet": True}}, "a name or a whole number"),
    ],
)
def test_a_mesh_checks_its_arguments(keywords, cause):
    with pytest.raises(hydroenv.InputError, match=cause):
        Mesh(**{"source": COARSE} | keywords)


def test_a_mesh_does_not_change():
    mesh = Mesh(COARSE, given := {"inlet": [2]})
    given["inlet"].append(3)
    assert {mesh} == {Mesh(str(COARSE), {"inlet": 2})}
    with pytest.raises(FrozenInstanceError):
        mesh.scale = 2


def stored(mesh):
    return json.loads(json.dumps(mesh_keyword(FLOW, mesh)))


def test_a_mesh_comes_back_from_its_stored_form(tmp_path):
    mesh = Mesh(COARSE, {1: [2, "2"], "1": np.arange(2)}, scale=np.float64(0.3), shift=[1, 2])
    assert chosen_mesh(FLOW, stored(mesh)) == mesh
    assert stored(Mesh(COARSE)) == "coarse"
    assert stored(Mesh(tmp_path / "mesh.msh")) == str(tmp_path / "mesh.msh")


def test_a_stored_mesh_names_its_functions_and_asks_for_them_again():
    form = stored(Mesh(COARSE, PLACES))
    assert form["boundaries"][0] == ["inlet", [{"function": "meshing:<lambda>"}]]
    with pytest.raises(hydroenv.InputError, match=r"'meshing:<lambda>'.*same hydroenv\.Mesh again"):
        make(mesh=form)
    with pytest.raises(hydroenv.InputError, match=r"meshio\.Mesh.*same hydroenv\.Mesh again"):
        make(mesh=stored(Mesh(packaged("CylinderRotary"))))
    with pytest.raises(hydroenv.InputError, match=r"A mesh is a path or a hydroenv\.Mesh"):
        make(mesh={"coarse": COARSE})


HYDROGYM = {
    "CylinderRotary": {"sides": "Freestream"},
    "Cavity": {"top": "Freestream", "actuator": "Control"},
    "Pinball": {"sides": "Freestream", "front": "Cyl1", "top": "Cyl2", "bottom": "Cyl3"},
    "BackwardStep": {"actuator": "Control"},
}


@pytest.mark.parametrize("name", HYDROGYM)
def test_a_mesh_may_have_the_names_that_hydrogym_gives(name, tmp_path):
    flow = flow_of(name)
    text = flow.meshes["coarse"].read_text()
    text = re.sub(r'"(\w+)"', lambda m: f'"{HYDROGYM[name].get(m[1], m[1].title())}"', text)
    (path := tmp_path / "theirs.msh").write_text(text)
    assert_equal(read(path, name).boundaries, read(flow.meshes["coarse"], name).boundaries)


def test_the_pinballs_cylinders_spin_about_their_own_centres():
    """HydroGym has the rear two at x = 1.3995; about 1.299 they would blow and suck."""
    flow = flow_of("Pinball")
    source = packaged("Pinball", "coarse-0.1")  # Its vertices are on the circles, as theirs are.
    source.points[:, 0] += np.interp(
        source.points[:, 0], [0.52, 0.78, 2, 4], [0, 0.1005, 0.1005, 0]
    )
    physics = Physics.of(flow, source, 30)
    mesh = physics.mesh
    for label, control in zip(flow.bodies, physics.controls, strict=True):
        facets, profile = mesh.boundaries[label], control.velocity
        through = np.sum(profile[mesh.facets[facets, 2]] * mesh.normals[facets], axis=1)
        assert_allclose(through, 0, atol=1e-6)
        assert_allclose(np.hypot(*profile[mesh.facets[facets, 0]].T), 0.5, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "scale", "shift", "advice"),
    [
        ("CylinderRotary", 0.1, (0, 0), r"from \(0, -0\.05\) to \(0, 0\.05\).*scale=10\)"),
        ("CylinderJets", 2, (0, 0), r"scale=0\.5\)"),
        ("ChannelCylinderJets", 0.1, (0.2, 0.2), r"scale=10, shift=\(-2, -2\)\)"),
        ("Cavity", 1000, (0, 0), r"'actuator' to be level from \(-0\.35, 0\).*scale=0\.001\)"),
    ],
)
def test_a_mesh_of_another_size_is_refused_with_the_scale(name, scale, shift, advice):
    mesh = packaged(name, "coarse-0.1")  # Its vertices are exactly on the walls.
    mesh.points = mesh.points[:, :2] * scale + shift
    with pytest.raises(hydroenv.InputError, match=advice):
        read(mesh, name)


def test_the_size_is_refused_before_an_error_that_follows_from_it():
    with pytest.raises(hydroenv.InputError, match=r"scale=1\)"):
        make(mesh=Mesh(COARSE, scale=0.1), observation="velocity")


def test_another_domain_or_shape_is_taken(tmp_path):
    ellipse = packaged("CylinderRotary")
    ellipse.points[:, 0] *= 2
    tiny = Mesh(COARSE, scale=0.1)
    jet = hydroenv.Actuator(boundary="cylinder", profile=lambda x, y: x, limit=1)
    own = replace(FLOW, actuators=[jet])
    with warnings.catch_warnings(record=True, action="always") as caught:
        read(save(tmp_path / "small.msh"))
        read(save(tmp_path / "long.msh", NAMED.replace("{5, 2,", "{50, 2,")))
        read(ellipse, "CylinderJets")
        triangulate(replace(own, meshes={"default": COARSE, "tiny": tiny}), tiny)
        triangulate(replace(own, meshes={"default": tmp_path / "gone.msh"}), tiny)
    assert not caught


def test_the_command_lists_a_mesh_and_draws_it_into_a_new_file(cli):
    source = NAMED.replace("{5, 7}", "{5}").replace('"inlet", ', "").replace("outlet", "_$x^$")
    save(Path("mesh.msh"), source)
    printed = cli("mesh mesh.msh")
    assert figure("triangles", printed) == len(read(Mesh(save(Path("all.msh")), TAGS)).cells)
    assert re.search(r"^1 +7 +4 +\(-3, -2\) to \(-3, 2\)$", printed, re.MULTILINE)
    assert re.search(r"^'cylinder' \(4\) +32 +3.137 ", printed, re.MULTILINE)
    assert re.search(r"^in no group +14 +8 +\(-3, 2\) to \(5, 2\)$", printed, re.MULTILINE)
    picture = Path("mesh.png").read_bytes()
    colours = {colour for _, colour in Image.open("mesh.png").convert("RGB").getcolors(10**6)}
    assert {(31, 119, 180), (255, 127, 14), (44, 160, 44), (214, 39, 40)} <= colours
    assert "plot: mesh-2.png" in cli("mesh mesh.msh")
    assert "a new .png file" in cli("mesh all.msh --plot mesh.png", status=2)
    assert Path("mesh.png").read_bytes() == picture


def test_the_command_gives_the_cells_quality(cli):
    meshio.Mesh([(0, 0, 0), (4, 0, 0), (0, 3, 0)], {"triangle": [[0, 1, 2]]}).write("mesh.vtu")
    printed = cli("mesh mesh.vtu")
    assert "angle in degrees: from 36.9 at (4, 0) to 90 at (0, 0)" in printed
    assert re.search(r"edge length: from 3 at .* to 5 at ", printed)


def test_a_run_takes_a_meshs_units_and_tags_and_is_repeated_with_them(cli):
    mesh = packaged("CylinderRotary")
    tags = {"tags": mesh.cell_data["gmsh:physical"]}
    meshio.Mesh(mesh.points / 2, mesh.cells, cell_data=tags).write("half.vtu")
    flags = "--mesh-boundaries inlet=2 sides=3 outlet=4 cylinder=5,5 --mesh-shift 0 -0.0"
    run = "run CylinderRotary --time 1 --no-spin-up --plot"
    printed = cli(f"{run} --mesh half.vtu --mesh-scale 2 {flags}")
    Path("half.vtu").unlink()
    drags = [figure("mean drag", text) for text in (cli("repeat runs/CylinderRotary-1"), cli(run))]
    assert drags == [figure("mean drag", printed)] * 2
    assert "--mesh-scale needs --mesh" in cli(f"{run} --mesh-scale 2", status=2)
    save(Path("mesh.msh"), SMALL)
    assert "like cylinder=4,5" in cli(f"{run} --mesh mesh.msh --mesh-boundaries 4", status=2)


@pytest.mark.parametrize("geometry", SIZES)
def test_the_packaged_meshes_come_from_their_sources(geometry, tmp_path):
    cells = build(SOURCES / f"{geometry}.geo", SIZES[geometry]["coarse"], tmp_path / "mesh.msh")
    packaged = meshio.gmsh.read(COARSE.with_name(f"{geometry}-coarse.msh"))
    # Gmsh's triangles depend on the last bit of its arithmetic, and so on the machine.
    assert np.isclose(len(packaged.get_cells_type("triangle")), cells, rtol=0.02)
