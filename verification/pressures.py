"""Flows that a given pressure drives between two open ends."""

from itertools import pairwise
from typing import Any

import meshio
import numpy as np

import hydroenv
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check
from verification.openings import LENGTH, channel, environment, run

HEIGHT = 4.1  # Of the channel with a square.


def pressure_channel(
    rows: int, reynolds: float, left: float = 0.0, keywords: Any = None, **declared: Any
) -> Any:
    """Return a channel of height 1 without an actuator, with a given pressure at its left end."""
    ends = {"walls": ["bottom", "top"], "outlets": {"left": left, "right": 0}}
    defaults = {"actuators": [], "observation": None, **ends}
    return environment(channel(rows), keywords, reynolds=reynolds, **defaults | declared)


def poiseuille_under_pressure(rows: str) -> list[Check]:
    """Poiseuille flow under a given pressure difference, on n rows of cells (exact)"""
    checks = []
    for reynolds, start in [(10, "steady"), (100, "rest"), (1000, "steady")]:
        difference = 8 * LENGTH / reynolds
        env = pressure_channel(int(rows), reynolds, difference, bodies=["bottom"])
        drag = run(env, 100, start=start)["drag"]
        peak = env.field("velocity", [(LENGTH / 2, 0.5)])[0, 0]
        pressure = env.field("pressure", [(LENGTH / 4, 0.5)])[0]
        case = f"Re {reynolds}, from {start}"
        checks += [
            Check(f"peak speed, {case}", peak, 1, 0.002),
            Check(f"pressure a quarter of the way, {case}", pressure, 0.75 * difference, 0.002),
            Check(f"drag of one wall, {case}", drag, difference, 0.002),
        ]
    return checks


def womersley_under_pressure(rows: str) -> list[Check]:
    """The same under a pressure that oscillates, Re 100: relative errors (Womersley; exact)"""
    checks = []
    for omega in (0.3, 1.0):
        errors = womersley_errors(int(rows), omega)
        for name, error in errors.items():
            checks.append(Check(f"{name}, angular frequency {omega:g}", error, 0, 0.005, True))
    return checks


def womersley_errors(rows: int, omega: float, keywords: Any = None) -> dict[str, float]:
    """Return the greatest errors of u and p in two periods, at both ends and in the middle.

    The pressure gradient is omega sin(omega t), so the core's speed has an amplitude of about 1.
    """
    wavenumber = np.sqrt(100j * omega)

    def exact_speed(y: np.ndarray, time: float) -> np.ndarray:
        profile = 1 - np.cosh(wavenumber * (y - 0.5)) / np.cosh(wavenumber / 2)
        return (-profile * np.exp(1j * omega * time)).real

    amplitude = omega * LENGTH
    pulse = hydroenv.Disturbance(
        boundary="left",
        acts_on="pressure",
        profile=lambda x, y: amplitude,
        signal=lambda t, rng: np.sin(omega * t),
    )
    env = pressure_channel(rows, 100, keywords=keywords, disturbances=[pulse])
    env.reset(seed=0, options={"start": lambda x, y: (exact_speed(y, 0), 0 * x)})
    points = np.array([(x, y) for x in (0, LENGTH / 2, LENGTH) for y in np.linspace(0, 1, 21)])
    x, y = points.T
    speed_errors = []
    pressure_errors = []
    for _ in range(round(4 * np.pi / omega / env.action_interval)):
        time = env.step([])[4]["time"]
        speed_errors.append(env.field("velocity", points)[:, 0] - exact_speed(y, time))
        exact_pressure = np.sin(omega * time) * (1 - x / LENGTH)
        pressure_errors.append(env.field("pressure", points) / amplitude - exact_pressure)
    return {"speed": np.abs(speed_errors).max(), "pressure": np.abs(pressure_errors).max()}


def square_behind_pressure_inlet(cells: str) -> list[Check]:
    """A square's steady drag behind a pressure inlet, on n cells a side (a parabolic inflow's)"""
    checks = []
    for distance, reynolds in [(2, 100), (2, 200), (6, 100)]:
        drags = past_a_square(distance, reynolds, int(cells))
        checks.append(Check(f"{distance} sides from the inlet, Re {reynolds}", *drags, 0.001))
    return checks


def past_a_square(distance: float, reynolds: float, cells: int) -> tuple[float, float]:
    """Return the steady drag under a pressure, and under a parabolic inflow of the same rate."""
    env = square_in_channel(distance, reynolds, cells, outlets={"left": 0.65, "right": 0})
    under_pressure = env.reset(seed=0)[1]["drag"]
    return under_pressure, drag_under_inflow(env, distance, reynolds, cells)


def drag_under_inflow(like: Any, distance: float, reynolds: float, cells: int) -> float:
    """Return the square's steady drag under a parabolic inflow, at the flow rate of `like`."""
    y = np.linspace(0, HEIGHT, 1001)
    flow_rate = np.trapezoid(like.field("velocity", np.column_stack([0 * y, y]))[:, 0], y)
    inflow = {"left": lambda x, y: (6 * flow_rate * y * (HEIGHT - y) / HEIGHT**3, 0)}
    env = square_in_channel(distance, reynolds, cells, inflow=inflow, outlets=["right"])
    return env.reset(seed=0)[1]["drag"]


def square_in_channel(
    distance: float, reynolds: float, cells: int, keywords: Any = None, **declared: Any
) -> Any:
    """Return a channel with a square of side 1, whose centre is `distance` from the left end."""

    def grid(*stations: float) -> np.ndarray:
        pieces = [np.linspace(a, b, round(cells * (b - a)) + 1) for a, b in pairwise(stations)]
        return np.unique(np.concatenate(pieces))

    def from_centre(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.maximum(abs(x - distance), abs(y - 2))

    end = distance + 8
    columns = grid(0, distance - 0.5, distance + 0.5, end)
    whole = rectangle(columns, grid(0, 1.5, 2.5, HEIGHT)).source
    triangles = whole.cells[0].data
    is_fluid = from_centre(*whole.points[triangles].mean(axis=1).T) > 0.5
    boundaries = {
        "left": lambda x, y: x < 1e-6,
        "right": lambda x, y: x > end - 1e-6,
        "walls": lambda x, y: abs(y - HEIGHT / 2) > HEIGHT / 2 - 1e-6,
        "square": lambda x, y: from_centre(x, y) < 0.5 + 1e-6,
    }
    mesh = hydroenv.Mesh(meshio.Mesh(whole.points, [("triangle", triangles[is_fluid])]), boundaries)
    defaults = {"walls": ["walls", "square"], "bodies": ["square"], "actuators": []}
    return environment(mesh, keywords, reynolds=reynolds, observation=None, **defaults | declared)
