"""Convection in the square box by a method that shares nothing with the package: Fourier series in
x and z, Chebyshev's points in y, and no pressure (Kim, Moin and Moser 1987).

Fields are u, v, w and the departure from the conducting temperature: [field, x, z, y] at the
points, and [field, wave, y] as modes.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.fft import fftfreq, irfft2, rfft2, rfftfreq

from verification.spectral import chebyshev

SIDE, POINTS, HEIGHTS, DT = np.pi, 24, 15, 0.1
PRANDTL = 0.7


def nusselt_numbers(
    rayleigh: float, warmth: Callable[..., np.ndarray], duration: int
) -> np.ndarray:
    """The mean of each time unit, from a fluid at rest with a pattern of warmth in x and z."""
    box = _Box(rayleigh)
    line = np.arange(POINTS) * SIDE / POINTS
    start = np.zeros((4, POINTS, POINTS, HEIGHTS))
    start[3] = warmth(line[:, None], line)[..., None]
    start[3] += 0.01 * np.random.default_rng(0).normal(size=start[3].shape)
    before = now = box.modes(start * np.sin(np.pi * box.y))
    fluxes = []
    for _ in range(round(duration / DT)):  # Backward differences, with extrapolated forces.
        fields = box.points(2 * now - before)
        before, now = now, box.solve((2 * now - before / 2) / DT + box.forces(fields))
        fluxes.append((fields[1] * fields[3]).mean(axis=(0, 1)))
    profiles = np.reshape(fluxes, (duration, -1, HEIGHTS)).mean(axis=1)
    carried = [Chebyshev.fit(box.y, each, HEIGHTS - 1).integ(lbnd=0)(1) for each in profiles]
    return 1 + np.sqrt(rayleigh * PRANDTL) * np.array(carried)


class _Box:
    def __init__(self, rayleigh: float) -> None:
        self.y, self._d = chebyshev(HEIGHTS)
        numbers = np.meshgrid(fftfreq(POINTS), rfftfreq(POINTS), indexing="ij")
        self._kept = np.max(np.abs(numbers), axis=0) < 1 / 3  # No product aliases onto these.
        self._ia, self._ib = (2j * np.pi * POINTS / SIDE * n[self._kept, None] for n in numbers)
        self._k2 = -(self._ia**2 + self._ib**2).real

        unit, plates = np.eye(HEIGHTS), [0, HEIGHTS - 1]
        laplacian = self._d @ self._d - self._k2[..., None] * unit
        viscous, conductive = (
            1.5 / DT * unit - diffusivity * laplacian
            for diffusivity in np.array([PRANDTL, 1]) / np.sqrt(rayleigh * PRANDTL)
        )
        viscous[:, plates] = conductive[:, plates] = unit[plates]
        # On the Laplacian of v, and v, which has two conditions at each plate.
        coupled = np.block([[viscous, 0 * viscous], [0 * viscous - unit, laplacian]])
        edges = [*plates, HEIGHTS, -1]
        coupled[:, edges] = np.hstack([np.zeros((4, HEIGHTS)), [*self._d[plates], *unit[plates]]])
        for_u, for_v = np.linalg.inv(viscous), np.linalg.inv(coupled)[:, HEIGHTS:, :HEIGHTS]
        self._inverses = np.array([for_u, for_v, for_u, np.linalg.inv(conductive)])
        self._inverses[..., plates] = 0

    def modes(self, fields: np.ndarray) -> np.ndarray:
        return rfft2(fields, axes=(1, 2))[:, self._kept]

    def points(self, modes: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(modes), *self._kept.shape, HEIGHTS), complex)
        whole[:, self._kept] = modes
        return irfft2(whole, axes=(1, 2))

    def forces(self, fields: np.ndarray) -> np.ndarray:
        """Convection; buoyancy; and the conducting profile as v carries it."""
        fluxes = self.modes(np.array([u * f for u, f in product(fields[:3], fields)]))
        x, y, z = np.split(fluxes, 3)
        forces = -self._ia * x - y @ self._d.T - self._ib * z
        forces[[1, 3]] += self.modes(fields[[3, 1]])
        return forces

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """The double curl rids v's equation of the pressure. Continuity then gives the part of u
        and w on which that acts."""
        loads[1] = -self._k2 * loads[1] - (self._ia * loads[0] + self._ib * loads[2]) @ self._d.T
        parts = self._inverses @ np.stack([loads.real, loads.imag], axis=-1)
        u, v, w, warmth = parts @ [1, 1j]
        excess = (self._ia * u + v @ self._d.T + self._ib * w) / np.where(self._k2, self._k2, 1)
        return np.array([u + self._ia * excess, v, w + self._ib * excess, warmth])
