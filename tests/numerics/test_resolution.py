"""The resolution is measured from the flow: poor meshes are reported, and good ones are not."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from support import NAMES, SPANS, make

import hydroenv
from hydroenv.fem.physics import Physics
from hydroenv.fem.roughness import roughness
from verification.error_bars import CYLINDER, side_heated

ID = "resolved/Case-v0"


@pytest.fixture
def heated_square():
    def make_env(rayleigh, cells, **keywords):
        hydroenv.register(ID, side_heated(rayleigh, cells))
        return gym.make(ID, **keywords)

    yield make_env
    gym.registry.pop(ID, None)


def roughness_of_velocity(cells, velocity):
    flow = side_heated(1e3, cells)
    mesh = flow.meshes["even"]
    # On a regular grid the jumps cancel by symmetry, and the order is higher.
    points = mesh.source.points
    is_inside = ((points > 0) & (points < 1)).all(axis=1)
    points[is_inside] += np.random.default_rng(0).uniform(-0.25, 0.25, (is_inside.sum(), 2)) / cells
    physics = Physics.of(flow, mesh)
    fields = physics.layout.fields(velocity=np.column_stack(velocity(*physics.mesh.nodes.T)))
    return roughness(physics, fields, walls=[]).share


def test_a_quadratic_field_is_smooth_and_any_other_converges_at_second_order():
    assert roughness_of_velocity(4, lambda x, y: (x * y, y**2)) < 1e-12
    shares = [roughness_of_velocity(n, lambda x, y: (np.sin(5 * y), x**3)) for n in (16, 32)]
    assert 1.8 < np.log2(shares[0] / shares[1]) < 2.2


@pytest.mark.parametrize("name", NAMES + SPANS)
def test_no_default_mesh_is_reported(name):
    with warnings.catch_warnings(action="error", category=hydroenv.SolverWarning):
        make(name, observation="time", precision="single").reset(seed=0)


def test_a_wake_that_is_off_by_over_five_percent_is_reported_once():
    env = make(refine=0.45)
    with pytest.warns(hydroenv.SolverWarning, match=r"Re 100.*velocity.*near \(.*refine=2") as seen:
        env.reset(seed=0)
        env.reset(seed=1)
    assert len(seen) == 1
    report = hydroenv.check("CylinderRotary", refine=0.45, refinements=[1.5], episodes=1)
    assert report.estimates["strouhal"].value < 0.95 * CYLINDER["strouhal"]


def test_a_run_without_a_spin_up_is_measured_as_it_goes(heated_square):
    env = heated_square(1e6, cells=8, spin_up=False, start="rest")
    env.reset(seed=0)
    with pytest.warns(hydroenv.SolverWarning, match="does not resolve"):
        for _ in range(40):
            env.step(np.zeros(0))


def test_a_mesh_that_is_within_one_percent_is_not_reported(heated_square):
    env = heated_square(1e5, cells=12)
    with warnings.catch_warnings(action="error", category=hydroenv.SolverWarning):
        _, info = env.reset(seed=0)
    assert abs(info["nusselt"] / 4.5216 - 1) < 0.01
