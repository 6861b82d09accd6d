"""Rayleigh-Benard convection with heaters in its floor (Vignon et al. 2023), in free-fall units."""

from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil, floor, prod

import numpy as np

from hydroenv.control.classical import (
    Classical,
    merging,
    pd_for_each_actuator,
)
from hydroenv.flows.levels import LEVELS, at_level
from hydroenv.flows.profiles import Vector, floor_patch
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.cells import MAX_CELLS
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.heat import Heat
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.span import Span

WAVELENGTHS = 1.4, 3.3  # Between these, a pair of rolls persists.
DIAGONAL_UP_TO = 6e3  # Such rolls last in the square box at this Rayleigh number, and not at 8e3.
FINENESS = {"coarse": 1, "medium": 2, "fine": 3}


def rayleigh_benard(
    *,
    level: str = "easy",
    rayleigh: float | None = None,
    prandtl: float = 0.7,
    width: float = np.pi,
    heaters: int = 12,
    rolls: int | None = None,
) -> Flow:
    """Lower the heat that convection carries, by warming and cooling parts of the floor.

    Args:
        rayleigh: By default the level's: 8e4, 4e5 or 8e5.
        width: The period, in heights.
        rolls: The pairs of rolls in the start, each from 1.4 to 3.3 wide. By default each
            episode draws them.
    """
    of_level = at_level(level, 8e4, 4e5, 8e5)
    rayleigh = of_level if rayleigh is None else rayleigh
    rayleigh, prandtl = number("rayleigh", rayleigh, most=1e8), number("prandtl", prandtl)
    width, heaters = number("width", width, most=50), count("heaters", heaters, least=2)
    if heaters > 256:
        raise InputError("heaters must be at most 256.")
    fewest = ceil(width / WAVELENGTHS[1])
    persistent = range(fewest, max(floor(width / WAVELENGTHS[0]), fewest) + 1)
    if rolls is not None and count("rolls", rolls) not in persistent:
        raise InputError(
            f"At a width of {width:.3g}, {rolls} pairs of rolls do not last: rolls must be from "
            f"{persistent[0]} to {persistent[-1]}."
        )
    pairs = persistent if rolls is None else [rolls]
    thinning = max(rayleigh * max(prandtl, 1) / 8e4, 1) ** 0.25  # Of the boundary layers.
    _check_size(width, heaters, thinning)
    columns = (np.arange(4 * heaters) + 0.5) * width / (4 * heaters)
    return Flow(
        meshes={name: _mesh(width, heaters, size * thinning) for name, size in FINENESS.items()},
        reynolds=np.sqrt(rayleigh / prandtl),
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        homogeneous=True,
        heat=Heat(prandtl=prandtl, temperatures={"bottom": 1.0, "top": 0.0}, buoyancy=(0.0, 1.0)),
        actuators=[
            Actuator(
                boundary="bottom",
                profile=floor_patch(number, heaters, width),
                limit=0.75,
                lag=0.1,
                acts_on="temperature",
            )
            for number in range(heaters)
        ],
        balanced=True,
        agents=Agents(window=min(11, heaters - 1 + heaters % 2), local_weight=0.2),
        probes=list(product(columns, (np.arange(8) + 0.5) / 8)),
        observation=["temperature", "velocity"],
        action_interval=1.0,
        episode_steps=200,
        patterns=[partial(roll_pairs, wavenumber=2 * np.pi * n / width) for n in pairs],
        max_dt=0.1,
        settling_time=50,
    )


def rayleigh_benard_3d(
    *, level: str = "easy", rayleigh: float | None = None, planes: int = 16, sensors: int = 4
) -> Flow:
    """Lower the heat that convection carries across a square box, with 8 by 8 heaters in its floor.

    Args:
        rayleigh: By default the level's: 6e3, 8e3 or 1e4.
        sensors: The columns of 8 probes above a heater, along each of its sides; up to 8.
    """
    of_level, heaters = at_level(level, 6e3, 8e3, 1e4), 8
    rayleigh = of_level if rayleigh is None else rayleigh
    flat = rayleigh_benard(rayleigh=rayleigh, heaters=heaters, rolls=1)
    thinning = 2 / 3 * max(rayleigh / 1e4, 1) ** 0.25
    if count("sensors", sensors) > 8:
        raise InputError("sensors must be at most 8.")
    columns = (np.arange(sensors * heaters) + 0.5) * np.pi / (sensors * heaters)
    probes = np.meshgrid(columns, (np.arange(8) + 0.5) / 8, columns, indexing="ij")
    return replace(
        flat,
        meshes={name: _mesh(np.pi, heaters, size * thinning) for name, size in FINENESS.items()},
        span=Span(length=np.pi, planes=planes, segments=heaters),
        agents=Agents(window=(3, 3), local_weight=0.0015),
        probes=np.stack(probes, axis=-1).reshape(-1, 3),
        patterns=[*flat.patterns, *[diagonal_rolls] * (rayleigh <= DIAGONAL_UP_TO)],
        settling_time=125,
    )


