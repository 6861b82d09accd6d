"""The linear analyses, against dense linear algebra on tiny meshes and against the literature."""

from dataclasses import replace

import gymnasium as gym
import meshio
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.interpolate import NearestNDInterpolator
from scipy.sparse.linalg import spsolve
from twins import METRES, SCALED, cylinder_with_jets

import hydroenv
from hydroenv import Actuator, Body, Flow, Heat, InputError, SolverError, Spring, linear_model
from hydroenv.analysis import krylov, spectrum
from hydroenv.geometry.rectangle import rectangle
from verification import linear

LINES = np.linspace(0, 1, 6)
PUSH = Actuator(boundary=None, profile=lambda x, y: (y * np.cos(2 * np.pi * x), 0), limit=1)
BOX = Flow(
    meshes={"box": rectangle(LINES, LINES)},
    reynolds=60,
    walls=["bottom", "top"],
    periodic=[("left", "right")],
    actuators=[PUSH],
    probes=[(0.3, 0.4)],
    observation=["velocity", "pressure"],
    action_interval=0.5,
)
HEATED_FROM_BELOW = Heat(prandtl=1, temperatures={"bottom": 1, "top": 0}, buoyancy=(0, 1))
LID = {"top": lambda x, y: (4 * x * (1 - x), 0)}
TINY_FLOWS = {
    "channel": replace(BOX, flow_rate=2 / 3, reynolds=200),
    "convection": replace(BOX, heat=HEATED_FROM_BELOW, reynolds=100),
    "cavity": replace(BOX, periodic=[], walls=["left", "right", "bottom"], inflow=LID),
    "pressure inlet": replace(BOX, periodic=[], outlets={"left": 0.2, "right": 0}, actuators=[]),
}


class Dense:
    """A model as x' = L x + P f, in orthonormal coordinates that obey the constraints."""

    def __init__(self, model):
        pencil = model.equations().at_rest()
        mass = pencil.mass.toarray()
        A = pencil.A.toarray()
        has_mass = mass.diagonal() > 0
        free = np.eye(len(A))[:, has_mass] @ scipy.linalg.null_space(A[~has_mass][:, has_mass])
        basis = free @ np.linalg.inv(np.linalg.cholesky(free.T @ mass @ free)).T
        self.P = np.linalg.inv(basis.T @ pencil.E @ basis)
        self.L = self.P @ basis.T @ A @ basis
        velocities = pencil.is_velocity[:, None] * basis
        self.onto_velocity = velocities.T @ mass @ velocities

    def gains(self, matrix):
        return scipy.linalg.svdvals(self.onto_velocity @ matrix @ self.P @ self.onto_velocity)

    def growths(self, time):
        """The two ratios of the last energy to the first, after the best impulses."""
        start = self.P @ self.onto_velocity
        end = self.onto_velocity @ scipy.linalg.expm(time * self.L) @ start
        _, ends, impulses = np.linalg.svd(end)
        starts = np.linalg.norm(start @ impulses[:2].T, axis=0)
        return (ends[:2] / starts) ** 2


def norm(model, values):
    mass = model.physics.operators.mass * model.setup.scales.length**2
    return np.sqrt(np.vdot(values, mass @ values).real)


@pytest.mark.parametrize("wavenumber", [0, 2])
@pytest.mark.parametrize("kind", TINY_FLOWS)
def test_modes_and_gains_are_those_of_dense_algebra(kind, wavenumber, register):
    model = linear_model(register(TINY_FLOWS[kind]), wavenumber=wavenumber)
    dense = Dense(model)

    eigenvalues = np.linalg.eigvals(dense.L)
    expected = sorted(eigenvalues[eigenvalues.imag > -1e-9], key=lambda value: -value.real)[:8]
    modes = model.modes(8)
    assert_allclose([mode.eigenvalue for mode in modes], expected, atol=1e-8)
    assert len(model.unstable_modes()) == np.count_nonzero(np.real(expected) > 0)
    rights = np.column_stack([mode.right for mode in modes])
    lefts = np.array([mode.left.conj() for mode in modes])
    assert_allclose(lefts @ model.E @ rights, np.eye(8), atol=1e-8)
    assert_allclose(lefts @ model.A, np.diag(expected) @ lefts @ model.E, atol=1e-6)
    assert bool(model.physics.ducts) == (kind == "pressure inlet")

    resolvent = np.linalg.inv(1.5j * np.eye(len(dense.L)) - dense.L)
    assert model.resolvent(1.5, count=3).gains == approx(dense.gains(resolvent)[:3], rel=1e-8)
    assert model.transient_growth(2, count=2).gains == approx(dense.growths(2), rel=1e-4)


