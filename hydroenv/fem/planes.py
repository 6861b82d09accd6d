"""Fourier collocation along a span. An array's last axis is that of the planes."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.profiles import sample, sample_either, sample_volume
from hydroenv.runtime.arrays import Array, library_of
from hydroenv.runtime.cache import rounded
from hydroenv.spec.inputs import Profile
from hydroenv.spec.span import Span

SPANWISE = "spanwise"
"""The name of the variable w, the velocity along z."""
# The share of w's rate that adds to the rate within a plane. Measured: it keeps diagonal rolls
# still on 8 to 24 planes.
_SHARE_OF_SPANWISE_RATE = 0.5


@dataclass(frozen=True)
class Planes:
    """The copies of the mesh along z. Each plane belongs wholly to one segment of the actuators.

    A flow in two dimensions has `FLAT`, the trivial form of this class. So most code serves both
    kinds of flow without asking which one it has.
    """

    length: float
    count: int
    segments: int = 1
    dimensions: ClassVar[int] = 3

    @staticmethod
    def of(span: Span | None) -> "Planes":
        """Return the planes of a flow's `span`."""
        if span is None:
            return FLAT
        return Planes(float(span.length), int(span.planes), span.segments)

    @property
    def shape(self) -> tuple[int, ...]:
        """The trailing axes that every field gains."""
        return (self.count,)

    @property
    def key_parts(self) -> list[object]:
        """What the planes add to the key of a flow."""
        return ["span", rounded(self.length), self.count]

    def in_each_plane(self, values: ArrayLike) -> np.ndarray:
        """Return values that are the same in all planes, shaped to broadcast over them."""
        return np.asarray(values)[..., None]

    def in_each_segment(self, points: np.ndarray) -> np.ndarray:
        """Return points with a z. Points that have none repeat in the middle of every segment."""
        return points if points.shape[1] == 3 else at_each(self.centres, points)

    def resampled(self, values: np.ndarray, onto: "Planes") -> np.ndarray:
        """Return a field on other planes of the same length."""
        return values @ self.at(onto.z).T

    def sample_velocity(
        self, profile: Profile, nodes: np.ndarray, name: str
    ) -> dict[str, np.ndarray]:
        """Return the velocity's variables from a function of all the coordinates."""
        values = sample_volume(profile, nodes, self.z, name)
        return {"velocity": values[:, :2], SPANWISE: values[:, 2]}

    def sample_pattern(self, profile: Profile, nodes: np.ndarray) -> np.ndarray:
        """Return [node, component, plane] a velocity, from a function that need not take z."""
        return sample_either(profile, nodes, self.z, "A pattern")

    def overall_rate(self, rates: Array) -> Array:
        """Return the rate that limits the time step, from `rates[variable, ...]`.

        The first variable is the velocity within a plane, and the last is w. Oblique rolls go
        unstable before either of those reaches the limit, so part of w's rate is added.
        """
        xp = library_of(rates)
        return xp.maximum(xp.amax(rates, 0), rates[0] + _SHARE_OF_SPANWISE_RATE * rates[-1])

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


@dataclass(frozen=True)
class _Flat(Planes):
    """The one plane of a flow in two dimensions, whose fields have no axis for it.

    It is false, so `if physics.span` asks whether a flow has a third dimension.
    """

    dimensions: ClassVar[int] = 2

    def __bool__(self) -> bool:
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def key_parts(self) -> list[object]:
        return []

    def in_each_plane(self, values: ArrayLike) -> np.ndarray:
        return np.asarray(values)

    def in_each_segment(self, points: np.ndarray) -> np.ndarray:
        return points

    def resampled(self, values: np.ndarray, onto: Planes) -> np.ndarray:
        return values

    def sample_velocity(
        self, profile: Profile, nodes: np.ndarray, name: str
    ) -> dict[str, np.ndarray]:
        return {"velocity": sample(profile, nodes, name)}

    def sample_pattern(self, profile: Profile, nodes: np.ndarray) -> np.ndarray:
        return sample(profile, nodes, "A pattern")

    def overall_rate(self, rates: Array) -> Array:
        return library_of(rates).amax(rates, 0)

    def spread(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        return values


FLAT = _Flat(length=1.0, count=1)


def at_each(z: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[z * point, 3] some points of a plane, at one z after another."""
    return np.column_stack([np.tile(points, (len(z), 1)), z.repeat(len(points))])
