"""Steady rolls by a method that shares nothing with the package: Newton's, on the stream function,
the vorticity and the temperature at Chebyshev's points in half a period."""

import numpy as np
from scipy.linalg import solve


def chebyshev(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The points in [0, 1], and the matrix that differentiates."""
    x = (1 - np.cos(np.pi * np.arange(count) / (count - 1))) / 2
    weights = (-1.0) ** np.arange(count) * np.pad(np.ones(count - 2), 1, constant_values=0.5)
    slopes = weights / weights[:, None] / (x[:, None] - x + np.eye(count))
    return x, slopes - np.diag(slopes.sum(axis=1))


def nusselt_numbers(
    rayleighs: list[float], prandtl: float, width: float, n: int = 23
) -> list[float]:
    """At each of some ascending Rayleigh numbers, of which the first is about 5,000."""
    (line, d), unit = chebyshev(n), np.eye(n)
    x, y = line.repeat(n), np.tile(line, n)
    dx, dy, one = np.kron(d, unit) * 2 / width, np.kron(unit, d), np.eye(n * n)
    laplacian, zero = dx @ dx + dy @ dy, 0 * one
    on_plate, on_side = (y % 1 == 0)[:, None], (x % 1 == 0)[:, None]
    is_edge = np.tile((on_plate | on_side).ravel(), 3)
    # The plates have no slip and a temperature. Each side is a mirror.
    conditions = np.block(
        [
            [one, zero, zero],
            [dy * (on_plate & ~on_side), one * on_side, zero],
            [zero, zero, np.where(on_plate, one, dx)],
        ]
    )
    given = np.concatenate([0 * y, 0 * y, 1.0 * (y == 0)])

    psi = -6 * np.sin(np.pi * x) * np.sin(np.pi * y) ** 2
    warm = 1 - y + 0.25 * np.cos(np.pi * x) * np.sin(np.pi * y)
    state, found = np.concatenate([psi, -laplacian @ psi, warm]), []
    for rayleigh in rayleighs:  # In the units of diffusion.
        for _ in range(12):
            psi, omega, warm = state.reshape(3, -1)
            carried = (dy @ psi)[:, None] * dx - (dx @ psi)[:, None] * dy
            frozen = np.block(
                [
                    [laplacian, one, zero],
                    [zero, carried - prandtl * laplacian, -rayleigh * prandtl * dx],
                    [zero, zero, carried - laplacian],
                ]
            )
            residual = np.where(is_edge, conditions @ state - given, frozen @ state)
            for row, f in [(1, omega), (2, warm)]:
                by_base_flow = (dx @ f)[:, None] * dy - (dy @ f)[:, None] * dx
                frozen[row * n * n : (row + 1) * n * n, : n * n] = by_base_flow
            change = solve(np.where(is_edge[:, None], conditions, frozen), residual, assume_a="gen")
            state = state - change
            if np.abs(change[-n * n :]).max() < 1e-6:
                break
        flux = np.polynomial.Chebyshev.fit(line, -(dy @ state[-n * n :])[y == 0], n - 1).integ()
        found.append(float(flux(1) - flux(0)))
    return found
