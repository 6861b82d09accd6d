"""Probes read what Firedrake reads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import episode, flow_of, make, physics_of

from hydroenv.fem.sampling import Points
from verification.steady import Steady


def test_probes_equal_firedrakes_point_values():
    from hydroenv.fem.spaces import Spaces
    from hydroenv.runtime.firedrake import fd

    points = np.random.default_rng(0).uniform((0.6, -2), (8, 2), (20, 2))
    env = make(observation=["velocity", "pressure", "vorticity"], probes=points)
    observation = episode(env, [0.5])["obs"][0]

    spaces, (fields,) = Spaces(physics_of(env).boundary), env.unwrapped.get_state().fields
    u, p = (
        spaces.function(spaces.V, fields["velocity"]),
        spaces.function(spaces.Q, fields["pressure"]),
    )
    vorticity = fd.Function(fd.FunctionSpace(spaces.mesh, "DG", 1)).interpolate(fd.curl(u))
    evaluator = fd.PointEvaluator(spaces.mesh, points, tolerance=1e-12)
    expected = np.concatenate([evaluator.evaluate(f).ravel() for f in (u, p, vorticity)])
    assert_allclose(observation, expected, atol=1e-6)


def test_probes_on_a_vertex_on_the_wall_and_twice_over_keep_their_order():
    mesh = physics_of(make(mesh="coarse-0.1")).mesh  # Its vertices are on the circle.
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


@pytest.mark.parametrize("point", [(0.1, 0.2), (0.49, 0), (16, 0), (np.nan, 0)])
def test_a_probe_outside_the_fluid_is_refused_by_its_coordinates(point):
    with pytest.raises(ValueError, match=rf"\({point[0]}, {point[1]}\)"):
        make(observation="pressure", probes=[(1, 1), point])


def test_probes_on_a_wall_may_be_typed_to_three_digits():
    angles = np.radians(np.arange(0, 360, 7))
    exact = 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    typed, true = (
        make(observation="pressure", probes=p).reset(seed=0)[0] for p in (exact.round(3), exact)
    )
    assert_allclose(typed, true, atol=3e-3)


def test_the_shear_on_a_floor_is_the_integral_of_du_dy():
    steady = Steady(flow_of("Cavity"), "coarse")
    x, y = steady.physics.mesh.nodes.T
    steady.fields = steady.physics.layout.fields(velocity=np.column_stack([x * y, y]))
    assert_allclose(steady.measure("shear"), [(1.1**2 - 1) / 2])


def test_each_sensor_may_have_probes_of_its_own():
    here, there = [(1, 0.3)], [(2, 0.1), (3, -0.2)]
    env = make(observation=[{"velocity": here, "pressure": there}, {"velocity": there[:1]}, "time"])
    assert env.unwrapped.observation_names == ["u_0", "v_0", "p_0", "p_1", "u_1", "v_1", "time"]
    observation, field = episode(env, [0.5])["obs"][0], env.unwrapped.field
    parts = field("velocity", here), field("pressure", there), field("velocity", there[:1]), 0.25
    assert_allclose(observation, np.concatenate(parts, axis=None), rtol=1e-6)


def test_sensors_are_joined_in_the_order_given():
    env = make(observation=["control", "velocity", "shear", "forces"], probes=[(1, 0), (2, 0)])
    names = ["control", "u_0", "v_0", "u_1", "v_1", "shear", "drag", "lift"]
    assert env.unwrapped.observation_names == names
    run = episode(env, [0.5])
    expected = [run["control"][0, 0], run["drag"][0], run["lift"][0]]
    assert_allclose(run["obs"][0, [0, -2, -1]], expected, rtol=1e-6)
