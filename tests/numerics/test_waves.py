"""Stability to waves along z, and the quick forms of a span's verification."""

from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx
from support import flow_of

import hydroenv
from hydroenv.analysis.floquet import leading_multipliers
from hydroenv.analysis.orbit import Orbit, periodic_orbit
from hydroenv.fem.physics import Physics
from hydroenv.flows.convection import rayleigh_benard
from hydroenv.geometry.rectangle import rectangle
from meshes.build import SOURCES
from meshes.gmsh_files import build
from verification import spans, waves
from verification.check import Check
from verification.steady import Steady

LINES = np.linspace(0, 1, 7)
SQUARE = {"meshes": {"square": rectangle(LINES, LINES)}, "span": None, "balanced": False}
SQUARE |= {"agents": None, "probes": None, "cost": None, "observation": "control"}
SQUARE["actuators"] = [hydroenv.Actuator(boundary=None, profile=lambda x, y: (y, 0), limit=1)]
CHANNEL = replace(flow_of("TurbulentChannel"), reynolds=10, **SQUARE)


def as_orbit(steady):
    """An orbit with a period of 2: a steady flow has every one."""
    return Orbit(steady.physics.uncontrolled_physics(), steady.velocity, steady.fields, 0.02, 2.0)


def rows_of(printed):
    return [line.split() for line in printed.splitlines()[2:] if not line.startswith("plot")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "mesh"),
    [
        (spans.span_in_time, "16"),
        (spans.jet_along_z, "4"),
        (waves.orr_sommerfeld, "32"),
        (waves.oblique_wave, "40"),
    ],
)
def test_the_exact_and_the_published_values_are_met(case, mesh):
    checks = [each for each in case(mesh) if isinstance(each, Check)]
    assert checks
    assert [check.row() for check in checks if not check.passes] == []


@pytest.mark.parametrize(("speed", "reynolds", "steps"), [(3, 1e4, 26), (0, 2, 40)])
def test_short_waves_die_away_near_the_guards_limits(speed, reynolds, steps, register):
    def noisy(x, y, z):
        return 0, 0, speed + 1e-6 * np.random.default_rng(0).normal(size=x.shape)

    flow = replace(spans.box(4, 16, reynolds), max_dt=spans.DURATION / steps)
    env = gym.make(register(flow), spin_up=False, start=noisy)
    env.reset(seed=0)
    assert [env.step([0])[4]["substeps"] for _ in range(4)] == [steps] * 4
    assert env.unwrapped.field("velocity").std(axis=0).max() < 1e-6


@pytest.mark.parametrize("name", ["heat", "flow rate", "closed", "spring"])
def test_the_spans_steps_agree_with_the_eigenvalue(name, small_flow):
    box = {"periodic": [], "flow_rate": None, "homogeneous": False, "slip": []}
    box |= {"walls": ["left", "right", "bottom"], "inflow": {"top": lambda x, y: (x - x**2, 0)}}
    spring = hydroenv.Spring(mass_ratio=1, reduced_velocity=5)
    flow = {
        "heat": replace(rayleigh_benard(rayleigh=4000, width=1), **SQUARE),
        "flow rate": CHANNEL,
        "closed": replace(CHANNEL, reynolds=50, **box),
        "spring": replace(small_flow, bodies=[hydroenv.Body(boundary="cylinder", spring=spring)]),
    }[name]
    steady = Steady(flow, next(iter(flow.meshes)))
    (leading,) = steady.linear_model(wavenumber=2.0).modes(1)
    value = leading.eigenvalue
    mode = leading.direct.values
    (multiplier,), (wave,) = leading_multipliers(as_orbit(steady), 2.0, 1)
    assert multiplier == approx(np.exp(2 * value), rel=0.003)
    assert abs(np.vdot(mode, wave)) > 0.999 * np.linalg.norm(mode) * np.linalg.norm(wave)


