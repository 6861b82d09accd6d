"""A built-in flow holds a mesh to what its profiles and probes assume of it."""

import re
from dataclasses import replace

import meshio
import numpy as np
import pytest
from meshing import NAMED, PLACES, SMALL, save
from numpy.testing import assert_allclose
from support import flow_of, make, physics_of

import hydroenv
from hydroenv import InputError, Mesh
from hydroenv.geometry.rectangle import rectangle


def moved(name, scale=1, shift=(0, 0)):
    default = flow_of(name).meshes["coarse"]
    default = default if isinstance(default, Mesh) else Mesh(default)
    return replace(default, scale=scale, shift=shift)


@pytest.mark.parametrize(
    "name",
    [
        "CylinderRotary",
        "CylinderJets",
        "ChannelCylinderJets",
        "Cavity",
        "Pinball",
        "BackwardStep",
        "RayleighBenard",
        "Airfoil",
        "ElasticCylinder",
        "TurbulentChannel",
    ],
)
def test_a_mesh_that_is_shifted_or_scaled_is_refused_with_the_way_back(name):
    with pytest.raises(InputError, match=re.escape("use hydroenv.Mesh(file, scale=1)")):
        make(name, mesh=moved(name, shift=(0.5, 0.1)))
    with pytest.raises(InputError, match=re.escape("use hydroenv.Mesh(file, scale=1)")):
        make(name, mesh=moved(name, scale=1.1))


def test_the_refusal_gives_the_shift_of_a_file(tmp_path):
    source = meshio.read(save(tmp_path / "small.msh"))
    source.points[:, :2] = source.points[:, :2] / 10 + (0.2, 0.3)
    with pytest.raises(InputError, match=re.escape("scale=10, shift=(-2, -3))")):
        make(mesh=source)
    make(mesh=Mesh(source, scale=10, shift=(-2, -3)))


def test_a_flow_that_is_derived_from_a_built_in_one_keeps_its_assumptions(register):
    flow = replace(flow_of("CylinderRotary"), meshes={"own": moved("CylinderRotary", shift=(1, 0))})
    with pytest.raises(InputError, match="circle of diameter 1 about"):
        make(register(flow))


def test_only_a_circle_can_spin_but_any_shape_can_have_jets(tmp_path):
    ellipse = meshio.read(flow_of("CylinderRotary").meshes["coarse"])
    ellipse.points[:, 0] *= 2
    make("CylinderJets", mesh=ellipse)
    with pytest.raises(InputError, match="for another shape"):
        make("CylinderRotary", mesh=ellipse)


def test_a_channel_of_another_height_is_refused():
    taller = meshio.read(flow_of("ChannelCylinderJets").meshes["coarse"])
    taller.points[:, 1] += np.maximum(taller.points[:, 1] - 1, 0)
    with pytest.raises(InputError, match=r"'inlet' to be upright from y = -2 to 2\.1"):
        make("ChannelCylinderJets", mesh=taller)


def test_a_layer_of_another_width_is_refused():
    layer = rectangle(np.linspace(0, 4, 25), np.linspace(0, 1, 7))
    make("RayleighBenard", mesh=layer, width=4)
    with pytest.raises(InputError, match="floor of a layer"):
        make("RayleighBenard", mesh=layer)


def test_an_airfoils_own_mesh_must_be_at_its_angle():
    at_15 = hydroenv.get_flow("Airfoil", angle=15).meshes["coarse"]
    own, built_in = (make("Airfoil", angle=15, mesh=mesh) for mesh in (replace(at_15), "coarse"))
    assert_allclose(physics_of(own).controls[0].velocity, physics_of(built_in).controls[0].velocity)
    with pytest.raises(InputError, match="at angle=10"):
        make("Airfoil", mesh=at_15)
    with pytest.raises(InputError, match="at angle=15"):
        make("Airfoil", angle=15, mesh=moved("Airfoil"))


def test_a_stream_must_enter_through_the_inlet(tmp_path):
    swapped = Mesh(save(tmp_path / "small.msh"), {"inlet": "outlet", "outlet": "inlet"})
    with pytest.raises(InputError, match="would not enter through 'inlet'"):
        make(mesh=swapped)


def without_assumptions(mesh):
    jet = hydroenv.Actuator(boundary="cylinder", profile=lambda x, y: x, limit=1)
    inflow = {"inlet": lambda x, y: (1, 0)}
    return replace(flow_of("CylinderRotary"), meshes={"own": mesh}, actuators=[jet], inflow=inflow)


def test_another_mesh_of_a_users_flow_must_have_the_body_in_its_place(register, tmp_path):
    path = save(tmp_path / "small.msh")
    id = register(without_assumptions(path))
    with pytest.raises(InputError, match="add it to the flow's meshes"):
        make(id, mesh=Mesh(path, shift=(0.5, 0)))


def test_a_body_on_the_outer_boundary_beside_a_hole_that_slips_is_refused(register, tmp_path):
    mixed_up = Mesh(save(tmp_path / "small.msh"), {"cylinder": "sides", "sides": "cylinder"})
    with pytest.raises(InputError, match="lies along its outer boundary"):
        make(register(without_assumptions(mixed_up)))


def test_the_curve_numbers_in_gmshs_medit_file_are_not_taken_for_physical_ones(tmp_path):
    tags = {"inlet": 1, "sides": 2, "outlet": 3, "cylinder": 4}
    by_curves = save(tmp_path / "curves.mesh", NAMED)
    with pytest.raises(InputError, match="by their curves"):
        make(mesh=Mesh(by_curves, tags))
    expected = physics_of(make(mesh=Mesh(save(tmp_path / "plain.msh", SMALL), PLACES))).boundary
    curves = {"inlet": 8, "sides": [5, 7], "outlet": 6, "cylinder": [1, 2, 3, 4]}
    by_groups = save(tmp_path / "groups.mesh", NAMED, SaveElementTagType=2)
    for mesh in (Mesh(by_curves, curves), Mesh(by_groups, tags)):
        boundary = physics_of(make(mesh=mesh)).boundary
        assert (len(boundary.given), len(boundary.slip)) == (
            len(expected.given),
            len(expected.slip),
        )
