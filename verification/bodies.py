"""The airfoil and the cylinder on a spring against the literature."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hydroenv import Flow
from hydroenv.analysis.shedding import Shedding
from hydroenv.envs.single import FlowEnv
from hydroenv.flows.airfoil import airfoil
from hydroenv.flows.elastic import elastic_cylinder
from meshes.build import SIZES, SOURCES
from meshes.gmsh_files import build
from verification.check import Check

LOCKED_IN = 0.25  # An amplitude; outside that range it is a third of this, and inside well above.


def _signals(flow: Flow, names: list[str], steps: int, **keywords: object) -> np.ndarray:
    """[name, step] in a run without control."""
    env = FlowEnv(flow, precision="single", **keywords)
    env.reset(seed=0)
    infos = [env.step(np.zeros(env.action_space.shape))[4] for _ in range(steps)]
    return np.array([[info[name] for info in infos] for name in names])


def airfoil_forces(mesh: str) -> list[Check]:
    """NACA 0012 at 10 degrees, Re 1000 (Kurtulus 2015)"""
    drag, lift = _signals(airfoil(), ["drag", "lift"], 200, mesh=mesh, action_interval=0.05)
    wake = Shedding.of(drag, lift, 0.05)
    return [
        Check("mean lift", Shedding.of(lift, lift, 0.05).mean, 0.418, 0.03),
        Check("mean drag", wake.mean, 0.165, 0.03),
        Check("Strouhal number", wake.strouhal, 0.87, 0.03),
    ]


def _amplitude(mesh: str, reduced_velocity: float) -> float:
    """Between the published computation's sides, which are nearer than the flow's own."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "elastic.msh"
        build(SOURCES / "elastic.geo", SIZES["elastic"][mesh] | {"half_width": 8}, path)
        flow = replace(elastic_cylinder(reduced_velocity=reduced_velocity), meshes={mesh: path})
        return np.ptp(_signals(flow, ["displacement"], 200, action_interval=0.1)) / 2


def elastic_amplitude(mesh: str) -> list[Check]:
    """Cylinder on a spring, Re 150, U* 4 (Borazjani and Sotiropoulos 2009)"""
    return [Check("amplitude", _amplitude(mesh, 4), 0.56, 0.03)]


def lock_in(mesh: str) -> list[Check]:
    """The same: 1 where it locks in, which is for U* from 4 to 7"""
    amplitudes = {speed: _amplitude(mesh, speed) for speed in range(3, 9)}
    return [
        Check(
            f"U* {speed}: amplitude {size:.3f}", float(size > LOCKED_IN), 4 <= speed <= 7, 0, True
        )
        for speed, size in amplitudes.items()
    ]
