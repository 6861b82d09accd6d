"""Flows that a given pressure drives between two open ends."""

from typing import Any

import numpy as np

import hydroenv
from verification.check import Check
from verification.openings import LENGTH, channel, environment, run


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
