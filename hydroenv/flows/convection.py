"""Rayleigh-Benard convection with heaters in its floor (Vignon et al. 2023), in free-fall units."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import ceil, floor

import numpy as np

from hydroenv.control.classical import Classical, merging, opposing_heaters
from hydroenv.flows.levels import FORMER_COARSE, LEVELS, at_level, coarse_name, refinements
from hydroenv.flows.profiles import Vector, floor_patch
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.cells import MAX_CELLS
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle, split_grid
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.heat import Heat
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.span import Span

RAYLEIGH = (8e4, 4e5, 8e5)  # At the three levels, in two dimensions.
# A pair of rolls persists if its width lies between these two.
MIN_WAVELENGTH = 1.4
MAX_WAVELENGTH = 3.3
# Diagonal rolls persist in the square box at this Rayleigh number, but not at 8e3.
MAX_DIAGONAL_RAYLEIGH = 6e3
FINENESS = {"coarse": 1, "medium": 2, "fine": 3, FORMER_COARSE: 1}
# The search in meshes/ has found the "coarse" mesh for this Rayleigh number, Prandtl number, width
# and number of heaters. Its accuracy does not carry over to others.
_SEARCHED_SETTINGS = (8e4, 0.7, np.pi, 12)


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
        rayleigh: The Rayleigh number. By default, the level sets it to 8e4, 4e5 or 8e5.
        prandtl: The Prandtl number.
        width: The period along x, in heights of the layer.
        heaters: The number of equal heaters that make up the floor.
        rolls: The number of pairs of rolls at the start. Each pair must be from 1.4 to 3.3 wide. By
            default, each episode draws the number.
    """
    default_rayleigh = at_level(level, *RAYLEIGH)
    rayleigh = number("rayleigh", default_rayleigh if rayleigh is None else rayleigh, most=1e8)
    prandtl = number("prandtl", prandtl)
    width = number("width", width, most=50)
    heaters = count("heaters", heaters, least=2)
    if heaters > 256:
        raise InputError("heaters must be at most 256.")
    pair_counts = _roll_pair_counts(width, rolls)
    # The mesh is refined as much as the boundary layers are thinner than at the easy level.
    refinement = max(rayleigh * max(prandtl, 1) / 8e4, 1) ** 0.25
    _check_cell_count(width, heaters, refinement)  # This is the fineness of the coarse mesh.
    largest_odd_window = heaters - 1 + heaters % 2
    meshes = _meshes(width, heaters, refinement)
    if (rayleigh, prandtl, width, heaters) == _SEARCHED_SETTINGS:
        meshes |= _searched_meshes()
    else:
        coarse_rayleigh = max(rayleigh, 8e4 / max(prandtl, 1))
        meshes |= _finer_meshes(meshes["coarse"], coarse_rayleigh, prandtl)
    return Flow(
        meshes=meshes,
        reynolds=np.sqrt(rayleigh / prandtl),
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        homogeneous=True,
        heat=Heat(prandtl=prandtl, temperatures={"bottom": 1.0, "top": 0.0}, buoyancy=(0.0, 1.0)),
        actuators=[
            Actuator(
                boundary="bottom",
                profile=floor_patch(index, heaters, width),
                limit=0.75,  # As a share of the temperature difference between the plates.
                lag=0.1,
                acts_on="temperature",
            )
            for index in range(heaters)
        ],
        balanced=True,
        agents=Agents(window=min(11, largest_odd_window), local_weight=0.2),
        probes=list(product(_midpoints(4 * heaters, width), _midpoints(8, 1))),
        observation=["temperature", "velocity"],
        action_interval=1.0,
        episode_steps=200,
        patterns=[partial(roll_pairs, wavenumber=2 * np.pi * n / width) for n in pair_counts],
        max_dt=0.1,
        settling_time=50,
    )


