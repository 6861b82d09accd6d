"""LQG with its default weights and each id's own sensors, on the nonlinear environment."""

import runpy
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy.interpolate import NearestNDInterpolator

import hydroenv
from hydroenv.analysis.modes import Mode
from hydroenv.policies.policy import Policy
from verification.check import Check, Note

SQUARE_EXAMPLE = Path(__file__).parent.parent / "examples" / "square_cylinder.py"
FIRST_NORM = 1e-4
PERIODS = 50


def norms_under(policy: Policy, mode: Mode, periods: int = PERIODS) -> np.ndarray:
    """Return [period] the perturbation's greatest L2 norm in each period, over its first norm.

    The run starts from the steady flow plus the mode, with a controller that knows nothing of it.
    If the mode does not oscillate, its growth time takes the period's place.
    """
    keywords = policy.keywords | {"spin_up": False, "quantities": "energy"}
    sim = gym.make(policy.env_id, **keywords).unwrapped
    sim.reset(seed=0)
    points, _, mass = sim.mesh
    shape = NearestNDInterpolator(mode.direct.mesh.nodes, mode.direct.values.real)(points)
    perturbation = FIRST_NORM * shape / np.sqrt(np.sum(shape * (mass @ shape)))
    start = NearestNDInterpolator(points, sim.field("velocity") + perturbation)
    observation, _ = sim.reset(seed=0, options={"start": lambda x, y: start(x, y).T})

    eigenvalue = mode.eigenvalue
    period = 2 * np.pi / eigenvalue.imag if eigenvalue.imag else 1 / eigenvalue.real
    policy.reset()
    energies = []
    for _ in range(int(periods * period / sim.action_interval)):
        observation, *_, info = sim.step(policy(observation))
        energies.append(info["energy"])
    peaks = [energy.max() for energy in np.array_split(np.abs(energies), periods)]
    return np.sqrt(2 * np.array(peaks)) / FIRST_NORM


def _held(name: str, id: str, **keywords: object) -> Iterator[Check | Note]:
    model = hydroenv.linear_model(id, **keywords)
    policy = model.lqg()
    assert model.unstable_modes(), f"{name} is stable."
    for mode in model.unstable_modes():
        norms = norms_under(policy, mode)
        title = f"{name}, mode {mode.eigenvalue:.3f}"
        yield Check(f"{title}: last norm over first", norms[-1], 0, 0.01, absolute=True)
        yield Note(f"{title}: greatest norm over first", norms.max())
        yield Note(f"{title}: periods above a hundredth", np.flatnonzero(norms > 0.01)[-1] + 1)


def lqg_holds_unstable_flows(mesh: str) -> Iterator[Check | Note]:
    """LQG, after 50 periods from an unstable mode with an L2 norm of 1e-4"""
    for reynolds in (60, 100):
        yield from _held(
            f"cylinder at Re {reynolds}", "CylinderRotary", mesh=mesh, reynolds=reynolds
        )
    yield from _held("cylinder with jets", "CylinderJets", mesh=mesh)
    yield from _held("cavity", "Cavity", mesh=mesh)
    yield from _held("convection at Ra 2000", "RayleighBenard", mesh=mesh, rayleigh=2000)
    if "example/SquareJets-v0" not in gym.registry:
        runpy.run_path(str(SQUARE_EXAMPLE))  # It registers the flow, which has one mesh.
    yield from _held("square", "example/SquareJets-v0")
