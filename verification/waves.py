"""Waves along z against the literature: in a channel, and in a cylinder's wake."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hydroenv.analysis.floquet import leading_multipliers
from hydroenv.analysis.orbit import no_readout, periodic_orbit
from hydroenv.fem.physics import Physics
from hydroenv.fem.waves import one_wavelength
from hydroenv.flows.cylinder import cylinder_rotary
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.stepper import Stepper
from meshes.gmsh_files import build
from verification.check import Check, Note
from verification.plane_channel import plane_channel
from verification.steady import Steady

UNBOUNDED = Path(__file__).with_name("unbounded.geo")
FINENESS = {"coarse": 0.7, "medium": 1, "fine": 1.4}
# The complex speed of the wave of wavenumber 1 on U = 1 - y^2, at Re 7500.
REYNOLDS, SPEED = 7500, 0.24989154 + 0.00223497j
ALONG, ACROSS = 0.8, 0.6  # An oblique wave of the same length.


def _channel(cells: int, alpha: float) -> Steady:
    """One wavelength of it, at the Re for which Squire's transformation gives the published one."""
    return plane_channel(REYNOLDS / alpha, 2 * np.pi / alpha, cells, cells, stretching=2)


def _beside_published(name: str, eigenvalue: complex, alpha: float) -> list[Check]:
    return [
        Check(f"{name}growth rate", eigenvalue.real, alpha * SPEED.imag, 0.01),
        Check(f"{name}angular frequency", eigenvalue.imag, alpha * SPEED.real, 0.001),
    ]


def _mode(channel: Steady, alpha: float, beta: float) -> tuple[complex, np.ndarray]:
    (mode,) = channel.linear_model(beta).modes(1, near=0.01 + 0.25j * alpha)
    return mode.eigenvalue, mode.direct.values


def _stepped(channel: Steady, beta: float, mode: np.ndarray, interval: float = 12) -> complex:
    """The eigenvalue that a mode shows in a span, in its second interval. In one, it must turn by
    less than half a circle."""
    physics, wave = (
        one_wavelength(channel.physics.uncontrolled_physics(), beta),
        mode.real / abs(mode).max(),
    )
    _, cosine, sine, _ = 1e-5 * physics.span.modes
    start = physics.layout.extruded(channel.fields).with_added(
        velocity=wave[:, :2, None] * cosine, spanwise=wave[:, 2:] * sine
    )
    stepper = Stepper(physics, no_readout(physics), channel.velocity, Guard(interval, 0.05))
    state, amplitudes = stepper.restart(start), []
    for _ in range(2):
        state = stepper.step(state, state.control).state
        amplitudes.append(np.vdot(mode[:, 1], state.fields[0]["velocity"][:, 1] @ cosine))
    return np.log(amplitudes[1] / amplitudes[0]) / interval


def orr_sommerfeld(cells: str) -> list[Check]:
    """Orr-Sommerfeld wave, Re 7500, wavenumber 1, on n cells a side"""
    return _beside_published("", _mode(_channel(int(cells), 1), 1, 0)[0], 1)


def oblique_wave(cells: str) -> list[Check]:
    """Oblique wave, Re 9375, wavenumbers 0.8 and 0.6: Squire's transformation of that one"""
    channel = _channel(int(cells), ALONG)
    eigenvalue, mode = _mode(channel, ALONG, ACROSS)
    return [
        *_beside_published("eigenvalue: ", eigenvalue, ALONG),
        *_beside_published("time steps: ", _stepped(channel, ACROSS, mode), ALONG),
    ]


def wake(fineness: float) -> Physics:
    with TemporaryDirectory() as folder:
        build(UNBOUNDED, {"fineness": fineness}, path := Path(folder) / "unbounded.msh")
        return Physics.of(replace(cylinder_rotary(), meshes={"unbounded": path}), path)


def _threshold(
    mesh: str, wavelength: float, published: float, tolerance: float
) -> list[Check | Note]:
    """Where the multiplier is 1, from those at both ends of the range that is allowed."""
    physics, numbers = wake(FINENESS[mesh]), published * (1 + tolerance * np.array([-1, 1]))
    orbits = (periodic_orbit(physics.at(reynolds), physics.max_dt) for reynolds in numbers)
    low, high = (leading_multipliers(o, 2 * np.pi / wavelength, 1).values[0] for o in orbits)
    threshold = np.polyfit(np.log(np.abs([low, high])), numbers, 1)[1]
    return [
        Note(f"multiplier at Re {numbers[0]:.1f}", low.real),
        Note(f"multiplier at Re {numbers[1]:.1f}", high.real),
        Check("Reynolds number", threshold, published, tolerance),
    ]


def mode_a(mesh: str) -> list[Check | Note]:
    """Onset of mode A, wavelength 3.96, at a blockage of 2 % (Barkley and Henderson 1996)"""
    return _threshold(mesh, 3.96, 188.5, 0.015)


def mode_b(mesh: str) -> list[Check | Note]:
    """The same for mode B, wavelength 0.822"""
    return _threshold(mesh, 0.822, 259, 0.02)