@pytest.mark.slow
def test_a_wave_far_above_the_actions_frequency_is_not_missed(register):
    # The frame moves with the plates at a speed of 30, so the rolls pass by at 30 times 2 pi.
    sliding = {side: lambda x, y: (30, 0) for side in ("bottom", "top")}
    lines = np.linspace(0, 1, 9)
    changes = {"meshes": {"box": rectangle(lines, lines)}, "inflow": sliding, "walls": []}
    flow = replace(
        TINY_FLOWS["convection"], **changes, scales=hydroenv.Scales(1, 30), reynolds=3000
    )
    model = linear_model(register(replace(flow, action_interval=1)))
    (mode,) = model.unstable_modes()[:1]
    assert mode.eigenvalue.imag == approx(60 * np.pi, rel=0.01)
    assert mode.eigenvalue.imag > 100 * model.usual_frequencies(2)[-1]
    assert model.transient_growth(1).gains[0] == approx(Dense(model).growths(30)[0], rel=1e-4)


def test_the_optimal_start_at_a_pressure_inlet_grows_as_much_in_the_environment(register):
    id = register(replace(TINY_FLOWS["pressure inlet"], outlets={"left": 0.5, "right": 0}))
    growth = linear_model(id).transient_growth(0.5)
    sim = gym.make(id, spin_up=False, quantities="energy", max_dt=0.01).unwrapped
    sim.reset(seed=0)
    points = sim.mesh.points
    start = NearestNDInterpolator(points, sim.field("velocity") + 1e-3 * growth.initial[0](points))
    _, first = sim.reset(options={"start": lambda x, y: start(x, y).T})
    *_, last = sim.step(np.zeros(0))
    assert last["energy"] / first["energy"] == approx(growth.gains[0], rel=5e-3)


def test_a_mode_without_motion_has_a_temperature_of_norm_one(register):
    dye = replace(HEATED_FROM_BELOW, prandtl=4, buoyancy=(0, 0))
    model = linear_model(register(replace(BOX, heat=dye, reynolds=5)))
    (mode,) = model.modes(1)
    assert mode.eigenvalue == approx(-(np.pi**2) / 20, rel=1e-3)
    assert norm(model, mode.direct.at_nodes("temperature")) == approx(1)
    assert not mode.direct.values.any()


@pytest.fixture(scope="module")
def twins(small_flow):
    """The models of one cylinder in scaled units and in metres."""
    models = []
    for number, units in enumerate([SCALED, METRES]):
        id = f"tests/LinearTwin{number}-v0"
        hydroenv.register(id, cylinder_with_jets(small_flow.meshes["small"], units))
        models.append(linear_model(id, observation=["forces", "velocity", "control"]))
    yield models
    for model in models:
        del gym.registry[model.env_id]


def test_the_matrices_and_the_response_are_those_of_linearize(twins):
    model = twins[1]
    env = gym.make(model.env_id, observation=["forces", "velocity", "control"], spin_up=False)
    for name, matrix in zip("EABCD", env.unwrapped.linearize(), strict=True):
        assert_equal(getattr(model, name).toarray(), matrix.toarray())
    assert_allclose(model.base_observation, env.reset()[0], rtol=1e-5, atol=1e-7)

    E, A, B, C, D = env.unwrapped.linearize(disturbances=True)
    omega = 2 / METRES.T
    expected = C @ spsolve((1j * omega * E - A).tocsc(), B.toarray()) + D.toarray()
    response = model.frequency_response([omega, -omega], disturbances=True)
    assert_allclose(response, [expected, expected.conj()], atol=1e-8 * abs(expected).max())
    assert model.input_names(disturbances=True)[2:] == ["action_2", "noise_0", "disturbance_0"]
    assert_allclose(model.frequency_response(omega), response[:1, :, :3], atol=1e-8)


def test_every_result_is_in_the_users_units(twins):
    L, _ = METRES
    T = METRES.T
    scaled, in_metres = twins
    point = np.array([[1.5, 0.4]])

    (twin,) = scaled.modes(1, near=0.8j)
    (mode,) = in_metres.modes(1, near=0.8j / T)
    assert mode.eigenvalue == approx(twin.eigenvalue / T)
    assert norm(in_metres, mode.direct.values) == approx(1)
    assert linear.biorthogonality_error(scaled, [twin]) < 1e-8
    assert abs(mode.adjoint(L * point)) == approx(abs(twin.adjoint(point)) / L)
    assert mode.sensitivity(L * point) == approx(twin.sensitivity(point) / L**2)
    assert mode.left.conj() @ (in_metres.E @ mode.right) == approx(1)

    expected = scaled.resolvent(0.8, forced=lambda x, y: x < 1).gains * T
    resolvent = in_metres.resolvent(0.8 / T, forced=lambda x, y: x < L)
    assert resolvent.gains == approx(expected)
    assert norm(in_metres, resolvent.responses[0].values) == approx(1)
    assert norm(in_metres, in_metres.resolvent(0.8 / T).forcings[0].values) == approx(1)

    growth = in_metres.transient_growth(2 * T)
    assert growth.gains == approx(scaled.transient_growth(2).gains)
    assert norm(in_metres, growth.initial[0].values) == approx(1)
    assert norm(in_metres, growth.final[0].values) ** 2 == approx(growth.gains[0])


