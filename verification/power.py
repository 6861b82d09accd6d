"""Torque and power, against an exact solution and against the balance of the flow's energy."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from scipy.sparse import csr_array

import hydroenv
from hydroenv.envs.base import batch_of
from hydroenv.envs.single import FlowEnv
from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Physics
from hydroenv.fem.sampling import basis_gradients
from hydroenv.flows.profiles import rotation
from meshes.gmsh_files import build
from verification.check import Check, Note

ANNULUS = Path(__file__).with_name("annulus.geo")
INNER, OUTER, VISCOSITY, SPIN = 0.5, 1.0, 0.2, 0.8


def taylor_couette(cells: str) -> list[Check]:
    """Taylor-Couette flow, on n cells a quarter of the wall (exact)"""
    with TemporaryDirectory() as folder:
        build(ANNULUS, {"cells": int(cells)}, path := Path(folder) / "annulus.msh")
        flow = hydroenv.Flow(
            meshes={"annulus": path},
            reynolds=1 / VISCOSITY,
            walls=["inner", "outer"],
            actuators=[hydroenv.Actuator(boundary="inner", profile=rotation, limit=SPIN)],
            bodies=["inner", "outer"],
            observation="torque",
            action_interval=0.25,
        )
        env = FlowEnv(flow, spin_up=False, quantities=["torque", "power"])
    env.reset()
    info = [env.step(1.0)[4] for _ in range(10)][-1]
    exact = -2 * 4 * np.pi * VISCOSITY * SPIN * INNER**2 * OUTER**2 / (OUTER**2 - INNER**2)
    lost = dissipation(batch_of(env).physics, env.field("velocity"))
    return [
        Check("torque on the inner wall", info["torque"][0], exact, 0.003),
        Check("torque on the outer wall", info["torque"][1], -exact, 0.003),
        Check("power, beside twice the dissipation", info["power"], 2 * lost, 0.003),
    ]


def jets_energy(mesh: str) -> list[Check | Note]:
    """Jets in the channel: `signed_power`, beside what the energy's balance lacks"""
    interval, keywords = 0.0025, {"mesh": mesh, "quantities": ["signed_power"]}
    env = gym.make("hydroenv/ChannelCylinderJets-v0", action_interval=interval, **keywords)
    sim, physics = env.unwrapped, batch_of(env).physics
    sim.reset(seed=0)
    ends, rows = Edges(physics.mesh, physics.boundary.facets(["inlet", "outlet"]), points=4), []
    for time in interval * np.arange(1, 801):
        power = sim.step(np.sin(np.pi * time / 2))[4]["mean"]["signed_power"]
        u, p = sim.field("velocity"), sim.get_state().fields[0]["pressure"]
        losses = dissipation(physics, u) - work_through(ends, physics, u, p)
        rows.append((power, losses, np.sum(u * (physics.operators.mass @ u)) / 2))
    power, losses, energy = np.transpose(rows)
    put_in = interval * power[1:].sum()
    lost = np.trapezoid(losses, dx=interval)
    lacking = 2 * (lost + energy[-1] - energy[0])
    if mesh == "coarse":  # It has too few cells across a jet for the balance to close.
        return [Note("work in one pulse", put_in, lacking)]
    return [Check("work in one pulse", put_in, lacking, 0.02)]


def dissipation(physics: Physics, velocity: np.ndarray) -> float:
    """The integral of 2 nu S:S, by the rule whose points are the edges' middles."""
    (ux, vx), (uy, vy) = ((slopes @ velocity).T for slopes in _slopes(physics))
    return physics.viscosity * np.sum(2 * ux**2 + 2 * vy**2 + (uy + vx) ** 2)


@lru_cache(maxsize=1)
def _slopes(physics: Physics) -> list[csr_array]:
    """Along x and y at each of those points, times the root of its weight."""
    mesh = physics.mesh
    cells = np.arange(len(mesh.cells)).repeat(3)
    slopes = basis_gradients(mesh, cells, np.tile((1 - np.eye(3)) / 2, (len(mesh.cells), 1)))
    slopes *= np.sqrt(mesh.areas[cells, None, None] / 3)
    where = np.arange(len(cells)).repeat(6), mesh.cells[cells].ravel()
    return [csr_array((slopes[..., axis].ravel(), where)) for axis in range(2)]


def work_through(
    edges: Edges, physics: Physics, velocity: np.ndarray, pressure: np.ndarray
) -> float:
    """The integral of u . (sigma n - |u|^2 n / 2) over some edges."""
    u, normal = edges.value @ velocity, edges.normal
    gradient = (edges.across @ velocity)[:, :, None] * normal[:, None]
    gradient += (edges.along @ velocity)[:, :, None] * edges.tangent[:, None]
    viscous = physics.viscosity * np.einsum("pi,pij,pj->p", u, gradient + gradient.mT, normal)
    head = edges.linear @ pressure + np.square(u).sum(axis=1) / 2
    return edges.weight @ (viscous - head * (u * normal).sum(axis=1))
