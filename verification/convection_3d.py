"""Convection in a span."""

import dataclasses
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.flows.convection import diagonal_rolls
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check, Note
from verification.convection import CRITICAL_WIDTH
from verification.spectral_box import nusselt_numbers

BOX = "hydroenv/RayleighBenard3D-v0"
FLUIDGYM = {"easy": (6e3, 2.18), "medium": (8e3, 2.44), "hard": (1e4, 2.68)}  # Ra and Nu.


def rolls_along_z(mesh: str) -> list[Check]:
    """Steady rolls that vary along the span alone, Pr 0.71 (Clever and Busse 1974)"""
    flat, checks = hydroenv.get_flow(BOX), []
    even = np.linspace(0, 1, {"coarse": 8, "medium": 16}[mesh] + 1)
    thin = rectangle(np.linspace(0, 0.6, 4), even - 0.08 * np.sin(2 * np.pi * even))
    flow = dataclasses.replace(
        flat,
        meshes={mesh: thin},
        span=hydroenv.Span(length=CRITICAL_WIDTH, planes=16),
        heat=dataclasses.replace(flat.heat, prandtl=0.71),
        actuators=[hydroenv.Actuator(boundary=None, profile=lambda x, y: (0, 0 * x + 1), limit=1)],
        balanced=False,
        agents=None,
    )
    for rayleigh, nusselt in {5e3: 2.116, 1e4: 2.661}.items():
        env = _made(
            flow,
            reynolds=np.sqrt(rayleigh / 0.71),
            spin_up=False,
            start=lambda x, y, z: (0, 0, 0.1 * np.sin(2 * np.pi * z / CRITICAL_WIDTH) * (y - 0.5)),
        )
        checks.append(Check(f"Nusselt number, Ra {rayleigh:g}", _settled(env), nusselt, 0.005))
    return checks


def convection_in_a_box(mesh: str) -> list[Check]:
    """`RayleighBenard3D`: each pattern's Nusselt number, beside a spectral solution"""
    checks = []
    for level, (rayleigh, _) in FLUIDGYM.items():
        flow = hydroenv.get_flow(BOX, level=level)
        wavy = _made(dataclasses.replace(flow, patterns=flow.patterns[:1]), mesh=mesh).unwrapped
        nusselt, (floor, _) = wavy.baseline["nusselt"], wavy.baseline["wall_nusselt"]
        along = nusselt_numbers(rayleigh, lambda x, z: 0.3 * np.cos(2 * x), 400)[-100:].mean()
        across = nusselt_numbers(rayleigh, lambda x, z: 0.3 * np.cos(2 * x + 2 * z), 80)[-1]
        checks += [
            Check(f"{level}, diagonal rolls", _diagonal(level, mesh), across, 0.01),
            Check(f"{level}, wavy rolls", nusselt, along, 0.01),
            Check("the same at the floor, beside the volume's", floor, nusselt, 0.01),
        ]
    return checks


def convection_beside_fluidgym(mesh: str) -> list[Check | Note]:
    """The same beside FluidGym's"""
    checks = []
    for level, (_, nusselt) in FLUIDGYM.items():
        starts = gym.make(BOX, level=level, mesh=mesh, observation="time").unwrapped.baseline
        mean = f"{level}, the mean of the starts", starts["nusselt"], nusselt
        checks += [
            Check(f"{level}, diagonal rolls", _diagonal(level, mesh), nusselt, 0.05),
            Check(*mean, 0.05) if level == "easy" else Note(*mean),  # Only there do those last.
        ]
    return checks


@cache
def _diagonal(level: str, mesh: str) -> float:
    flow = hydroenv.get_flow(BOX, level=level)
    return _settled(_made(flow, mesh=mesh, spin_up=False, start=diagonal_rolls))


def _made(flow: hydroenv.Flow, **keywords: Any) -> gym.Env:
    spec = dataclasses.replace(gym.spec(BOX), kwargs={"flow": flow})
    return gym.make(spec, observation="time", **keywords)


def _settled(env: gym.Env) -> float:
    """The Nusselt number of rolls that have come to rest."""
    env.reset(seed=0)
    *_, info = [env.step(np.zeros(env.action_space.shape)) for _ in range(120)][-1]
    return info["nusselt"]