def roll_pairs(x: np.ndarray, y: np.ndarray, wavenumber: float) -> Vector:
    u = -np.pi / wavenumber * np.sin(2 * np.pi * y) * np.sin(wavenumber * x)
    return 0.3 * u, 0.3 * np.sin(np.pi * y) ** 2 * np.cos(wavenumber * x)


def diagonal_rolls(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray | float, ...]:
    """One pair along each side of the square box."""
    across, v = roll_pairs((x + z) / np.sqrt(2), y, wavenumber=2 * np.sqrt(2))
    return across / np.sqrt(2), v, across / np.sqrt(2)


def _mesh(width: float, heaters: int, fineness: float) -> Mesh:
    """Each heater has the same cells, which are thinner at the plates."""
    columns, rows = _columns_and_rows(width, heaters, fineness)
    even = np.linspace(0, 1, rows + 1)
    return rectangle(np.linspace(0, width, columns + 1), even - 0.08 * np.sin(2 * np.pi * even))


def _columns_and_rows(width: float, heaters: int, fineness: float) -> tuple[int, int]:
    return 2 * heaters * ceil(3.8 * fineness * width / heaters), 2 * round(6 * fineness)


def _check_size(width: float, heaters: int, fineness: float) -> None:
    cells = 2 * prod(_columns_and_rows(width, heaters, fineness))
    if cells > MAX_CELLS:
        raise InputError(
            f"Boundary layers this thin would need about {cells:.3g} cells, and the limit is "
            f"{MAX_CELLS:,}: lower rayleigh, prandtl or width."
        )


def _above_heaters(heaters: int) -> list[tuple[float, float]]:
    """Return a probe at mid-height above each heater of the default width."""
    return [((number + 0.5) * np.pi / heaters, 0.5) for number in range(heaters)]


def _merging_family(first: np.ndarray, second: np.ndarray) -> Classical:
    """Start from two pairs of rolls, as one pair needs no merging."""
    opposing = 2 * np.exp(first)[..., None]
    feeding = 8 * np.exp(2 * second)[..., None]
    controller = merging(_above_heaters(12), opposing, feeding)
    return controller._replace(keywords={**controller.keywords, "rolls": 2})


RAYLEIGH_BENARD = TaskRecord(
    id="RayleighBenard-v0",
    make_flow=rayleigh_benard,
    page="convection",
    shipped_meshes=("coarse", "medium"),
    classical={
        "easy": merging(_above_heaters(12), opposing=2.255, feeding=59.1),
        "medium": merging(_above_heaters(12), opposing=2, feeding=24),
        "hard": merging(_above_heaters(12), opposing=2.749, feeding=111.7),
    },
    classical_family=_merging_family,
    # Twelve agents each give a sample, so few passes do.
    ppo=Hyperparameters(
        steps=96_000, episode_steps=100, rollout_steps=50, minibatch=960, epochs=4, exploration=0.5
    ),
    benchmarks={
        "easy": Benchmark(published="20 % (FluidGym)"),
        "medium": Benchmark(episodes=8, published="18 % (FluidGym)"),
        "hard": Benchmark(episodes=8, published="14 % (FluidGym)"),
    },
)

RAYLEIGH_BENARD_3D = TaskRecord(
    id="RayleighBenard3D-v0",
    make_flow=rayleigh_benard_3d,
    page="convection-3d",
    classical=dict.fromkeys(
        LEVELS, pd_for_each_actuator("P on v at mid-height", _above_heaters(8), kp=10)
    ),
    ppo=Hyperparameters(
        steps=40_000, num_envs=4, episode_steps=200, rollout_steps=50, minibatch=1600, epochs=4
    ),
    changes_for_method={
        "gradient": {
            "steps": 3_000,
            "num_envs": 1,
            "episode_steps": 200,
            "rollout_steps": 20,
            "learning_rate": 4e-3,
        }
    },
    benchmarks={"easy": Benchmark(episodes=4, published="18 % (FluidGym)")},
)
