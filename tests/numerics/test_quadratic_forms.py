"""`GradientForm`: against an exact integral, on every engine, and in a cost's gradient."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from support import assert_near, differences, physics_of, total_of

from hydroenv.fem.operators import Operators
from hydroenv.fem.quadratics import GradientForm
from hydroenv.fem.readout import Readout
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.measures.quantity import Quantity
from hydroenv.measures.registry import QUANTITIES
from hydroenv.stepping.engines import ENGINES, Attempt, EngineChoice

# No two entries of the upper triangle are equal, so a mix-up of derivatives shows.
WEIGHTS = np.array(
    [
        [2.0, 0.3, -0.7, 0.5],
        [0.3, 1.1, 0.9, -0.2],
        [-0.7, 0.9, 3.0, 0.4],
        [0.5, -0.2, 0.4, 1.6],
    ]
)


class WeightedGradient(Quantity):
    def quadratics(self):
        return [GradientForm(WEIGHTS)]

    def uncontrolled(self, history):
        return 1.0


def unit_square():
    """Return a mesh of four unequal triangles."""
    points = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0.3, 0.6]])
    triangles = np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])
    return Triangulation(points, triangles, {})


def test_read_gives_the_exact_integral_for_a_quadratic_velocity(small):
    mesh = unit_square()
    x, y = mesh.nodes.T
    velocity = np.column_stack([x**2 + 3 * x * y - y, 2 * y**2 - x * y + 5 * x])
    # The coefficients of (1, x, y) in du/dx, du/dy, dv/dx and dv/dy.
    gradient = np.array([[0, 2, 3], [-1, 3, 0], [5, 0, -1], [0, -1, 4]])
    # The integrals of the products of (1, x, y) over the square.
    products = np.array([[1, 1 / 2, 1 / 2], [1 / 2, 1 / 3, 1 / 4], [1 / 2, 1 / 4, 1 / 3]])
    exact = np.sum(WEIGHTS * (gradient @ products @ gradient.T)) / 2
    layout = replace(physics_of(small(spin_up=False)).layout, mesh=mesh)
    operators = Operators(mesh, anchor=np.array([], dtype=int))
    reading = GradientForm(WEIGHTS).read(layout.fields(velocity=velocity), operators)
    assert_allclose(reading, [exact], rtol=1e-13)


@pytest.mark.parametrize("weights", [np.triu(WEIGHTS), np.eye(2)])
def test_weights_must_be_a_symmetric_four_by_four_array(weights):
    with pytest.raises(ValueError, match="symmetric"):
        GradientForm(weights)


@pytest.mark.parametrize(
    ("engine", "batch_size"), [*((name, 1) for name in ENGINES), ("compiled", 8), ("torch", 2)]
)
def test_an_engine_reads_what_numpy_reads(small, engine, batch_size):
    physics = physics_of(small(spin_up=False))
    readout = Readout(csr_array((0, physics.layout.size)), [GradientForm(WEIGHTS)])
    x, y = physics.mesh.nodes.T
    swirl = np.column_stack([np.sin(x + y), np.cos(x) * np.sin(2 * y)])
    built = EngineChoice(engine, batch_size=batch_size).build(physics, readout, 0 * swirl)
    starts = [physics.layout.fields(velocity=swirl / (1 + k)) for k in range(built.width)]

    steps = np.ones(len(starts), dtype=int)
    inputs = np.ones((2, len(starts), len(physics.inputs)))
    result = built.attempt(Attempt(starts, steps, 0.002 * steps, inputs))
    for readings, fields in zip(result.readings, [starts, result.fields], strict=True):
        assert_allclose(readings, readout.read(fields, physics.operators), rtol=1e-11)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_gradient_of_a_cost_equals_finite_differences(small, monkeypatch, engine):
    monkeypatch.setitem(QUANTITIES, "weighted_gradient", WeightedGradient)
    keywords = {"cost": {"weighted_gradient": 1.0}, "spin_up": False}
    env = small(engine=engine, **keywords).unwrapped
    reference = small(**keywords).unwrapped
    env.reset(seed=0)
    reference.set_state(env.get_state())
    actions = np.array([[0.4], [-0.3]])

    total, gradient = env.gradient(actions)
    assert_allclose(total, total_of(reference, actions), rtol=1e-9)
    assert_near(gradient, differences(lambda x: total_of(reference, x), actions), 1e-7)
