"""Fourier collocation along a span. The last axis of an array runs over the planes."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.profiles import sample, sample_2d_or_3d, sample_volume
from hydroenv.runtime.arrays import Array, array_module
from hydroenv.runtime.cache import rounded
from hydroenv.spec.inputs import Profile
from hydroenv.spec.span import Span

SPANWISE = "spanwise"
"""The name of the variable w, the velocity along z."""
# The fraction of w's rate that is added to the rate within a plane. This value was measured to
# keep diagonal rolls steady on 8 to 24 planes.
SHARE_OF_SPANWISE_RATE = 0.5


@dataclass(frozen=True)
class Planes:
    """The copies of the mesh along z. Each plane belongs wholly to one segment of the actuators.

    A flow in two dimensions has `FLAT`, the trivial form of this class. So most code serves both
    kinds of flow without asking which one it has.

    Attributes:
        length: The period along z.
        count: The number of planes.
        segments: The number of segments into which each actuator is cut along z.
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
    def key_parts(self) -> list[np.ndarray | str | float]:
        """The values that the planes add to a flow's key."""
        return ["span", rounded(self.length), self.count]

    def in_each_plane(self, values: ArrayLike) -> np.ndarray:
        """Return values that are the same in all planes, shaped to broadcast over them."""
        return np.asarray(values)[..., None]

    def in_each_segment(self, points: np.ndarray) -> np.ndarray:
        """Return [point, 3] points. Points without a z are repeated at every segment's centre."""
        return points if points.shape[1] == 3 else repeat_at_each_z(self.centres, points)

    def resampled(self, values: np.ndarray, onto: "Planes") -> np.ndarray:
        """Interpolate a field onto the planes of another span of the same length."""
        return values @ self.at(onto.z).T

    def sample_velocity(
        self, profile: Profile, nodes: np.ndarray, name: str
    ) -> dict[str, np.ndarray]:
        """Return the velocity's variables by name, from a function of all the coordinates."""
        values = sample_volume(profile, nodes, self.z, name)
        return {"velocity": values[:, :2], SPANWISE: values[:, 2]}

    def sample_pattern(self, profile: Profile, nodes: np.ndarray) -> np.ndarray:
        """Return [node, component, plane] a velocity, from a function that need not take z."""
        return sample_2d_or_3d(profile, nodes, self.z, "A pattern")

    def overall_rate(self, rates: Array) -> Array:
        """Return the rate that limits the time step, from `rates[variable, ...]`.

        The first variable is the velocity within a plane, and the last is w. Oblique rolls go
        unstable before either of these rates reaches the limit, so part of w's rate is added.
        """
        xp = array_module(rates)
        return xp.maximum(xp.amax(rates, 0), rates[0] + SHARE_OF_SPANWISE_RATE * rates[-1])

    @property
    def spacing(self) -> float:
        """The distance between neighbouring planes."""
        return self.length / self.count

    @property
    def z(self) -> np.ndarray:
        """The z of each plane."""
        return (np.arange(self.count) + 0.5) * self.spacing

    @property
    def centres(self) -> np.ndarray:
        """The z of each segment's centre."""
        return (np.arange(self.segments) + 0.5) * self.length / self.segments

    @cached_property
    def wavenumbers(self) -> np.ndarray:
        """The wavenumber of each Fourier mode.

        The first mode is the mean. A cosine and a sine follow for each wavenumber, until there are
        as many modes as planes.
        """
        return 2 * np.pi / self.length * (np.arange(1, self.count + 1) // 2)

    @cached_property
    def modes(self) -> np.ndarray:
        """The [mode, plane] orthonormal basis of Fourier modes."""
        return self._modes_at(self.z).T

    @cached_property
    def slope(self) -> np.ndarray:
        """The [plane, plane] matrix of d/dz.

        An even number of planes has a last cosine with no sine for its derivative. With a
        derivative of 0, that mode would feel no viscosity or pressure along z. So the cosine stands
        in for its own derivative. Every term is in weak form, and keeps its sign and its energy
        with any such matrix.
        """
        unpaired_cosine = self.modes[-1] * (self.count % 2 == 0)
        stand_in = self.wavenumbers[-1] * np.outer(unpaired_cosine, unpaired_cosine)
        return self.at(self.z, derivative=True) + stand_in

    def at(self, z: np.ndarray, derivative: bool = False) -> np.ndarray:
        """Return [point, plane] the weights that interpolate a field, or its d/dz, at any z."""
        weights = self._modes_at(z, derivative) @ self.modes
        round_off = 1e-13 * (1 + derivative / self.spacing)
        return np.where(np.abs(weights) > round_off, weights, 0)

    def spread(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        """Copy each segment's values to the segment's planes.

        Args:
            values: [..., segment * entry + shared] the entries of one segment after another, and
                then the entries that all segments share.
            shared: The number of shared entries.

        Returns:
            [..., entry + shared, plane] the values in each plane.
        """
        segment_values, shared_values = np.split(values, [values.shape[-1] - shared], axis=-1)
        batch_shape = values.shape[:-1]
        num_entries = segment_values.shape[-1] // self.segments
        by_segment = segment_values.reshape(*batch_shape, self.segments, num_entries).mT
        by_plane = by_segment.repeat(self.count // self.segments, axis=-1)
        shared_by_plane = shared_values[..., None].repeat(self.count, axis=-1)
        return np.concatenate([by_plane, shared_by_plane], axis=-2)

    def summed(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        """Sum [..., entry + shared, plane] over each segment's planes: the transpose of `spread`.

        The last `shared` entries are summed over all planes.

        Returns:
            [..., segment * entry + shared] the sums.
        """
        by_plane, shared_by_plane = np.split(values, [values.shape[-2] - shared], axis=-2)
        batch_shape = values.shape[:-2]
        planes_per_segment = self.count // self.segments
        grouped = by_plane.reshape(*by_plane.shape[:-1], self.segments, planes_per_segment)
        segment_sums = grouped.sum(axis=-1).mT.reshape(*batch_shape, -1)
        return np.concatenate([segment_sums, shared_by_plane.sum(axis=-1)], axis=-1)

    def by_segment(self, values: np.ndarray) -> np.ndarray:
        """Return [..., segment * entry] the means of [..., entry, plane] over each segment."""
        return self.summed(values) * (self.segments / self.count)

    def _modes_at(self, z: np.ndarray, derivative: bool = False) -> np.ndarray:
        """Return [point, mode] the Fourier modes, or their derivatives, at any z."""
        index = np.arange(self.count)
        beta = self.wavenumbers
        is_sine = (index > 0) & (index % 2 == 0)
        is_paired = is_sine | np.roll(is_sine, -1)
        from_first_plane = z % self.length - self.spacing / 2
        phases = np.outer(from_first_plane, beta) - is_sine * np.pi / 2
        waves = -beta * np.sin(phases) if derivative else np.cos(phases)
        return waves * np.sqrt((1 + is_paired) / self.count)


@dataclass(frozen=True)
class _Flat(Planes):
    """The one plane of a flow in two dimensions, whose fields have no axis for it.

    Its truth value is False, so `if physics.span` asks whether a flow has a third dimension.
    """

    dimensions: ClassVar[int] = 2

    def __bool__(self) -> bool:
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def key_parts(self) -> list[np.ndarray | str | float]:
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
        return array_module(rates).amax(rates, 0)

    def spread(self, values: np.ndarray, shared: int = 0) -> np.ndarray:
        return values


FLAT = _Flat(length=1.0, count=1)
"""The planes of every two-dimensional flow."""


def repeat_at_each_z(z: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return [z * point, 3] the points of a plane, repeated at one z after another."""
    return np.column_stack([np.tile(points, (len(z), 1)), z.repeat(len(points))])
