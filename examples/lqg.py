"""Hold an unstable steady flow with LQG, designed with python-control on a reduced linear model.

The unstable modes are kept exactly, and only the stable rest is reduced. Reduced as one, the model
would get unstable poles that the flow does not have.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import control
import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator, eigs, splu

import hydroenv  # noqa: F401


class Case(NamedTuple):
    keywords: dict
    modes: list[complex]  # The unstable and nearly unstable ones, from `hydroenv stability`.
    fastest: float  # The highest frequency to model.
    points: int  # The frequencies at which the stable rest is matched.
    order: int  # The most states that it gets.
    margin: float  # The rate at which the unstable modes are to die away.
    seed_size: float  # Of the eddies from which the instability grows.
    waiting: float  # The time for that, before the controller is switched on.
    duration: float


CASES = {
    "CylinderRotary": Case(
        {"observation": "velocity", "probes": [(2, 0)]}, [0.15 + 0.87j, -0.04 + 0.9j],
        fastest=2.5, points=8, order=12, margin=0.2, seed_size=1e-5, waiting=20, duration=150,
    ),
    "Cavity": Case(
        {"action_interval": 0.02, "max_dt": 0.002},
        [0.89 + 10.9j, 0.73 + 13.8j, 0.46 + 7.9j, 0.03 + 16.7j],
        fastest=30, points=30, order=24, margin=0.5, seed_size=1e-9, waiting=12, duration=35,
    ),
}  # fmt: skip


def factor(matrix):
    """Its pattern is symmetric, which saves half of the work."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 1e-4, options={"SymmetricMode": True})


def real_basis(vectors: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([part(x) for x in vectors for part in (np.real, np.imag)])


def modes_near(E, A, guesses: list[complex]) -> tuple[np.ndarray, np.ndarray]:
    """The right and the left ones, with W.T @ E @ V = 1."""
    right, left = [], []
    for guess in guesses:
        factors = factor(A - guess * E)
        for modes, mass, kind in [(right, E, "N"), (left, E.T, "T")]:
            inverse = LinearOperator(
                A.shape, lambda x, f=factors, m=mass, k=kind: f.solve(m @ x, k), dtype=complex
            )
            modes.append(eigs(inverse, 1, v0=np.ones(A.shape[0]), ncv=8, tol=1e-10)[1])
    V, W = real_basis(right), real_basis(left)
    return V, W @ np.linalg.inv(V.T @ E.T @ W)


def reduce(matrices: tuple, case: Case) -> control.StateSpace:
    """The unstable modes come first among its states."""
    E, A, B, C, D = matrices
    B, C = B.toarray(), C.toarray()
    V, W = modes_near(E, A, case.modes)
    stable_B, stable_C = B - E @ V @ (W.T @ B), C - (C @ V) @ (W.T @ E)
    right, left = [], []
    for s in case.fastest / case.points * (0.25 + 1j * np.arange(0.5, case.points)):
        factors = factor(s * E - A)
        right.append(factors.solve(stable_B.astype(complex)))
        left.append(factors.solve(stable_C.T.astype(complex), "T"))
    # Of those responses, keep the directions that are both easy to reach and easy to see.
    X, Y = real_basis(right), real_basis(left)
    seen, sizes, reached = np.linalg.svd(Y.T @ E @ X, full_matrices=False)
    X, Y = X @ reached.T / np.sqrt(sizes), Y @ seen / np.sqrt(sizes)
    # So few frequencies do not keep every truncation stable. Take the largest that is.
    rest = Y.T @ A @ X
    order = max(
        n for n in range(1, case.order + 1) if max(np.linalg.eigvals(rest[:n, :n]).real) < 0
    )
    V, W = np.hstack([V, X[:, :order]]), np.hstack([W, Y[:, :order]])
    return control.ss(W.T @ A @ V, W.T @ B, C @ V, D.toarray())


def gains(model: control.StateSpace, case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The gentlest regulator and observer that give the unstable modes their margin."""
    size, growth = 2 * len(case.modes), np.exp(case.margin / 2 * model.dt)
    faster, nothing = growth * model.A[:size, :size], np.zeros((size, size))
    regulator, *_ = control.dlqr(faster, model.B[:size], nothing, 1)
    observer, *_ = control.dlqr(faster.T, model.C[:, :size].T, nothing, np.eye(model.noutputs))
    rest = [(0, 0), (0, model.nstates - size)]
    return np.pad(regulator, rest) / growth, np.pad(observer, rest).T / growth


def main(name: str, plot: Path, duration: float | None = None) -> float:
    """The size of the disturbance at the end, as a share of that when control began."""
    case, keywords = CASES[name], {"spin_up": False, "quantities": "energy"}
    sim = gym.make(f"hydroenv/{name}-v0", **keywords, **case.keywords).unwrapped
    reduced = reduce(sim.linearize(), case)
    print("unstable poles:", [f"{p:.3f}" for p in reduced.poles() if p.real > 0 and p.imag >= 0])
    model = reduced.sample(dt := sim.action_interval)  # An action is held, just as this assumes.
    regulator, observer = gains(model, case)

    at_rest, _ = sim.reset()
    observation, _ = sim.reset(seed=0, options={"perturbation": case.seed_size})
    waiting, steps = round(case.waiting / dt), round((duration or case.duration) / dt)
    estimate, sizes, actions = np.zeros(model.nstates), [], []
    for step in range(waiting + steps):
        action = np.clip(-regulator @ estimate * (step >= waiting), -1, 1)
        surprise = observation - at_rest - model.C @ estimate
        estimate = model.A @ estimate + model.B @ action + observer @ surprise
        observation, *_, info = sim.step(action)
        sizes.append(np.sqrt(2 * info["energy"]))
        actions.append(action)

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "time", "ylabel": "distance from the steady flow"})
    axes.semilogy(dt * np.arange(len(sizes)), sizes)
    axes.axvline(case.waiting, color="0.6")
    figure.savefig(plot)
    first, last = sizes[waiting - 1], max(sizes[-steps // 20 :])
    print(f"The disturbance falls from {first:.2g} to {last:.2g}, by {first / last:,.0f} times.")
    print(f"The largest action is {np.abs(actions).max():.2g} of the limit.")
    return last / first


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=list(CASES), default="CylinderRotary")
    parser.add_argument("--duration", type=float, help="of control; default: 150, or 35")
    parser.add_argument("--plot", type=Path, default=Path("lqg.png"))
    main(**vars(parser.parse_args()))
