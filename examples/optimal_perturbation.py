"""Find the perturbation of a given energy that a stable wake amplifies most, by the adjoint.

For a small energy, the answer is that of linear theory. For a large one it has another shape, which
only the nonlinear equations can tell.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import NearestNDInterpolator
from scipy.sparse.linalg import splu

import hydroenv  # noqa: F401

SMALL_ENERGY = 1e-8


class Wake:
    """The steady wake at Re 40, and runs without control from perturbations [point, 2] of it."""

    def __init__(self, duration: float) -> None:
        keywords = {"reynolds": 40, "spin_up": False, "cost": {"energy": 1}}
        self.sim = gym.make("hydroenv/CylinderRotary-v0", **keywords).unwrapped
        self.sim.reset(seed=0)
        self.steady = self.sim.field("velocity")
        self.mesh = self.sim.mesh
        self.actions = np.zeros(round(duration / self.sim.action_interval))
        self.is_free = np.hypot(*self.steady.T) > 0  # The wall's velocity cannot be perturbed.
        self.mass = splu(self.mesh.mass_matrix[self.is_free][:, self.is_free].tocsc())

    def inner(self, first: np.ndarray, second: np.ndarray) -> float:
        """The inner product whose square norm is the kinetic energy."""
        return np.sum(first * (self.mesh.mass_matrix @ second)) / 2

    def start(self, perturbation: np.ndarray) -> np.ndarray:
        """Start a run. Return the part of the perturbation that the start's projection keeps."""
        at_nodes = NearestNDInterpolator(self.mesh.points, self.steady + perturbation)
        self.sim.reset(seed=0, options={"start": lambda x, y: at_nodes(x, y).T})
        return self.sim.field("velocity") - self.steady

    def shape_of(self, field: np.ndarray) -> np.ndarray:
        """The nearest perturbation without divergence and without slip, with an energy of 1."""
        kept = self.start(1e-3 * field / np.abs(field).max())
        return kept / np.sqrt(self.inner(kept, kept))

    def gain(self, shape: np.ndarray, energy: float) -> tuple[float, np.ndarray]:
        """The run's mean energy over its first, and the shape along which that rises fastest."""
        self.start(np.sqrt(energy) * shape)
        total, gradient = self.sim.gradient(self.actions, wrt="start")
        # The reward is minus the energy. The mass matrix turns a derivative into a field.
        ascent = np.zeros_like(gradient)
        ascent[self.is_free] = self.mass.solve(-gradient[self.is_free])
        return -total / len(self.actions) / energy, self.shape_of(ascent)

    def optimise(self, shape: np.ndarray, energy: float, iterations: int) -> np.ndarray:
        """Turn a shape towards its gradient. At an optimum the two are parallel."""
        gain, ascent = self.gain(shape, energy)
        share = 1.0
        for _ in range(iterations):
            trial = self.shape_of((1 - share) * shape + share * ascent)
            trial_gain, trial_ascent = self.gain(trial, energy)
            if trial_gain > gain:
                shape, gain, ascent = trial, trial_gain, trial_ascent
            else:
                share /= 2
        return shape


def main(energy: float, duration: float, iterations: int, plot: Path) -> list[float]:
    """The linear optimum's gain at a small energy and at `energy`, and the nonlinear optimum's."""
    wake = Wake(duration)
    guess = wake.shape_of(np.random.default_rng(0).normal(size=wake.steady.shape))
    linear = wake.optimise(guess, SMALL_ENERGY, iterations)
    nonlinear = wake.optimise(linear, energy, iterations)
    runs = [("linear", linear, SMALL_ENERGY), ("linear", linear, energy)]
    runs.append(("nonlinear", nonlinear, energy))
    gains = []
    for name, shape, size in runs:
        gains.append(wake.gain(shape, size)[0])
        print(f"From an energy of {size:g}, the {name} optimum has a mean gain of {gains[-1]:.1f}.")

    figure = Figure(figsize=(8, 5), layout="constrained")
    for axes, (name, shape, _) in zip(figure.subplots(2), runs[1:], strict=True):
        speed = np.hypot(*shape.T)
        axes.tripcolor(*wake.mesh.points.T, wake.mesh.cells[:, :3], speed, shading="gouraud")
        axes.set(xlim=(-4, 8), ylim=(-2, 2), aspect=1, title=f"speed of the {name} optimum")
    figure.savefig(plot)
    return gains


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--energy", type=float, default=1, help="of the perturbation")
    parser.add_argument("--duration", type=float, default=15, help="of a run")
    parser.add_argument("--iterations", type=int, default=15, help="for each optimum")
    parser.add_argument("--plot", type=Path, default=Path("optimal_perturbation.png"))
    main(**vars(parser.parse_args()))