def test_the_sensitivity_predicts_the_shift_under_a_feedback_force(twins):
    (mode,) = twins[0].modes(1, near=0.8j)
    checks = linear.feedback_checks(twins[0], mode, mode.sensitivity.peak)
    assert [check.row() for check in checks if not check.passes] == []


def test_a_forcing_within_a_region_gives_its_response(register):
    def left(x, y):
        return x < 0.4

    model = linear_model(register(TINY_FLOWS["cavity"]))
    result = model.resolvent(1, forced=left, observed=lambda x, y: y > 0.6)
    (forcing,) = result.forcings
    assert not forcing([(0.7, 0.5)]).any() and forcing([(0.3, 0.5)]).any()
    assert result.gains[0] < model.resolvent(1, forced=left).gains[0] < model.resolvent(1).gains[0]

    # The regions' edges follow the mesh, so whole cells integrate exactly.
    mesh = model.physics.mesh
    x, y = mesh.corners.mean(axis=1).T
    integrals = model.physics.operators.integrals
    force = forcing.variables["force"]
    response = result.responses[0].values
    assert sum(integrals(f.conj(), f)[x < 0.4].sum() for f in force.T) == approx(1)
    assert sum(integrals(u.conj(), u)[y > 0.6].sum() for u in response.T) == approx(1)
    # By the adjoint's definition, a mode's share of the response follows from the force alone.
    (mode,) = model.modes(1)
    adjoint = mode.adjoint.values.conj()
    drive = sum(integrals(a, f)[x < 0.4].sum() for a, f in zip(adjoint.T, force.T, strict=True))
    share = np.sum(adjoint * (model.physics.operators.mass @ response))
    assert result.gains[0] * share == approx(drive / (1j - mode.eigenvalue))


def test_a_spring_adds_its_mode_and_its_kinetic_energy(small_flow, register):
    spring = Spring(mass_ratio=100, reduced_velocity=2)
    model = linear_model(
        register(replace(small_flow, bodies=[Body(boundary="cylinder", spring=spring)]))
    )
    (mode,) = model.modes(1)
    assert mode.eigenvalue.imag == approx(np.pi, rel=0.02) and -0.1 < mode.eigenvalue.real < 0
    # After whole periods, only the heavy body has kept most of its energy.
    time = 8 * np.pi / mode.eigenvalue.imag
    growth = model.transient_growth(time)
    assert growth.gains[0] == approx(np.exp(2 * time * mode.eigenvalue.real), rel=0.03)


def test_a_long_wave_responds_as_the_plane_flow_does(register):
    id = register(TINY_FLOWS["cavity"])
    flat = linear_model(id, observation="velocity").frequency_response([1])
    # The wave's pressure also drives w, which takes up a share of the force in proportion to beta.
    wave = linear_model(id, wavenumber=1e-2, observation="velocity").frequency_response([1])
    assert_allclose(wave, flat, rtol=1e-3)


def test_placement_follows_the_unstable_modes_or_else_the_greatest_gain(register):
    rolls = linear_model(register(TINY_FLOWS["convection"])).placement()
    assert rolls.omega is None and rolls.sensor.values.max() == 1
    # The rolls can lie anywhere along x, so a thermometer is best anywhere at half the height.
    midline = np.column_stack([LINES, np.full(6, 0.5)])
    assert rolls.sensor(midline, "temperature") == approx(1, abs=0.02)

    model = linear_model(register(TINY_FLOWS["cavity"]))
    best = model.placement()
    resolvent = model.resolvent(best.omega)
    assert all(model.resolvent(omega).gains[0] < resolvent.gains[0] for omega in (0.3, 1, 2))
    assert_equal(best.actuator.peak, resolvent.forcings[0].peak)
    assert_equal(best.sensor.peak, resolvent.responses[0].peak)
    # A channel responds most to a steady force.
    assert linear_model(register(TINY_FLOWS["channel"])).placement().omega == 0


def test_the_mean_of_a_flow_that_settles_is_its_steady_flow(register):
    warm = Heat(prandtl=1, temperatures={"bottom": 0, "top": 1}, buoyancy=(0, 1))
    id = register(replace(TINY_FLOWS["cavity"], heat=warm, settling_time=10))
    mean = linear_model(id, about="mean", observation=["temperature", "pressure"])
    steady = linear_model(id, observation=["temperature", "pressure"])
    assert mean.modes(1)[0].eigenvalue == approx(steady.modes(1)[0].eigenvalue, abs=1e-5)
    assert mean.base_observation == approx(steady.base_observation, abs=1e-5)


