"""Fourier collocation along a span. An array's last axis is that of the planes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Planes:
    """Each belongs wholly to one of the segments."""

    length: float
    count: int
    segments: int = 1

    @property
    def spacing(self) -> float:
        return self.length / self.count

    @property
    def z(self) -> np.ndarray:
        return (np.arange(self.count) + 0.5) * self.spacing

    @property
    def centres(self) -> np.ndarray:
        """[segment] the z of each one's middle."""
        return (np.arange(self.segments) + 0.5) * self.length / self.segments

    @cached_property
    def wavenumbers(self) -> np.ndarray:
        """[mode] 0, and then each for its cosine and its sine, while the planes can tell them."""
        return 2 * np.pi / self.length * (np.arange(1, self.count + 1) // 2)

    @cached_property
    def modes(self) -> np.ndarray:
        """[mode, plane] an orthonormal basis."""
        return self._modes_at(self.z).T

    @cached_property
    def slope(self) -> np.ndarray:
        """[plane, plane] d/dz.

        An even number of planes has a last cosine with no sine for its slope. Left at 0, that
        mode would feel no viscosity or pressure along z, so it stands in for its own slope. Every
        term is in weak form, and keeps its sign and its energy with any such matrix.
        """
        last = self.modes[-1] * (self.count % 2 == 0)
        return self.at(self.z, sloped=True) + self.wavenumbers[-1] * np.outer(last, last)

    def at(self, z: np.ndarray, sloped: bool = False) -> np.ndarray:
        """[point, plane] the weights of a field's value at any z, or of its slope."""
        weights = self._modes_at(z, sloped) @ self.modes
        return np.where(np.abs(weights) > 1e-13 * (1 + sloped / self.spacing), weights, 0)

    def spread(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        """[..., entry, plane] from [..., segment * entry], and so many more that all share."""
        own, rest = np.split(values, [values.shape[-1] - shared], axis=-1)
        own = own.reshape(*own.shape[:-1], self.segments, own.shape[-1] // self.segments).mT
        own = own.repeat(self.count // self.segments, axis=-1)
        return np.concatenate([own, rest[..., None].repeat(self.count, axis=-1)], axis=-2)

    def summed(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        """The transpose of `spread`."""
        own, rest = np.split(values, [values.shape[-2] - shared], axis=-2)
        own = own.reshape(*own.shape[:-1], self.segments, self.count // self.segments).sum(axis=-1)
        return np.concatenate([own.mT.reshape(*own.shape[:-2], -1), rest.sum(axis=-1)], axis=-1)

    def by_segment(self, values: np.ndarray) -> np.ndarray:
        """[..., segment * entry] the means of [..., entry, plane]."""
        return self.summed(values) * (self.segments / self.count)

    def _modes_at(self, z: np.ndarray, sloped: bool = False) -> np.ndarray:
        """[point, mode]"""
        number, beta = np.arange(self.count), self.wavenumbers
        is_sine = (number > 0) & (number % 2 == 0)
        is_paired = is_sine | np.roll(is_sine, -1)
        phases = np.outer(z % self.length - self.spacing / 2, beta) - is_sine * np.pi / 2
        waves = -beta * np.sin(phases) if sloped else np.cos(phases)
        return waves * np.sqrt((1 + is_paired) / self.count)


def at_each(z: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[z * point, 3] some points of a plane, at one z after another."""
    return np.column_stack([np.tile(points, (len(z), 1)), z.repeat(len(points))])