def test_convection_sets_in_along_z_in_the_section_of_a_span(cli):
    flags = "--rayleigh 1750 --wavenumber 0 4.5 3.117 --count 1 --shift 0.05 --plot onset.png"
    flat, short, critical = rows_of(cli(f"stability RayleighBenard3D {flags}"))
    assert [flat[0], short[0], critical[0]] == ["0", "4.5", "3.117"]
    # No wave along x has the critical length in this box.
    assert float(flat[1]) < 0 and float(short[1]) < 0 and critical[3] == "unstable"
    # Near the onset, in times of diffusion, a wave grows at 19.65 Pr / (Pr + 0.5117) of the excess.
    expected = 19.65 * 0.7 / 1.2117 * (1750 / 1707.762 - 1) / np.sqrt(1750 * 0.7)
    assert float(critical[1]) == approx(expected, rel=0.05)
    assert Path("onset.png").read_bytes().startswith(b"\x89PNG")
    assert rows_of(cli("stability RayleighBenard3D --rayleigh 1750 --shift 0.05"))[0] == flat[1:]


@pytest.mark.slow
def test_a_wake_is_unstable_to_mode_a(cli, register, tmp_path):
    build(SOURCES / "cylinder.geo", {"wall": 0.1, "outlet": 0.5, "far": 2}, tmp_path / "wake.msh")
    id = register(replace(flow_of("CylinderRotary"), settling_time=12))
    flags = "--mesh wake.msh --reynolds 230 --floquet --wavenumber 1.6 --plot wave.png"
    printed = cli(f"stability {id} {flags}")
    period, ((_, growth, modulus, multiplier, verdict),) = printed.split()[10], rows_of(printed)
    assert float(period) == approx(4.7, rel=0.03)
    assert float(growth) == approx(np.log(float(modulus)) / float(period), abs=2e-4)
    assert 1.1 < float(modulus) < 1.5 and (multiplier, verdict) == (
        f"+{modulus}+0.000i",
        "unstable",
    )
    assert Path("wave.png").read_bytes().startswith(b"\x89PNG")


def test_crowded_multipliers_are_not_guessed():
    # A uniform stream only carries its waves along: without viscosity, every modulus is 1.
    flow = replace(spans.box(8, 4, 1e6), span=None, flow_rate=2 * np.pi)
    orbit = as_orbit(Steady(flow, "box"))
    with pytest.raises(hydroenv.SolverError, match="no multiplier converged"):
        leading_multipliers(orbit, 2.0, 3)


def test_a_wave_that_is_too_damped_to_measure_is_refused():
    orbit = as_orbit(Steady(CHANNEL, "square"))
    with pytest.raises(hydroenv.SolverError, match="no multiplier above"):
        leading_multipliers(orbit, 10, 1)
    with pytest.raises(hydroenv.InputError, match="Viscosity wipes out"):
        leading_multipliers(orbit, 1000, 1)


def test_a_flow_that_settles_has_no_orbit(small_flow):
    with pytest.raises(hydroenv.InputError, match="not periodic: it settles"):
        periodic_orbit(Physics.of(small_flow, small_flow.meshes["small"]), 0.025)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("CylinderRotary --wavenumber 1 -2", "not -2"),
        ("CylinderRotary --wavenumber nan", "not nan"),
        ("CylinderRotary --floquet", "needs --wavenumber"),
        ("CylinderRotary --floquet --wavenumber 1 0", "above 0"),
        ("CylinderRotary --floquet --wavenumber 1 --shift 1", "no --shift"),
        ("CylinderRotary --max-dt 0.01", "needs --floquet"),
        ("BackwardStep --floquet --wavenumber 1", "not periodic: noise"),
        ("RayleighBenard --floquet --wavenumber 1", "several attractors"),
    ],
)
def test_a_mistake_is_named(line, cause, cli):
    assert cause in cli(f"stability {line}", status=2)