def test_a_field_is_written_with_both_periodic_sides(register, tmp_path):
    (mode,) = linear_model(register(TINY_FLOWS["convection"]), wavenumber=1).modes(1, near=1j)
    mode.direct.write(tmp_path / "mode.vtu")
    file = meshio.read(tmp_path / "mode.vtu")
    points = file.points[:, :2]
    assert len(points) == 11 * 11
    assert_allclose(file.point_data["velocity"], mode.direct(points), atol=1e-12)
    assert_allclose(file.point_data["temperature"], mode.direct(points, "temperature"), atol=1e-12)
    mode.sensitivity.plot(tmp_path / "map.svg")
    assert "<svg" in (tmp_path / "map.svg").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "mesh"),
    [
        (linear.orr_growth, "32"),
        (linear.streaks, "16"),
        (linear.structural_sensitivity, "coarse"),
        (linear.mean_flow_frequency, "coarse"),
    ],
)
def test_the_published_values_are_met(case, mesh):
    assert [check.row() for check in case(mesh) if not check.passes] == []


@pytest.mark.slow
def test_the_environment_follows_the_frequency_response(register):
    id = register(replace(TINY_FLOWS["convection"], reynolds=10))
    keywords = {"observation": ["velocity", "temperature"], "action_interval": 0.005}
    checks = linear.response_checks("box", id, 2, 0.01, 12, **keywords)
    assert [check.row() for check in checks if not check.passes] == []


def test_an_iteration_that_does_not_converge_raises(register, monkeypatch):
    model = linear_model(register(TINY_FLOWS["channel"]))
    monkeypatch.setattr(spectrum, "_MAX_SHIFTS", 1)
    monkeypatch.setattr(krylov, "_MAX_BLOCKS", 2)
    for analysis in (model.modes, lambda: model.resolvent(1), lambda: model.transient_growth(1)):
        with pytest.raises(SolverError, match="did not converge"):
            analysis()
    with pytest.raises(SolverError, match="No eigenvalue converged"):
        model.modes(near=1e5j)


def test_a_neutral_mode_is_not_unstable_and_has_no_response(register):
    drifting = replace(BOX, walls=[], periodic=[("left", "right"), ("bottom", "top")])
    model = linear_model(register(drifting))
    assert model.unstable_modes() == []
    assert [mode.eigenvalue for mode in model.unstable_modes(neutral=True)] == [0, 0]
    for analysis in (model.resolvent, model.frequency_response):
        with pytest.raises(InputError, match="neutral mode at the angular frequency 0"):
            analysis(0)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda id: linear_model(id, about="average"), "base flow 'average'"),
        (lambda id: linear_model(id, about="mean", spin_up=False), "refuses spin_up=False"),
        (lambda id: linear_model(id, wavenumber=-1), "not -1"),
        (lambda id: linear_model(id, wavenumbr=1), "Did you mean 'wavenumber'"),
        (lambda id: linear_model(id, reynolds=[10, 20]), "one Reynolds number"),
        (lambda id: linear_model(id, start="rest"), "start has no effect"),
        (lambda id: linear_model(id, perturbation=0.1), "perturbation has no effect"),
        (lambda id: linear_model(id, agents={}), "agents has no effect"),
        (lambda id: linear_model(id).modes(0), "count must be"),
        (lambda id: linear_model(id).modes(10**6), "at most 100"),
        (lambda id: linear_model(id).modes(near="wake"), "near must be a complex number"),
        (lambda id: linear_model(id).frequency_response([1, np.nan]), "finite"),
        (lambda id: linear_model(id).frequency_response([1j]), "a real number"),
        (lambda id: linear_model(id).resolvent([1, 2]), "omega must be a number"),
        (lambda id: linear_model(id).resolvent(1, forced=lambda x, y: x > 2), "holds no fluid"),
        (lambda id: linear_model(id).resolvent(1, observed=(0, 1)), "must be a test of x and y"),
        (lambda id: linear_model(id).transient_growth(-1), "time must be a positive"),
        (lambda id: linear_model(id).transient_growth(1e9), "must be at most"),
        (lambda id: linear_model(id).transient_growth(2000), "grows or decays more than"),
        (lambda id: linear_model(id).placement(1).sensor([(2, 2)]), "not in the fluid"),
        (lambda id: linear_model(id).placement(1).sensor.write("map.vtk"), r"\.vtu file"),
        (lambda _: linear_model("RayleighBenard", about="mean").A, "several attractors"),
        (lambda _: linear_model("TurbulentChannel").C, "has no sensors"),
    ],
)
def test_a_mistake_is_named(mistake, cause, register):
    with pytest.raises(InputError, match=cause):
        mistake(register(TINY_FLOWS["cavity"]))
