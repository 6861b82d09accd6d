"""Reduced models against the full frequency response, and LQG on the nonlinear environment."""

from dataclasses import replace
from functools import cache

import control
import meshing
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from pytest import approx
from scipy.linalg import solve_continuous_lyapunov
from support import figure
from twins import METRES, SCALED, cylinder_with_jets, heated_channel

import hydroenv
from hydroenv import InputError, linear_model
from hydroenv.analysis.design.dense import Bilinear, Dense
from verification.control import norms_under

OMEGAS = np.array([0.013, 0.3, 0.61, 0.83, 0.95, 1.21, 1.7, 2.9, 7.1])


@cache
def cylinder():
    return linear_model("CylinderRotary")


@cache
def cylinders_controller():
    return cylinder().lqg()


def error_of(reduced, model, omegas=OMEGAS, disturbances=False):
    """The greatest error at frequencies that the reduction has not chosen, over the peak there."""
    full = model.frequency_response(omegas, disturbances)
    ours = np.moveaxis(reduced(1j * omegas, squeeze=False), -1, 0)
    errors = np.linalg.norm(ours - full, 2, axis=(1, 2))
    return errors.max() / np.linalg.norm(full, 2, axis=(1, 2)).max()


@pytest.mark.slow
def test_a_reduced_model_keeps_the_unstable_mode_and_meets_its_tolerance():
    model = cylinder()
    (mode,) = model.unstable_modes()
    orders = []
    for tolerance in (1e-2, 1e-5):
        reduced = model.reduce(tolerance)
        assert isinstance(reduced, control.StateSpace) and reduced.isctime(strict=True)
        assert reduced.output_labels == ["drag", "lift"]
        unstable = np.sort_complex([pole for pole in reduced.poles() if pole.real >= 0])
        assert_allclose(unstable, [np.conj(mode.eigenvalue), mode.eigenvalue], rtol=1e-12)
        assert reduced.error / 5 < error_of(reduced, model) <= tolerance
        assert reduced.error <= tolerance
        orders.append(reduced.nstates)
    assert orders[0] < orders[1] < 40


@pytest.mark.parametrize("keywords", [{"actuator_lag": 0}, {"wavenumber": 1.5}])
def test_a_stable_flow_is_reduced_without_a_lag_or_for_a_wave(small_flow, register, keywords):
    model = linear_model(register(small_flow), observation=["forces", "velocity"], **keywords)
    reduced = model.reduce()
    assert reduced.poles().real.max() < 0
    assert error_of(reduced, model, np.append(OMEGAS, 30)) < 1e-3


@pytest.mark.slow
def test_a_design_with_several_inputs_does_not_depend_on_the_units(register, tmp_path):
    responses = []
    path = meshing.save(tmp_path / "small.msh")
    for units in (SCALED, METRES):
        model = linear_model(register(cylinder_with_jets(path, units)), observation="forces")
        reduced = model.reduce(disturbances=True)
        assert reduced.input_labels == model.input_names(disturbances=True)
        assert error_of(reduced, model, np.append(OMEGAS, 30) / units.T, disturbances=True) < 1e-3
        controller = model.lqg()
        responses.append([controller(model.base_observation + 1e-3) for _ in range(10)])
    assert_allclose(*responses, rtol=0, atol=1e-3 * np.abs(responses).max())


def test_a_design_at_a_pressure_inlet_with_heat_does_not_depend_on_the_units(register):
    actions = []
    for units in (SCALED, METRES):
        # With an even pressure and no buoyancy, the inlet gets a duct, and E is not symmetric.
        flow = heated_channel(units)
        dye = replace(flow.heat, buoyancy=(0, 0))
        id = register(replace(flow, heat=dye, disturbances=[]))
        model = linear_model(id, observation=["tap", "outflow", "temperature"])
        assert model.physics.ducts
        assert error_of(model.reduce(), model, OMEGAS / units.T) < 1e-3
        controller = model.lqg()
        observation = model.base_observation + 0.01 * np.array([units.U**2, units.U, 1, 1])
        actions.append([controller(observation) for _ in range(5)])
    assert_allclose(*actions, rtol=0, atol=1e-3 * np.abs(actions).max())


def test_heaters_without_buoyancy_get_no_controller(register):
    flow = heated_channel(SCALED)
    dye = replace(flow.heat, buoyancy=(0, 0))
    model = linear_model(register(replace(flow, heat=dye, actuators=flow.actuators[2:])))
    with pytest.raises(InputError, match="do not move the fluid"):
        model.lqg()


def test_balanced_truncation_keeps_within_its_bound_and_mirroring_makes_a_model_stable():
    rng = np.random.default_rng(0)
    A = 0.2 * rng.normal(size=(12, 12))
    model = Bilinear(
        Dense(A, rng.normal(size=(12, 2)), rng.normal(size=(3, 12)), np.eye(3, 2)), 2.0
    )
    system = control.ss(*model.in_continuous_time())
    gains = np.moveaxis(system(1j * OMEGAS), -1, 0)
    assert_allclose(model.response(OMEGAS), gains, atol=1e-10)
    reached = solve_continuous_lyapunov(system.A, -system.B @ system.B.T)
    seen = solve_continuous_lyapunov(system.A.T, -system.C.T @ system.C)
    hankel_values = np.sqrt(np.sort(np.linalg.eigvals(reached @ seen).real))
    bound = 2 * hankel_values[:4].sum()
    errors = model.balanced().truncated(8).response(OMEGAS) - gains
    assert bound / 10 < np.linalg.norm(errors, 2, axis=(1, 2)).max() < bound

    hidden_pole = Dense(np.array([[1.5]]), np.full((1, 2), 1e-4), np.full((3, 1), 1e-4), 0)
    stable = replace(model, in_z=hidden_pole.in_parallel(model.in_z)).made_stable()
    assert np.linalg.eigvals(stable.in_continuous_time().A).real.max() < 0
    assert_allclose(stable.response(OMEGAS), gains, atol=1e-6)