def rayleigh_benard_3d(
    *,
    level: str = "easy",
    rayleigh: float | None = None,
    planes: int | None = None,
    sensors: int = 4,
) -> Flow:
    """Lower the heat that convection carries across a square box, with 8 by 8 heaters in its floor.

    Args:
        rayleigh: The Rayleigh number. By default, the level sets it to 6e3, 8e3 or 1e4.
        planes: The number of planes along z. By default, there are 16 up to Ra 2.4e4, and more as
            the boundary layers get thinner.
        sensors: The number of probe columns above a heater, along each of the heater's sides. It
            can be up to 8. Each column has 8 probes.
    """
    heaters = 8  # Along each side of the box.
    default_rayleigh = at_level(level, 6e3, 8e3, 1e4)
    if rayleigh is None:
        rayleigh = default_rayleigh
    flow_2d = rayleigh_benard(rayleigh=rayleigh, heaters=heaters, rolls=1)
    thinning = max(rayleigh / 1e4, 1) ** 0.25  # Of the boundary layers, from the hardest level.
    meshes = _meshes(np.pi, heaters, 2 / 3 * thinning)
    meshes |= _finer_meshes(meshes["coarse"], max(rayleigh, 1e4), prandtl=0.7)
    if planes is None:
        planes = heaters * round(2 * thinning)
    if count("sensors", sensors) > 8:
        raise InputError("sensors must be at most 8.")
    columns = _midpoints(sensors * heaters, np.pi)
    probe_grid = np.meshgrid(columns, _midpoints(8, 1), columns, indexing="ij")
    patterns = list(flow_2d.patterns)
    if rayleigh <= MAX_DIAGONAL_RAYLEIGH:
        patterns.append(diagonal_rolls)
    return replace(
        flow_2d,
        meshes=meshes,
        span=Span(length=np.pi, planes=planes, segments=heaters),
        agents=Agents(window=(3, 3), local_weight=0.0015),
        probes=np.stack(probe_grid, axis=-1).reshape(-1, 3),
        patterns=patterns,
        settling_time=125,
    )


def roll_pairs(x: np.ndarray, y: np.ndarray, wavenumber: float) -> Vector:
    """Return the divergence-free velocity of pairs of rolls, with a peak vertical speed of 0.3."""
    u = -np.pi / wavenumber * np.sin(2 * np.pi * y) * np.sin(wavenumber * x)
    return 0.3 * u, 0.3 * np.sin(np.pi * y) ** 2 * np.cos(wavenumber * x)


def diagonal_rolls(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray | float, ...]:
    """Return the velocity of rolls that lie diagonally in the square box, one pair to a side."""
    horizontal, v = roll_pairs((x + z) / np.sqrt(2), y, wavenumber=2 * np.sqrt(2))
    return horizontal / np.sqrt(2), v, horizontal / np.sqrt(2)


def _roll_pair_counts(width: float, rolls: int | None) -> Sequence[int]:
    """Return the numbers of roll pairs to start from: `rolls`, or else every one that persists."""
    fewest = ceil(width / MAX_WAVELENGTH)
    most = max(floor(width / MIN_WAVELENGTH), fewest)
    if rolls is None:
        return range(fewest, most + 1)
    if not fewest <= count("rolls", rolls) <= most:
        raise InputError(
            f"At a width of {width:.3g}, {rolls} pairs of rolls do not last: rolls must be from "
            f"{fewest} to {most}."
        )
    return [rolls]


def _midpoints(parts: int, length: float) -> np.ndarray:
    """Return the midpoints of equal parts of the interval from 0 to `length`."""
    return (np.arange(parts) + 0.5) * length / parts


