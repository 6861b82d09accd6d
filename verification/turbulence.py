"""Spans that have settled: convection, and the turbulent channel."""

import dataclasses
from functools import cache

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.baselines.classical import classical
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check
from verification.convection import CRITICAL_WIDTH

CHANNEL = "hydroenv/TurbulentChannel-v0"
RUN_IN, JUDGED = 100, 1000  # In time units.
MOSER = {10.41: 8.774, 30.02: 13.870}  # U+ at y+, for Re_tau 178.


def rolls_along_z(mesh: str) -> list[Check]:
    """Steady rolls that vary along the span alone, Pr 0.71 (Clever and Busse 1974)"""
    flat, checks = hydroenv.get_flow("RayleighBenard3D"), []
    even = np.linspace(0, 1, {"coarse": 8, "medium": 16}[mesh] + 1)
    thin = rectangle(np.linspace(0, 0.6, 4), even - 0.08 * np.sin(2 * np.pi * even))
    flow = dataclasses.replace(
        flat,
        meshes={mesh: thin},
        span=hydroenv.Span(length=CRITICAL_WIDTH, planes=16),
        heat=dataclasses.replace(flat.heat, prandtl=0.71),
        actuators=flat.actuators[:2],
        observation="time",
    )
    for rayleigh, nusselt in {5e3: 2.116, 1e4: 2.661}.items():
        env = gym.make(
            dataclasses.replace(gym.spec("hydroenv/RayleighBenard3D-v0"), kwargs={"flow": flow}),
            reynolds=np.sqrt(rayleigh / 0.71),
            spin_up=False,
            start=lambda x, y, z: (0, 0, 0.1 * np.sin(2 * np.pi * z / CRITICAL_WIDTH) * (y - 0.5)),
        )
        env.reset(seed=0)
        *_, info = [env.step([0, 0]) for _ in range(120)][-1]
        checks.append(Check(f"Nusselt number, Ra {rayleigh:g}", info["nusselt"], nusselt, 0.005))
    return checks


def convection_in_a_box(mesh: str) -> list[Check]:
    """`RayleighBenard3D`: the Nusselt number beside FluidGym's, and beside the plates'"""
    checks = []
    for level, nusselt in {"easy": 2.18, "medium": 2.44, "hard": 2.68}.items():
        env = gym.make("hydroenv/RayleighBenard3D-v0", level=level, mesh=mesh, observation="time")
        means = env.unwrapped.baseline
        checks += [
            Check(f"{level}, beside FluidGym", means["nusselt"], nusselt),
            Check(f"{level}, at the floor", means["wall_nusselt"][0], means["nusselt"], 0.01),
        ]
    return checks


def turbulent_channel(mesh: str) -> list[Check]:
    """`TurbulentChannel` over 1,000 time units (Moser, Kim and Mansour 1999)"""
    frictions, heights, profile = _channel(mesh, controlled=False)
    speed = np.sqrt(frictions.mean() / 2)
    quietest = np.sqrt(frictions.reshape(10, -1).mean(axis=1).min() / 2)
    return [
        Check("Re_τ", 2800 * speed, 180, 0.05),
        # The laminar flow's is half of it.
        Check("Re_τ in the quietest tenth", 2800 * quietest, 180, 0.25),
        *(
            Check(f"U⁺ at y⁺ {y}", np.interp(y, 2800 * speed * heights, profile / speed), u, 0.05)
            for y, u in MOSER.items()
        ),
    ]


def opposition_control(mesh: str) -> list[Check]:
    """The same under opposition control; in large boxes it saves 23 to 25 %"""
    before, after = (_channel(mesh, controlled)[0].mean() for controlled in (False, True))
    return [Check("share of the friction saved", 1 - after / before, 0.26, 0.06, absolute=True)]


@cache
def _channel(mesh: str, controlled: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The friction in each action, and the mean u at some heights."""
    envs = gym.make_vec(CHANNEL, 1, mesh=mesh, precision="single", max_episode_steps=None)
    controller, per_unit = classical(CHANNEL, None).make(envs), round(1 / envs.action_interval)
    heights = np.linspace(0, 0.2, 81)
    grid = np.meshgrid(np.arange(32) * 2.67 / 32, heights, (np.arange(16) + 0.5) / 20)
    points = np.stack(grid, axis=-1).reshape(-1, 3)  # Height by height.
    (observations, _), frictions, total = envs.reset(seed=0), [], 0
    for step in range(-RUN_IN * per_unit, JUDGED * per_unit):
        observations, *_, info = envs.step(controlled * controller(observations))
        if info["solver_failed"].any():
            raise SystemExit("A step failed.")
        frictions += [info["mean"]["friction"][0]] * (step >= 0)
        if step >= 0 and step % per_unit == 0:
            total += envs.field("velocity", points)[0, :, 0]
    return np.array(frictions), heights, np.reshape(total, (len(heights), -1)).mean(axis=1) / JUDGED