@pytest.mark.slow
def test_lqg_brings_the_cylinders_unstable_mode_down_a_hundredfold():
    (mode,) = cylinder().unstable_modes()
    assert norms_under(cylinders_controller(), mode, periods=22)[-1] < 0.01


@pytest.mark.slow
def test_lqg_holds_both_phases_of_convection_near_onset():
    model = linear_model("RayleighBenard", rayleigh=2000, heaters=6)
    controller = model.lqg()
    first, second = model.unstable_modes()
    assert first.eigenvalue == approx(second.eigenvalue, rel=1e-3)
    for mode in (first, second):
        assert norms_under(controller, mode, periods=5)[-1] < 0.01


@pytest.mark.slow
def test_the_controller_is_saved_exported_and_evaluated_like_any_policy(cli):
    controller = cylinders_controller()
    assert "0.1511+0.865j" in cli("stability CylinderRotary --lqg lqg.npz")
    assert "model: lqg.onnx" in cli("export lqg.npz lqg.onnx")
    loaded = hydroenv.load_policy("lqg.npz")
    controller.reset()
    for observation in controller.mean + 1e-3 * np.random.default_rng(0).normal(size=(5, 2)):
        assert_equal(loaded(observation), controller(observation))

    near_steady = {"episodes": 2, "steps": 240, "start": "steady", "perturbation": 1e-3}
    result = hydroenv.evaluate("CylinderRotary", controller, **near_steady)
    assert result.per_episode["drag"] == approx(controller.mean[0], rel=1e-3)


def test_the_command_writes_the_reduced_model_and_overwrites_nothing(small_flow, register, cli):
    reduced = linear_model(register(small_flow)).reduce(0.01)
    assert (
        figure("order", cli("stability Own --reduce model.npz --tolerance 0.01")) == reduced.nstates
    )
    with np.load("model.npz") as stored:
        assert_equal(stored["A"], reduced.A)
        assert stored["outputs"].tolist() == reduced.output_labels
    assert "new .npz file" in cli("stability Own --lqg model.npz", status=2)
    assert "needs --lqg" in cli("stability Own --damping 0.2", status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "keywords", "cause"),
    [
        ("CylinderJets", {"same_sign": True}, r"cannot reach .* 0\.15.*placement\(\)\.actuator"),
        (
            "CylinderRotary",
            {"observation": "pressure", "probes": [(2, 0)]},
            r"cannot see .* 0\.1511\+0\.865j.*placement\(\)\.sensor",
        ),
        # Two heaters to a wavelength reach one phase of the rolls only.
        ("RayleighBenard", {"rayleigh": 2000, "heaters": 4}, "cannot reach all 2 unstable modes"),
    ],
)
def test_a_mode_that_symmetry_hides_is_named(id, keywords, cause):
    with pytest.raises(InputError, match=cause):
        linear_model(id, **keywords).lqg()


@pytest.mark.slow
def test_a_design_without_a_safe_margin_is_refused():
    cause = r"would not hold the flow.* sensors see .* 0\.1511\+0\.865j.*placement\(\)\.sensor"
    with pytest.raises(hydroenv.SolverError, match=cause):
        cylinder().lqg(action_weight=1e-10, sensor_noise=1e3, damping=1)


@pytest.mark.slow
def test_a_mode_that_only_a_slight_asymmetry_exposes_is_named(register):
    flow = hydroenv.get_flow("CylinderRotary")
    push = hydroenv.Actuator(
        boundary=None,
        profile=lambda x, y: (np.exp(-4 * ((x - 1) ** 2 + (y - 1e-4) ** 2)), 0),
        limit=1,
    )
    model = linear_model(register(replace(flow, actuators=[push])))
    with pytest.raises(InputError, match=r"cannot reach .* 0\.1511.*placement\(\)\.actuator"):
        model.lqg()


def test_bad_settings_are_refused(small_flow, register):
    model = linear_model(register(small_flow))
    for tolerance in (0, 1, 1e-12, "tight"):
        with pytest.raises(InputError, match="tolerance must be"):
            model.reduce(tolerance)
    for name, value in [("action_weight", 0), ("sensor_noise", np.nan), ("damping", 2)]:
        with pytest.raises(InputError, match=f"{name} must be"):
            model.lqg(**{name: value})
    with pytest.raises(InputError, match="leave out the wavenumber"):
        linear_model("Own", wavenumber=1).lqg()
    with pytest.raises(InputError, match="No sensor responds"):
        linear_model("Own", observation="time").lqg()
    with pytest.raises(InputError, match="span"):
        linear_model("TurbulentChannel").lqg()
    bare = linear_model(register(replace(small_flow, actuators=[])))
    for design in (bare.reduce, bare.lqg):
        with pytest.raises(InputError, match="actuator"):
            design()
