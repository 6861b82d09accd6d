"""A NACA 0012 airfoil with three jets on its upper side, in a uniform stream and in gusts.

The chord is 1, and the quarter chord is at the origin.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import cos, pi, radians
from numbers import Real
from typing import Any

import numpy as np

from hydroenv.control.classical import pd_family, pd_on_body, steady, steady_family
from hydroenv.flows.levels import at_level, meshes_by_reynolds
from hydroenv.flows.profiles import Vector
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.turning import turned
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, Disturbance, uniform
from hydroenv.spec.placement import Placed, chord_line

REYNOLDS = (1000, 3000, 5000)  # At the three levels.
# The Reynolds numbers in the names of the levels' coarse meshes. A mesh serves up to 1.5 times its
# number, but the harder levels' meshes have no such margin: the wake changes its form between
# Re 3000 and 4500, and a mesh that misses the change has 40 % too little lift.
COARSE_REYNOLDS = (1000, 2200, 3700)
FINER_MESHES = {5500: "medium", 13_000: "fine"}  # By the Reynolds number for which each is coarse.
MESHED_ANGLE = 10  # The angle of attack in the mesh files, in degrees.
MAX_ANGLE = 25

# Positions and lengths along the chord, measured from the nose.
JET_POSITIONS = (0.2, 0.4, 0.6)
JET_WIDTH = 0.08
TAP_POSITIONS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9])

# The cost divides by at least this, as a sudden jet can take an interval's drag through 0.
MIN_DRAG = 0.05

GUST_EVERY = 10
GUST_DURATION = 3


def airfoil(*, level: str = "easy", angle: float = 10.0, power_weight: float = 1.0) -> Flow:
    """Raise an airfoil's lift over the sum of its drag and the power of its three jets.

    Args:
        angle: The angle of attack, in degrees.
        power_weight: The share of the jets' power that the cost adds to the drag.
    """
    power_weight = number("power_weight", power_weight, or_zero=True)
    if not isinstance(angle, Real) or not abs(float(angle)) <= MAX_ANGLE:
        raise InputError(f"angle must be from -{MAX_ANGLE} to {MAX_ANGLE} degrees, not {angle!r}.")
    chord = np.exp(-1j * radians(angle))  # From the nose to the tail, as x + iy.
    jets = [
        Placed(partial(jet, position=position, chord=chord), chord_line(angle))
        for position in JET_POSITIONS
    ]
    return Flow(
        meshes=(
            meshes_by_reynolds(
                "airfoil", level, COARSE_REYNOLDS, searched="airfoil", finer=FINER_MESHES
            )
            if angle == MESHED_ANGLE
            else _turned_meshes(level, angle)
        ),
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": uniform},
        walls=["foil"],
        slip=["sides"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary="foil", profile=profile, limit=1, lag=0.03) for profile in jets
        ],
        balanced=True,
        bodies=["foil"],
        shear="foil",
        probes=list(product([1, 1.5], [-0.2, 0, 0.2])),
        observation=[{"pressure": _pressure_taps(chord)}, "velocity"],
        cost=partial(minus_lift_over_drag, power_weight=power_weight),
        action_interval=0.2,
        episode_steps=100,
        max_dt=0.01,
        settling_time=6,
        window=(-1, 4, -1.1, 0.9),
    )


def airfoil_gust(*, level: str = "easy", angle: float = 10.0) -> Flow:
    """Hold an airfoil's lift through gusts with three jets.

    Args:
        angle: The angle of attack, in degrees.
    """
    return replace(
        airfoil(level=level, angle=angle),
        meshes=_turned_meshes(level, angle),
        disturbances=[Disturbance(boundary=None, profile=updraft, signal=gusts)],
        cost={"lift_error": 1, "drag_error": 0.25},
        action_interval=0.1,
    )


def _turned_meshes(level: str, angle: float) -> dict[str, Mesh]:
    """Return the meshes for any angle, and for gusts. The searched mesh serves neither.

    A mesh turns with the airfoil within 0.8 chords of the origin, and stays put beyond 6.
    """
    rotation = radians(MESHED_ANGLE - angle)  # Counter-clockwise, which lowers the nose.
    paths = meshes_by_reynolds("airfoil", level, COARSE_REYNOLDS, finer=FINER_MESHES)
    return {name: turned(path, rotation, within=0.8, beyond=6) for name, path in paths.items()}


def half_thickness(x: np.ndarray) -> np.ndarray:
    """Return half the thickness of NACA 0012 at distances x from the nose."""
    return 0.6 * (0.2969 * np.sqrt(x) - x * (0.126 + x * (0.3516 - x * (0.2843 - x * 0.1036))))


def _pressure_taps(chord: complex) -> np.ndarray:
    """Return the positions of the taps as [tap, 2]: the upper side first, then the lower side."""
    along_chord = TAP_POSITIONS - 0.25
    upper_side = along_chord + 1j * half_thickness(TAP_POSITIONS)
    lower_side = along_chord - 1j * half_thickness(TAP_POSITIONS)
    taps = chord * np.append(upper_side, lower_side)
    return np.column_stack([taps.real, taps.imag])


def jet(x: np.ndarray, y: np.ndarray, position: float, chord: complex) -> np.ndarray:
    """Return the speed of a jet on the upper side. The profile is a cosine that peaks at 1.

    Args:
        position: The distance of the jet's middle from the nose, along the chord.
        chord: The vector from the nose to the tail, as x + iy.
    """
    # The real part runs along the chord, and the imaginary part towards the upper side.
    offset = (x + 1j * y) / chord + 0.25 - position
    is_in_slot = (np.abs(offset.real) < JET_WIDTH / 2) & (offset.imag > 0)
    return is_in_slot * np.cos(np.pi * offset.real / JET_WIDTH)


def minus_lift_over_drag(q: Mapping[str, Any], power_weight: float) -> np.ndarray:
    """Return -lift / (drag + power).

    All three are means over the action interval. The power is measured only if it has a weight.
    """
    means = q["mean"]
    resistance = means["drag"]
    if power_weight:
        resistance = resistance + power_weight * means["power"]
    return -means["lift"] / np.maximum(resistance, MIN_DRAG)


def updraft(x: np.ndarray, y: np.ndarray) -> Vector:
    """Return an upward force ahead of the nose. The stream carries its effect over the airfoil."""
    return 0.0, np.exp(-(((x + 1.5) / 0.4) ** 2) - (y / 1.5) ** 2)


def gusts(time: float, rng: np.random.Generator) -> float:
    """Return the gust signal, which has one 1 - cos pulse in every `GUST_EVERY` time units.

    Each pulse has a random start, strength and direction.
    """
    earlier_gusts, time_in_period = divmod(float(time), GUST_EVERY)
    # The generator is seeded alike for every call, so skip the three draws of each earlier gust.
    rng.bit_generator.advance(3 * int(earlier_gusts))  # type: ignore[attr-defined]
    start_draw, strength_draw, direction_draw = rng.random(3).tolist()
    phase = (time_in_period - 0.5 - 3 * start_draw) / GUST_DURATION
    pulse = (1 - cos(2 * pi * phase)) / 2 if 0 < phase < 1 else 0
    strength = 0.15 + 0.15 * strength_draw
    direction = 1 if direction_draw < 0.5 else -1
    return strength * direction * pulse


_pd_on_lift = partial(pd_on_body, "lift", setpoint=0.419)

AIRFOIL = TaskRecord(
    id="Airfoil-v1",
    make_flow=airfoil,
    page="airfoil",
    classical={"easy": steady([0.95, -1.0, 0.05])},
    classical_family=steady_family([1, 0, -1], [0.5, -1, 0.5]),
    benchmarks={
        "easy": Benchmark(
            shown=["lift", "drag"],
            published="59 % between walls (FluidGym)",
        )
    },
)

AIRFOIL_GUST = TaskRecord(
    id="AirfoilGust-v0",
    make_flow=airfoil_gust,
    page="airfoil",
    scatter=0.25,  # The cost of one episode scatters by 21 %, with the strength of its gust.
    classical={"easy": _pd_on_lift(kp=[0.311, 0, -0.311], kd=[-0.016, 0, 0.016])},
    classical_family=pd_family(_pd_on_lift, kp=2, kd=0.1, shape=[-1, 0, 1]),
    benchmarks={"easy": Benchmark(shown=["lift_error"])},
)
