"""Fluid that enters through an outlet, buoyancy that meets one, and a held flow rate."""

from typing import Any

import gymnasium as gym
import meshio
import numpy as np

import hydroenv
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check

LENGTH = 4.0
ID = "verification/Open-v0"
# Without an actuator there is no environment.
IDLE = hydroenv.Actuator(boundary=None, profile=lambda x, y: (0, 1), limit=1e-9)
ARRAY_DRAGS = {0.1: 24.83, 0.3: 102.90, 0.5: 532.55}  # By solid fraction.


def environment(mesh: hydroenv.Mesh, keywords: Any = None, **declared: Any) -> Any:
    """Return an environment of a flow that is left alone, and starts from its steady solution."""
    defaults = {"actuators": [IDLE], "observation": "control", "action_interval": 0.25}
    gym.registry.pop(ID, None)
    hydroenv.register(ID, hydroenv.Flow(meshes={"only": mesh}, **defaults | declared))
    return gym.make(ID, **{"spin_up": False} | (keywords or {})).unwrapped


def channel(rows: int, slant: float = 0) -> hydroenv.Mesh:
    """Return a channel of height 1, whose right end leans by `slant` along x."""
    mesh = rectangle(np.linspace(0, LENGTH, 3 * rows + 1), np.linspace(0, 1, rows + 1))
    x, y = mesh.source.points.T
    mesh.source.points[:, 0] += slant * y * x / LENGTH
    return mesh


def open_channel(rows: int, reynolds: float, **declared: Any) -> Any:
    ends = {"walls": ["bottom", "top"], "outlets": ["left", "right"]}
    return environment(channel(rows), reynolds=reynolds, **ends, **declared)


def run(env: Any, duration: float, **options: Any) -> dict[str, Any]:
    env.reset(seed=0, options=options)
    for _ in range(round(duration / env.action_interval)):
        *_, info = env.step(np.zeros(env.action_space.shape))
    return info


def poiseuille_between_open_ends(rows: str) -> list[Check]:
    """Poiseuille flow that a force drives between two open ends, on n rows of cells (exact)"""
    checks = []
    for reynolds, start in [(10, "steady"), (100, "steady"), (1000, "steady"), (100, "rest")]:
        env = open_channel(int(rows), reynolds, force=lambda x, y, re=reynolds: (8 / re, 0))
        run(env, 100, start=start)
        peak = env.field("velocity", [(LENGTH / 2, 0.5)])[0, 0]
        checks.append(Check(f"peak speed, Re {reynolds}, from {start}", peak, 1, 0.002))
    return checks


def womersley(rows: str) -> list[Check]:
    """The same under a force that oscillates, Re 100: the greatest error (Womersley; exact)"""
    return [
        Check(f"angular frequency {omega:g}", _womersley_error(int(rows), omega), 0, 0.01, True)
        for omega in (0.3, 1.0)
    ]


def _womersley_error(rows: int, omega: float) -> float:
    """Return that of u in two periods, at the ends and the middle. The core swings by about 1."""
    wavenumber = np.sqrt(100j * omega)

    def exact(y: np.ndarray, time: float) -> np.ndarray:
        profile = 1 - np.cosh(wavenumber * (y - 0.5)) / np.cosh(wavenumber / 2)
        return (-profile * np.exp(1j * omega * time)).real

    force = hydroenv.Disturbance(
        boundary=None, profile=lambda x, y: (omega, 0), signal=lambda t, rng: np.sin(omega * t)
    )
    env = open_channel(rows, 100, disturbances=[force])
    env.reset(seed=0, options={"start": lambda x, y: (exact(y, 0), 0 * x)})
    points = np.array([(x, y) for x in (0, LENGTH / 2, LENGTH) for y in np.linspace(0, 1, 21)])
    errors = []
    for _ in range(round(4 * np.pi / omega / env.action_interval)):
        time = env.step([0.0])[4]["time"]
        errors.append(env.field("velocity", points)[:, 0] - exact(points[:, 1], time))
    return np.abs(errors).max()


def stratified_stream(rows: str) -> list[Check]:
    """A uniform, stratified stream through an outlet, Re 100: the greatest error (exact)"""
    layers = {"linear": lambda x, y: y, "curved": lambda x, y: np.tanh(3 * (y - 0.5)) / 2}
    checks = []
    for name, temperature in layers.items():
        for outlet, slant in {"upright": 0, "at 45°": 1}.items():
            temperatures = dict.fromkeys(["left", "bottom", "top"], temperature)
            env = environment(
                channel(int(rows), slant),
                reynolds=100,
                inflow={"left": lambda x, y: (1, 0)},
                slip=["bottom", "top"],
                outlets=["right"],
                # The curved layers would spread as they go, and then drive a flow of their own.
                heat=hydroenv.Heat(prandtl=100, temperatures=temperatures, buoyancy=(0, 1)),
            )
            run(env, 10)
            error = np.abs(env.field("velocity") - (1, 0)).max()
            checks.append(Check(f"{name} layers, outlet {outlet}", error, 0, 0.01, absolute=True))
    return checks


def square_array(rays: str) -> list[Check]:
    """Creeping flow through a square array, on n edges a post (Sangani and Acrivos 1982)"""
    checks = []
    for solid_fraction, published in ARRAY_DRAGS.items():
        env = environment(
            cell_with_post(solid_fraction, int(rays)),
            reynolds=0.1,
            walls=["post"],
            bodies=["post"],
            periodic=[("left", "right"), ("bottom", "top")],
            flow_rate=1.0,
        )
        force_over_viscosity = run(env, 1)["drag"] / 2 * 0.1
        name = f"force over viscosity, solid fraction {solid_fraction}"
        checks.append(Check(name, force_over_viscosity, published, 0.005))
    return checks


def cell_with_post(solid_fraction: float, rays: int, rings: int = 12) -> hydroenv.Mesh:
    """Return the unit square about the origin, less a circle, in rays from the one to the other."""
    radius = np.sqrt(solid_fraction / np.pi)
    directions = np.exp(2j * np.pi * np.arange(rays) / rays)
    to_side = 0.5 / np.maximum(abs(directions.real), abs(directions.imag))
    points = directions * np.geomspace(radius, to_side, rings + 1)
    inner = np.arange(rings * rays).reshape(rings, rays)
    next_ray = np.roll(inner, -1, axis=1)
    quadrilaterals = np.stack([inner, inner + rays, next_ray + rays, next_ray], axis=-1)
    coordinates = np.column_stack([points.real.ravel(), points.imag.ravel()]).round(12)
    boundaries = {
        "post": lambda x, y: np.hypot(x, y) < 1.001 * radius,
        "left": lambda x, y: x < -0.4999,
        "right": lambda x, y: x > 0.4999,
        "bottom": lambda x, y: y < -0.4999,
        "top": lambda x, y: y > 0.4999,
    }
    cells = [("quad", quadrilaterals.reshape(-1, 4))]
    return hydroenv.Mesh(meshio.Mesh(coordinates, cells), boundaries)
