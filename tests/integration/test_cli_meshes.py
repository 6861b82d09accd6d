"""The command takes meshes that are folders or several files, and stores all of them with a run."""

import re
import shutil
from pathlib import Path

import pytest
from solver_files import SMALL, cylinder, write_fenics_pair, write_openfoam
from twins import Units, driven_span

from hydroenv.cli.arguments import parse
from hydroenv.cli.keywords import config_of
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load
from hydroenv.io.run_inputs import copy_input

RUN = "run CylinderRotary --reynolds 20 --start rest --time 0.5 --checkpoint"
TAGS = "--mesh-boundaries inlet=1 sides=2 outlet=3 cylinder=4"


@pytest.fixture
def inputs(in_empty_folder):
    """A folder with the small cylinder as an OpenFOAM case, and as a pair of XDMF files."""
    folder = Path("inputs")
    folder.mkdir()
    plane = cylinder(folder / "mesh.msh")
    write_openfoam(folder / "case", plane, axis=1, packed=True)
    write_fenics_pair(folder, plane)
    return folder


def test_the_command_lists_the_patches_of_a_case_and_the_tags_of_a_pair(cli, inputs):
    write_openfoam(Path("small"), SMALL)
    printed = cli("mesh small")
    assert "triangles: 8 (with 2 quadrilaterals and 1 polygons split)" in printed
    assert "'outlet'" in printed and "frontAndBack" not in printed and "small.png" in printed
    assert "in no group" in cli("mesh inputs/mesh.xdmf")
    assert "in no group" not in cli("mesh inputs/mesh.xdmf --tags inputs/facets.xdmf")


@pytest.mark.slow
def test_a_run_on_a_folder_or_a_pair_is_repeated_from_its_own_copies(cli, inputs):
    pair = f"--mesh inputs/mesh.xdmf --mesh-tags inputs/facets.xdmf {TAGS}"
    printed = [cli(f"{RUN} --mesh inputs/case"), cli(f"{RUN} {pair}")]
    shutil.rmtree(inputs)
    printed += [cli(f"repeat runs/CylinderRotary-{number}") for number in (1, 2)]
    drags = [[line for line in text.splitlines() if "drag" in line] for text in printed]
    assert drags[0]
    assert drags == 4 * drags[:1]


def test_probes_from_a_case_are_taken_in_the_plane_of_its_mesh(inputs):
    Path("probes").write_text("probeLocations ((1 0 0.5) (2 0 0.5));")
    arguments = parse(["run", "CylinderRotary", "--mesh", "inputs/case", "--probes", "probes"])
    assert config_of(arguments).probes == [[1, 0.5], [2, 0.5]]


def test_the_copy_of_a_mesh_has_the_files_that_it_includes(tmp_path):
    source = tmp_path / "source"
    (source / "deck").mkdir(parents=True)
    (source / "nodes.inp").write_text("*NODE\n1,0,0\n2,1,0\n3,0,1\n")
    (source / "deck/a.inp").write_text("*INCLUDE,INPUT=../nodes.inp\n*ELEMENT,TYPE=S3\n1,1,2,3")
    name = copy_input("mesh", source / "deck/a.inp", tmp_path)
    shutil.rmtree(source)
    assert load(Mesh(tmp_path / name))[1].areas.tolist() == [0.5]


def test_the_command_shows_a_refined_file(cli, inputs):
    cells = [
        int(re.search(r"triangles: ([\d,]+)", printed)[1].replace(",", ""))
        for printed in (cli("mesh inputs/mesh.msh"), cli("mesh inputs/mesh.msh --refine 2"))
    ]
    assert cells[1] == 4 * cells[0]
    assert "can be refined by up to" in cli("mesh inputs/mesh.msh --refine 100", status=2)


def test_the_command_shows_the_mesh_of_a_flow_in_the_users_units(cli, register):
    id = register(driven_span(Units(0.01, 0.5)))
    printed = cli(f"mesh --flow {id} --refine 2")
    assert "triangles: 384" in printed and Path("Own.png").exists()
    assert re.search(r"^bottom +16 +0.02 ", printed, re.MULTILINE)
    assert re.search(r"^right +12 +0.01 ", printed, re.MULTILINE)
    assert "either" in cli("mesh", status=2)
    assert "--tags" in cli(f"mesh --flow {id} --tags facets.xdmf", status=2)


def test_an_outline_is_refused_as_a_mesh_with_the_way_to_use_it(cli):
    Path("wing.dat").write_text("A wing\n1 0\n0.3 0.1\n0 0\n0.3 -0.05\n")
    assert "hydroenv.shapes.outline" in cli("mesh wing.dat", status=2)
