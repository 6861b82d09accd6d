"""Heat against the literature."""

from functools import cache

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.analysis.model import linear_model
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check, Note
from verification.spectral import nusselt_numbers
from verification.steady import Steady

ID = "hydroenv/RayleighBenard-v0"
CRITICAL_WIDTH = 2.0158


def onset(mesh: str) -> list[Check]:
    """Onset of convection between plates without slip, at wavenumber 3.117"""
    numbers, rates = [1700, 1715], []
    for rayleigh in numbers:
        model = linear_model(ID, rayleigh=rayleigh, width=CRITICAL_WIDTH, mesh=mesh)
        rates.append(model.modes(1)[0].eigenvalue.real)
    return [Check("Rayleigh number", np.polyfit(rates, numbers, 1)[1], 1707.762, 0.002)]


def steady_rolls(mesh: str) -> list[Check | Note]:
    """Steady rolls, Pr 0.71, width 2.0158: the Nusselt number (Clever and Busse 1974)"""
    keywords = {"prandtl": 0.71, "width": CRITICAL_WIDTH, "rolls": 1, "mesh": mesh}
    checks, published = [], {5e3: 2.116, 1e4: 2.661, 3e4: 3.662, 5e4: 4.245}
    for rayleigh, nusselt in published.items():
        ours = gym.make(ID, rayleigh=rayleigh, **keywords).unwrapped.baseline["nusselt"]
        name = f"Ra {rayleigh:g}"
        # Above 1e4, the published values are further than that from the converged ones.
        checks += [
            Check(name, ours, nusselt, 0.005) if rayleigh <= 1e4 else Note(name, ours, nusselt),
            Check(f"{name}, beside a spectral solution", ours, _spectral()[rayleigh], 0.005),
        ]
    return checks


@cache
def _spectral() -> dict[float, float]:
    rayleighs = [5e3, 1e4, 1.8e4, 3e4, 5e4]
    return dict(zip(rayleighs, nusselt_numbers(rayleighs, 0.71, CRITICAL_WIDTH), strict=True))


def heat_balance(mesh: str) -> list[Check]:
    """`RayleighBenard`, Ra 8e4: each plate's Nusselt number, beside the volume's"""
    checks = []
    for rolls, name in {1: "one pair", 2: "two pairs"}.items():
        means = gym.make(ID, rolls=rolls, mesh=mesh).unwrapped.baseline
        for plate, flux in zip(["bottom", "top"], np.abs(means["wall_nusselt"]), strict=True):
            checks.append(Check(f"{name} of rolls, {plate}", flux, means["nusselt"], 0.01))
    return checks


def side_heated_cavity(cells: str) -> list[Check]:
    """Side-heated square, Pr 0.71, on n cells a side: the hot wall (de Vahl Davis 1983)"""
    even = np.linspace(0, 1, int(cells) + 1)
    lines = even - 0.12 * np.sin(2 * np.pi * even)
    heater = hydroenv.Actuator(
        boundary="left", profile=lambda x, y: 1, limit=0.1, acts_on="temperature"
    )
    flow = hydroenv.Flow(
        meshes={"square": rectangle(lines, lines)},
        reynolds=1,
        walls=["left", "right", "bottom", "top"],
        heat=hydroenv.Heat(prandtl=0.71, temperatures={"left": 0.5, "right": -0.5}),
        actuators=[heater],
        observation="control",
        action_interval=1,
    )
    return [
        Check(
            f"Nusselt number, Ra {rayleigh:g}",
            Steady(flow, "square", np.sqrt(rayleigh / 0.71)).measure("wall_nusselt")[0],
            nusselt,
            0.01,
        )
        for rayleigh, nusselt in {1e3: 1.118, 1e4: 2.243, 1e5: 4.519, 1e6: 8.8}.items()
    ]