def layer_mesh(columns: int, rows: int, heights: Sequence[float], band: int) -> Mesh:
    """Return a mesh of the layer at its default width, which is the same when turned upside down.

    All columns are alike, so the rolls depend little on their sideways position.

    Args:
        heights: The heights of the rows nearest to a plate, in units of the other rows' height.
        band: The number of neighbouring rows whose diagonals are parallel, counted from a plate.
    """
    rows_from_plate = np.minimum(np.arange(rows), np.arange(rows)[::-1])
    row_heights = np.append(heights, np.ones(rows))[rows_from_plate]
    y = np.append(0, row_heights.cumsum())
    is_flipped = np.tile(rows_from_plate // band % 2 == 1, (columns, 1))
    return split_grid(np.linspace(0, np.pi, columns + 1), y / y[-1], is_flipped)


def _searched_meshes() -> dict[str, Mesh]:
    """Return the default task's "coarse" mesh, and those that replace it at a higher `reynolds`."""
    rayleigh, prandtl, width, heaters = _SEARCHED_SETTINGS
    coarse = layer_mesh(columns=24, rows=9, heights=[0.603, 0.75, 0.91, 1.08], band=1)
    meshes = {"coarse": coarse}
    for level_rayleigh in RAYLEIGH:
        refinement = (level_rayleigh / rayleigh) ** 0.25
        is_searched = level_rayleigh == rayleigh
        level_mesh = coarse if is_searched else _mesh(width, heaters, refinement)
        meshes[coarse_name(np.sqrt(level_rayleigh / prandtl))] = level_mesh
    return meshes | _finer_meshes(level_mesh, RAYLEIGH[-1], prandtl)


def _finer_meshes(coarse: Mesh, rayleigh: float, prandtl: float) -> dict[str, Mesh]:
    """Return the coarse mesh for a Rayleigh number, and its refinements for a higher `reynolds`."""
    return refinements(coarse, np.sqrt(rayleigh / prandtl), factors=(1, 1.5, 2, 3))


def _meshes(width: float, heaters: int, refinement: float) -> dict[str, Mesh]:
    return {
        name: _mesh(width, heaters, fineness * refinement) for name, fineness in FINENESS.items()
    }


def _mesh(width: float, heaters: int, fineness: float) -> Mesh:
    """Return a mesh with the same cells above each heater, and thinner cells at the plates."""
    columns, rows = _columns_and_rows(width, heaters, fineness)
    even_y = np.linspace(0, 1, rows + 1)
    graded_y = even_y - 0.08 * np.sin(2 * np.pi * even_y)
    return rectangle(np.linspace(0, width, columns + 1), graded_y)


def _columns_and_rows(width: float, heaters: int, fineness: float) -> tuple[int, int]:
    """Return the numbers of columns and rows of rectangles, each of which holds two cells.

    At a fineness of 1, there are 12 rows, and at least 7.6 columns in each unit of width. The rows,
    and the columns above each heater, are even in number.
    """
    columns_per_heater = 2 * ceil(3.8 * fineness * width / heaters)
    rows = 2 * round(6 * fineness)
    return heaters * columns_per_heater, rows


def _check_cell_count(width: float, heaters: int, fineness: float) -> None:
    """Raise an `InputError` if the mesh of this fineness would have too many cells."""
    columns, rows = _columns_and_rows(width, heaters, fineness)
    cells = 2 * columns * rows
    if cells > MAX_CELLS:
        raise InputError(
            f"Boundary layers this thin would need about {cells:.3g} cells, and the limit is "
            f"{MAX_CELLS:,}: lower rayleigh, prandtl or width."
        )


def _merging_family(log_opposing: np.ndarray, log_feeding: np.ndarray) -> Classical:
    """Return a `Merging` controller whose gains grow exponentially with the two parameters.

    The episodes start from two pairs of rolls, because a single pair needs no merging.
    """
    opposing = 2 * np.exp(log_opposing)[..., None]
    feeding = 8 * np.exp(2 * log_feeding)[..., None]
    controller = merging(opposing, feeding)
    return controller._replace(keywords={**controller.keywords, "rolls": 2})


RAYLEIGH_BENARD = TaskRecord(
    id="RayleighBenard-v0",
    make_flow=rayleigh_benard,
    page="convection",
    levels=("Ra 8e4", "Ra 4e5", "Ra 8e5"),
    shipped_meshes=("coarse", "medium"),
    classical={
        "easy": merging(opposing=2.255, feeding=59.1),
        "medium": merging(opposing=2, feeding=24),
        "hard": merging(opposing=2.749, feeding=111.7),
    },
    classical_family=_merging_family,
    benchmarks={
        "easy": Benchmark(published="20 % (FluidGym)"),
        "medium": Benchmark(published="18 % (FluidGym)"),
        "hard": Benchmark(published="14 % (FluidGym)"),
    },
)

RAYLEIGH_BENARD_3D = TaskRecord(
    id="RayleighBenard3D-v0",
    make_flow=rayleigh_benard_3d,
    page="convection-3d",
    levels=("Ra 6e3", "Ra 8e3", "Ra 1e4"),
    classical=dict.fromkeys(LEVELS, opposing_heaters(gain=10)),
    benchmarks={"easy": Benchmark(published="18 % (FluidGym)")},
)
