"""A cell of many corners is split into triangles by its shape alone."""

import meshio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import Delaunay

from hydroenv import InputError
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.polygons import split_polygons
from hydroenv.geometry.reading import read_mesh


def on_circle(angles, radii=1):
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def triangulated(corners, order=None):
    order = range(len(corners)) if order is None else order
    source = meshio.Mesh(corners, [("polygon", [list(order)])])
    return read_mesh(Mesh(source, {0: lambda x, y: True}), [0])


@pytest.mark.parametrize(
    ("corners", "area"),
    [
        (on_circle(np.arange(6) * np.pi / 3), 1.5 * np.sqrt(3)),
        ([(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)], 4),  # Hanging nodes.
        ([(0, 0), (1, -1e-6), (2, 0), (2, 1), (0, 1)], 2 + 1e-6),  # One that was rounded.
        ([(0, 0), (9, 0), (9, 1), (1, 1), (1, 9), (0, 9)], 17),  # Its centroid lies outside.
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
    ],
)
def test_a_polygon_is_split_alike_in_any_order_and_without_slivers(corners, area):
    size = len(corners)
    orders = [np.roll(range(size), turn)[::sense] for turn in range(size) for sense in (1, -1)]
    meshes = [triangulated(corners, order) for order in orders]
    assert len({mesh.key for mesh in meshes}) == 1
    assert len(meshes[0].facets) == size
    assert_allclose(meshes[0].areas.sum(), area)
    assert meshes[0].areas.min() > 0.4


def test_a_convex_polygon_gets_its_delaunay_triangles():
    rng = np.random.default_rng(0)
    for size in range(5, 25):
        corners = on_circle(np.sort(rng.uniform(0, 2 * np.pi, size))) * [1, 0.4]
        triangles = split_polygons(corners, np.arange(size)[None])
        assert set(map(frozenset, triangles)) == set(map(frozenset, Delaunay(corners).simplices))


def test_the_triangles_of_a_jagged_polygon_cover_it_once():
    rng = np.random.default_rng(0)
    for size in range(5, 25):
        radii = rng.uniform(0.05, 1, size)
        mesh = triangulated(on_circle(np.arange(size) * 2 * np.pi / size, radii))
        assert_allclose(mesh.areas.sum(), radii @ np.roll(radii, 1) * np.sin(2 * np.pi / size) / 2)


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        ([(x, 0) for x in range(5)], r"cell at \(0, 0\) crosses itself, or has no area"),
        (on_circle(np.arange(25) / 4), "25 corners, past the limit of 24"),
    ],
)
def test_a_polygon_that_cannot_be_split_is_refused(corners, cause):
    with pytest.raises(InputError, match=cause):
        triangulated(corners)
