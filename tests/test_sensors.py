"""Probes read what Firedrake reads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import episode, make, problem_of

from hydroenv.fem.sampling import Points, shear_row


def test_probes_equal_firedrakes_point_values():
    from hydroenv.fem.spaces import Spaces
    from hydroenv.runtime.firedrake import fd

    points = np.random.default_rng(0).uniform((0.6, -2), (8, 2), (20, 2))
    env = make(observation=["velocity", "pressure", "vorticity"], probes=points)
    observation = episode(env, [0.5])["obs"][0]

    spaces, (fields,) = Spaces(problem_of(env)), env.unwrapped.get_state().fields
    u, p = spaces.velocity(fields.velocity[0]), spaces.write(fd.Function(spaces.Q), fields.pressure)
    vorticity = fd.Function(fd.FunctionSpace(spaces.mesh, "DG", 1)).interpolate(fd.curl(u))
    evaluator = fd.PointEvaluator(spaces.mesh, points, tolerance=1e-12)
    expected = np.concatenate([evaluator.evaluate(f).ravel() for f in (u, p, vorticity)])
    assert_allclose(observation, expected, atol=1e-6)


def test_probes_on_a_vertex_on_the_wall_and_twice_over_keep_their_order():
    mesh = problem_of(make()).mesh
    on_wall = 0.5 * np.array([np.cos(1), np.sin(1)])
    points = np.array([mesh.nodes[1000], on_wall, (0.5, 0), (2, 1), (-5, 5), (2, 1)])
    x, y = mesh.nodes.T
    field = np.column_stack([x * y, x * x - y]).ravel()
    probes, (px, py) = Points(mesh, points), points.T
    assert_allclose(probes.velocity() @ field, np.ravel([px * py, px * px - py], "F"), atol=1e-12)
    assert_allclose(probes.vorticity() @ field, px, atol=1e-11)
    assert_allclose(probes.pressure() @ (x - y)[: mesh.num_vertices], px - py, atol=1e-12)

    observation, _ = make(observation="velocity", probes=points).reset(seed=0)
    assert_equal(observation[6:8], observation[10:12])
    assert_allclose(observation[[4, 5, 8, 9]], [0, 0, 1, 0], atol=1e-6)


@pytest.mark.parametrize("point", [(0.1, 0.2), (0.499, 0), (16, 0), (np.nan, 0)])
def test_a_probe_outside_the_fluid_is_refused_by_its_coordinates(point):
    with pytest.raises(ValueError, match=rf"\({point[0]}, {point[1]}\)"):
        make(observation="pressure", probes=[(1, 1), point])


def test_the_shear_on_a_floor_is_the_integral_of_du_dy():
    mesh = problem_of(make()).mesh
    sides = mesh.boundaries["sides"]
    floor = sides[mesh.nodes[mesh.facets[sides, 2], 1] < 0]
    x, y = mesh.nodes.T
    assert_allclose(shear_row(mesh, floor) @ np.column_stack([x * y, y]).ravel(), [100])


def test_sensors_are_joined_in_the_order_given():
    env = make(observation=["control", "velocity", "shear", "forces"], probes=[(1, 0), (2, 0)])
    names = ["control", "u_0", "v_0", "u_1", "v_1", "shear", "drag", "lift"]
    assert env.unwrapped.observation_names == names
    run = episode(env, [0.5])
    expected = [run["control"][0, 0], run["drag"][0], run["lift"][0]]
    assert_allclose(run["obs"][0, [0, -2, -1]], expected, rtol=1e-6)
