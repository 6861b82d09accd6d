"""NACA 0012 with three jets on its upper side, in a uniform stream and in gusts.

Its quarter chord is at the origin.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import cos, pi, radians
from numbers import Real
from typing import Any

import numpy as np

from hydroenv.control.classical import (
    pd_family,
    pd_on_body,
    steady,
    steady_family,
)
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.profiles import Vector, uniform
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.turning import turned
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.inputs import Actuator, Disturbance
from hydroenv.spec.placement import Placed, chord_line

MESHED_ANGLE, STEEPEST = 10, 25
JETS, JET_WIDTH = (0.2, 0.4, 0.6), 0.08  # Along the chord.
TAPS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9])
LEAST_DRAG = 0.05  # The jets' kick can take one interval's drag through 0.
GUST_EVERY, GUST_LASTS = 10, 3


def airfoil(*, level: str = "easy", angle: float = 10.0) -> Flow:
    """Raise an airfoil's lift over its drag with three jets.

    Args:
        angle: That of attack, in degrees.
    """
    if not isinstance(angle, Real) or not abs(float(angle)) <= STEEPEST:
        raise InputError(f"angle must be from -{STEEPEST} to {STEEPEST} degrees, not {angle!r}.")
    turn, chord = radians(MESHED_ANGLE - angle), np.exp(-1j * radians(angle))
    taps = chord * np.append(*(TAPS - 0.25 + side * half_thickness(TAPS) for side in (1j, -1j)))
    return Flow(
        meshes={
            name: turned(path, turn, within=0.8, beyond=6)
            for name, path in packaged_meshes("airfoil", level).items()
        },
        reynolds=at_level(level, 1000, 3000, 5000),
        inflow={"inlet": uniform},
        walls=["foil"],
        slip=["sides"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary="foil", profile=Placed(profile, chord_line(angle)), limit=1, lag=0.03)
            for profile in (partial(jet, at=at, chord=chord) for at in JETS)
        ],
        balanced=True,
        bodies=["foil"],
        shear="foil",
        probes=list(product([1, 1.5], [-0.2, 0, 0.2])),
        observation=[{"pressure": np.column_stack([taps.real, taps.imag])}, "velocity"],
        cost=minus_lift_over_drag,
        action_interval=0.2,
        episode_steps=100,
        max_dt=0.01,
        settling_time=6,
        window=(-1, 4, -1.1, 0.9),
    )


def airfoil_gust(*, level: str = "easy", angle: float = 10.0) -> Flow:
    """Hold an airfoil's lift through gusts with three jets.

    Args:
        angle: That of attack, in degrees.
    """
    return replace(
        airfoil(level=level, angle=angle),
        disturbances=[Disturbance(boundary=None, profile=updraft, signal=gusts)],
        cost={"lift_error": 1, "drag_error": 0.25},
        action_interval=0.1,
    )


def half_thickness(x: np.ndarray) -> np.ndarray:
    return 0.6 * (0.2969 * np.sqrt(x) - x * (0.126 + x * (0.3516 - x * (0.2843 - x * 0.1036))))


def jet(x: np.ndarray, y: np.ndarray, at: float, chord: complex) -> np.ndarray:
    """Its speed, which peaks at 1."""
    from_middle = (x + 1j * y) / chord + 0.25 - at
    is_on = (np.abs(from_middle.real) < JET_WIDTH / 2) & (from_middle.imag > 0)
    return is_on * np.cos(np.pi * from_middle.real / JET_WIDTH)


def minus_lift_over_drag(q: Mapping[str, Any]) -> np.ndarray:
    return -q["mean"]["lift"] / np.maximum(q["mean"]["drag"], LEAST_DRAG)


def updraft(x: np.ndarray, y: np.ndarray) -> Vector:
    """A force ahead of the nose, which the stream carries over the airfoil as a gust."""
    return 0.0, np.exp(-(((x + 1.5) / 0.4) ** 2) - (y / 1.5) ** 2)


def gusts(time: float, rng: np.random.Generator) -> float:
    """One in each `GUST_EVERY`: upwards or downwards, with its own start and strength."""
    earlier, elapsed = divmod(float(time), GUST_EVERY)
    rng.bit_generator.advance(3 * int(earlier))  # type: ignore[attr-defined]
    start, strength, direction = rng.random(3).tolist()
    phase = (elapsed - 0.5 - 3 * start) / GUST_LASTS
    shape = (1 - cos(2 * pi * phase)) / 2 if 0 < phase < 1 else 0
    return (0.15 + 0.15 * strength) * (1 if direction < 0.5 else -1) * shape


# The forces answer at once, so the gradient's horizon can be short.
_SHORT_HORIZON = {"num_envs": 8, "episode_steps": 100, "rollout_steps": 10, "learning_rate": 3e-3}
_PPO = Hyperparameters(episode_steps=100, rollout_steps=50, minibatch=160, discount=0.9)
_pd_on_lift = partial(pd_on_body, "lift", setpoint=0.419)

AIRFOIL = TaskRecord(
    id="Airfoil-v0",
    make_flow=airfoil,
    page="airfoil",
    classical={"easy": steady([0.95, -1.0, 0.05])},
    classical_family=steady_family([1, 0, -1], [0.5, -1, 0.5]),
    ppo=replace(_PPO, steps=32_000, exploration=0.15),
    changes_for_method={"gradient": _SHORT_HORIZON},
    benchmarks={
        "easy": Benchmark(
            mesh="medium",
            episodes=2,
            shown=["lift", "drag"],
            published="59 % between walls (FluidGym)",
        )
    },
)

AIRFOIL_GUST = TaskRecord(
    id="AirfoilGust-v0",
    make_flow=airfoil_gust,
    page="airfoil",
    classical={"easy": _pd_on_lift(kp=[0.311, 0, -0.311], kd=[-0.016, 0, 0.016])},
    classical_family=pd_family(_pd_on_lift, kp=2, kd=0.1, shape=[-1, 0, 1]),
    ppo=replace(_PPO, steps=64_000, exploration=0.1),
    changes_for_method={"gradient": _SHORT_HORIZON | {"steps": 19_200}},
    benchmarks={"easy": Benchmark(mesh="medium", episodes=4, shown=["lift_error"])},
)
