"""A built-in flow takes a coarse circle from `mesh_around`, whose vertices lie outside it."""

from dataclasses import replace

import pytest
from support import flow_of

from hydroenv import InputError, mesh_around, shapes
from hydroenv.spec.meshing import triangulate


def coarse_mesh(diameter):
    bodies = {"cylinder": shapes.circle(diameter)}
    return replace(mesh_around(bodies, reynolds=20, box=(-5, 15, -5, 5)), refine=0.5)


@pytest.mark.parametrize("name", ["CylinderRotary", "CylinderJets"])
def test_a_polygon_with_the_circles_area_fits_and_another_circle_does_not(name):
    mesh = triangulate(flow_of(name), coarse_mesh(1))
    assert mesh.facet_points[mesh.boundaries["cylinder"]].max() > 0.503
    with pytest.raises(InputError, match="this flow needs 'cylinder' to be"):
        triangulate(flow_of(name), coarse_mesh(1.02))
