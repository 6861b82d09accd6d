"""Flows on a mesh from `mesh_around`."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal
from pytest import approx
from support import physics_of, play

import hydroenv
from hydroenv import shapes
from hydroenv.envs.base import batch_of
from hydroenv.geometry.mesh import with_larger_box
from hydroenv.geometry.reading import load
from hydroenv.starts.solenoidal import Projection
from verification.shapes import flow_on

NO_ACTIONS = np.zeros((2, 0))


def around(shape, **keywords):
    return hydroenv.mesh_around({"body": shape}, 20, **keywords)


@pytest.mark.slow
def test_a_circle_has_the_unbounded_drag_in_the_default_box_and_in_a_larger_one(register):
    drags = []
    for mesh in (around(shapes.circle()), with_larger_box(around(shapes.circle()), 4)):
        env = gym.make(register(flow_on(mesh)), spin_up=False, refine=0.7)
        _, info = env.reset(seed=0)
        assert info["lift"] == approx(0, abs=1e-9)
        drags.append(info["drag"])
    assert drags[1] == approx(2.000, rel=0.005)  # As usually quoted for Re 20.
    assert 0 < drags[0] / drags[1] - 1 < 0.0075


@pytest.mark.slow
def test_pictures_and_perturbations_stay_near_a_body_in_a_large_box(register):
    mesh = around(shapes.circle())
    env = gym.make(register(flow_on(mesh)), spin_up=False, refine=0.5)
    assert batch_of(env).setup.render_options.window == approx((-2.5, 12.5, -3, 3))

    physics = physics_of(env)
    speeds = np.hypot(*Projection(physics).random_perturbation(np.random.default_rng(0)).T)
    assert speeds[np.hypot(*physics.mesh.nodes.T) > 50].max() < 0.05


@pytest.mark.slow
def test_a_checkpoint_repeats_a_mesh_that_the_flow_does_not_declare(register, tmp_path):
    box = (-3, 6, -2, 2)
    flow_id = register(flow_on(around(shapes.circle(), box=box)))
    mesh = around(shapes.ellipse(angle=10), box=box)
    env = gym.make(flow_id, mesh=mesh, refine=0.5, spin_up=False, start="rest")
    _, expected_cells = load(hydroenv.Mesh(mesh.source, refine=0.5))
    assert physics_of(env).mesh.key == expected_cells.key

    env.reset(seed=0)
    env.unwrapped.save(tmp_path / "run.h5")
    assert_equal(
        play(hydroenv.load_checkpoint(tmp_path / "run.h5"), NO_ACTIONS), play(env, NO_ACTIONS)
    )
