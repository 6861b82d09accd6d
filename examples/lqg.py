"""Hold an unstable steady flow with LQG, designed with python-control on a reduced linear model."""

import argparse
from pathlib import Path

import control
import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.linalg import splu

import hydroenv  # noqa: F401

CASES = {  # The environment's keywords; the fastest frequency to model; the disturbance; the time.
    "CylinderRotary": ({"observation": "velocity", "probes": [(2, 0)]}, 2.5, 1e-3, 300),
    "Cavity": ({"action_interval": 0.02}, 20, 1e-7, 25),
}


def reduce(matrices: tuple, fastest: float, points: int, order: int) -> control.StateSpace:
    """A small model with nearly the same frequency response, by projection on that response."""
    E, A, B, C, D = matrices
    right, left = [], []
    for s in fastest * (0.1 + 1j * np.linspace(0.05, 1, points)):
        factors = splu((s * E - A).tocsc())
        right.append(factors.solve(B.toarray().astype(complex)))
        left.append(factors.solve(C.T.toarray().astype(complex), trans="T"))
    V, W = (
        np.hstack([part(x) for x in side for part in (np.real, np.imag)]) for side in (right, left)
    )
    # Of those directions, keep the ones that are both easy to reach and easy to see.
    seen, sizes, reached = np.linalg.svd(W.T @ E @ V)
    V, W = (
        V @ reached[:order].T / np.sqrt(sizes[:order]),
        W @ seen[:, :order] / np.sqrt(sizes[:order]),
    )
    return control.ss(W.T @ A @ V, W.T @ B, C @ V, D.toarray())


def main(name: str, points: int, order: int, plot: Path, duration: float | None = None) -> float:
    """The size of the disturbance at the end, as a share of that without control."""
    keywords, fastest, disturbance, default_duration = CASES[name]
    sim = gym.make(f"hydroenv/{name}-v0", start="steady", **keywords).unwrapped
    reduced = reduce(sim.linearize(), fastest, points, order)
    print("unstable poles:", [f"{p:.3f}" for p in reduced.poles() if p.real > 0 and p.imag >= 0])
    model = reduced.sample(sim.action_interval)  # An action is held, just as this assumes.
    # Costly actions and noisy sensors: the gentlest controller that stabilises.
    gain, *_ = control.dlqr(model, 1e-3 * np.eye(order), 1)
    observer, *_ = control.dlqe(
        model.A, np.eye(order), model.C, 1e-3 * np.eye(order), np.eye(model.noutputs)
    )

    at_rest, _ = sim.reset()
    figure, final = Figure(figsize=(8, 4), layout="constrained"), {}
    axes = figure.subplots(subplot_kw={"xlabel": "time", "ylabel": "departure of the sensors"})
    for label, strength in {"no control": 0, "LQG": 1}.items():
        observation, _ = sim.reset(seed=0, options={"perturbation": disturbance})
        estimate, sizes = np.zeros(order), []
        for _ in range(round((duration or default_duration) / sim.action_interval)):
            action, departure = np.clip(-strength * gain @ estimate, -1, 1), observation - at_rest
            estimate = (
                model.A @ estimate + model.B @ action + observer @ (departure - model.C @ estimate)
            )
            observation, *_ = sim.step(action)
            sizes.append(np.linalg.norm(departure))
        axes.semilogy(sim.action_interval * np.arange(len(sizes)), sizes, label=label)
        final[label] = max(sizes[-len(sizes) // 10 :])
        print(f"{label}: the departure peaks at {max(sizes):.2g}, and ends at {final[label]:.2g}")
    axes.legend()
    figure.savefig(plot)
    return final["LQG"] / final["no control"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=list(CASES), default="CylinderRotary")
    parser.add_argument("--points", type=int, default=16, help="frequencies to match")
    parser.add_argument("--order", type=int, default=14, help="of the reduced model")
    parser.add_argument("--duration", type=float, help="default: 300, or 25 for the cavity")
    parser.add_argument("--plot", type=Path, default=Path("lqg.png"))
    main(**vars(parser.parse_args()))
