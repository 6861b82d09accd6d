"""`hydroenv stability` prints what `linear_model` gives, and writes its pictures and fields."""

from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import pytest
from pytest import approx
from support import names_in

from hydroenv import Actuator, Flow, Noise, linear_model
from hydroenv.geometry.rectangle import rectangle

LINES = np.linspace(0, 1, 6)
CAVITY = Flow(
    meshes={"box": rectangle(LINES, LINES)},
    reynolds=60,
    inflow={"top": lambda x, y: (4 * x * (1 - x), 0)},
    walls=["left", "right", "bottom"],
    actuators=[Actuator(boundary=None, profile=lambda x, y: (y, 0), limit=1)],
    noise=Noise(profile=lambda x, y: (0, x * y), deviation=0.1, correlation_time=1),
    probes=[(0.3, 0.4)],
    observation="pressure",
    action_interval=0.5,
)
FILES = "--plot picture.png --paraview fields"


@pytest.fixture
def id(register):
    return register(CAVITY)


def numbers_in(printed, first_column=0):
    rows = [line.split() for line in printed.splitlines()[2:] if ":" not in line]
    return np.array([row[first_column:] for row in rows], dtype=float)


def written():
    assert Path("picture.png").read_bytes().startswith(b"\x89PNG")
    return [name.removesuffix(".vtu") for name in names_in(Path("fields"))]


def test_the_sensitivity_comes_with_its_peak(id, cli):
    (mode,) = linear_model(id).modes(1)
    ((growth_rate, _, *peak),) = numbers_in(cli(f"stability {id} --sensitivity {FILES}"))
    assert growth_rate == approx(mode.eigenvalue.real, abs=1e-4)
    assert peak == approx([mode.sensitivity.values.max(), *mode.sensitivity.peak], rel=1e-3)
    assert written() == ["adjoint-1", "mode-1", "sensitivity-1"]


def test_each_wavenumbers_modes_are_written(id, cli):
    cli(f"stability {id} --wavenumber 0 2.5 --count 1 {FILES}")
    assert {"wavenumber-0-mode-1", "wavenumber-2.5-adjoint-1"} < set(written())


def test_the_frequency_response_takes_sensors_and_disturbances(id, cli):
    flags = "--frequency-response 1 2 --disturbances --observation velocity --plot bode.png"
    printed = cli(f"stability {id} {flags}")
    response = linear_model(id, observation="velocity").frequency_response([1, 2], True)
    _, gains, phases = numbers_in(printed, first_column=2).T
    expected = response.transpose(1, 2, 0).ravel()
    assert gains * np.exp(1j * np.radians(phases)) == approx(expected, rel=2e-3)
    assert printed.splitlines()[4].split()[:2] == ["u_0", "noise_0"] and Path("bode.png").exists()


def test_the_resolvent_takes_boxes(id, cli):
    flags = "--resolvent 2 0.5 --count 2 --forced 0 0.4 -1 1 --observed 0 1 0.6 1"
    table = numbers_in(cli(f"stability {id} {flags} {FILES}"))
    best = linear_model(id).resolvent(0.5, 2, lambda x, y: x <= 0.4, lambda x, y: y >= 0.6)
    assert table[1] == approx([0.5, *best.gains], rel=1e-4) and table[0, 1] < table[1, 1]
    assert written() == ["forcing-1", "forcing-2", "response-1", "response-2"]
    file = meshio.read("fields/forcing-1.vtu")
    force = file.point_data["force_real"] + 1j * file.point_data["force_imag"]
    assert abs(force[:, :2]) == approx(abs(best.forcings[0](file.points[:, :2])), abs=1e-5)


def test_the_transient_growth_takes_a_wavenumber(id, cli):
    table = numbers_in(cli(f"stability {id} --transient-growth 0.5 1 --wavenumber 3 {FILES}"))
    assert table[1] == approx([1, *linear_model(id, wavenumber=3).transient_growth(1).gains], 1e-4)
    assert written() == ["end-1", "start-1"]


def test_placement_names_the_best_points(id, cli):
    x, y = linear_model(id).placement(2).sensor.peak
    assert f"best sensor: x = {x:.4g}, y = {y:.4g}" in cli(f"stability {id} --placement 2 {FILES}")
    assert written() == ["actuator", "sensor"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--resolvent --placement", "not allowed with"),
        ("--forced 0 1 0 1", "--forced needs --resolvent"),
        ("--observation velocity", "--observation needs --frequency-response"),
        ("--placement --count 2", "--placement takes no --count"),
        ("--frequency-response --paraview fields", "takes no --paraview"),
        ("--floquet --wavenumber 1 --about mean", "--floquet takes no --about"),
        ("--resolvent --wavenumber 1 2", "takes one --wavenumber"),
        ("--resolvent 1 nan", "--resolvent must be a number"),
        ("--resolvent --forced 1 0 0 1", "X0 below X1"),
        ("--transient-growth 1 0", "must be a positive number"),
        ("--placement 1 2", "at most one frequency"),
        ("--paraview .", "a new folder"),
    ],
)
def test_a_mistake_is_named(flags, cause, id, cli):
    assert cause in cli(f"stability {id} {flags}", status=2)


def test_a_frequency_response_needs_an_input(register, cli):
    id = register(replace(CAVITY, actuators=[]))
    assert "needs an actuator" in cli(f"stability {id} --frequency-response", status=2)
