"""The readings that an engine takes at every substep, without knowing what they mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.fields import Fields
from hydroenv.fem.operators import Operators
from hydroenv.fem.quadratics import Quadratic


@dataclass(frozen=True, eq=False)
class Readout:
    """Linear and quadratic forms on the present fields. The linear readings come first.

    With a span, the readings repeat for one segment after another. Each is then the mean over the
    segment's planes.

    Attributes:
        rows: [reading, value] the linear readings, as a matrix on the values of `Fields`.
        quadratics: The quadratic readings.
    """

    rows: csr_array
    quadratics: Sequence[Quadratic] = ()

    @property
    def size(self) -> int:
        """The number of readings in one segment."""
        return self.rows.shape[0] + sum(quadratic.size for quadratic in self.quadratics)

    def linear(self, flows: Iterable[Fields]) -> np.ndarray:
        """Return the linear readings in double precision: [flow, row], or [flow, row, plane]."""
        columns, rows = self._compressed_rows
        values = np.array([fields.values.take(columns, axis=0) for fields in flows], dtype=float)
        if values.ndim == 2:
            return (rows @ values.T).T
        return np.array([rows @ flow_values for flow_values in values])

    def read(self, flows: Sequence[Fields], operators: Operators) -> np.ndarray:
        """Return [flow, reading] all the readings, as an engine would give them."""
        span = flows[0].layout.span
        if span:
            by_plane = [self.read(fields.planes, operators).T for fields in flows]
            return span.by_segment(np.array(by_plane))
        blocks = [self.linear(flows)]
        for quadratic in self.quadratics:
            blocks.append(np.array([quadratic.read(fields, operators) for fields in flows]))
        return np.hstack(blocks)

    @cached_property
    def _compressed_rows(self) -> tuple[np.ndarray, csr_array]:
        """The columns that `rows` uses, and `rows` on only those. No other value is fetched."""
        columns = np.unique(self.rows.indices).astype(np.intp)
        return columns, self.rows[:, columns]


@dataclass(frozen=True, eq=False)
class Series:
    """The time series of several environments over one interval, including its start.

    An environment that took fewer substeps than the others repeats its last sample, with weight 0.

    Attributes:
        readings: [step, environment, reading] the readings of a `Readout`.
        inputs: [step, environment, input] the inputs' values.
        time: [step, environment] the simulated time.
        weights: [step, environment] the trapezoid rule's weights for a mean over the interval.
    """

    readings: np.ndarray
    inputs: np.ndarray
    time: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[np.ndarray] | np.ndarray, readings: int) -> Self:
        """Build a series from each environment's samples.

        Args:
            samples: For each environment, a [step, column] array. Its columns are the readings,
                then the inputs, and last the time.
            readings: The number of readings.
        """
        lengths = np.array([len(environment_samples) for environment_samples in samples])
        first_rows = lengths.cumsum() - lengths
        steps = np.arange(lengths.max())[:, None]
        rows = first_rows + np.minimum(steps, lengths - 1)
        padded = np.concatenate(samples)[rows]
        return cls(
            readings=padded[..., :readings],
            inputs=padded[..., readings:-1],
            time=padded[..., -1],
            weights=trapezoid(lengths - 1),
        )

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return [environment, ...] the mean over time of `values[step, environment, ...]`."""
        weights = self.weights.reshape(self.weights.shape + (1,) * (values.ndim - 2))
        # `sum` chooses its order of addition by the array's shape. An environment's last bit would
        # then depend on the other environments in the batch.
        return np.add.accumulate(weights * values)[-1]


def trapezoid(steps: np.ndarray) -> np.ndarray:
    """Return [step, environment] the trapezoid rule's weights, which sum to 1 for each environment.

    Args:
        steps: [environment] the number of steps. With 0 steps, the first sample has all the weight.
    """
    sample = np.arange(steps.max() + 1)[:, None]
    begins_a_step = sample < steps
    ends_a_step = (sample > 0) & (sample <= steps)
    is_only_sample = sample + steps == 0
    weights = 1.0 * begins_a_step + ends_a_step + is_only_sample
    return weights / weights.sum(axis=0)


@lru_cache(maxsize=64)
def uniform_trapezoid(steps: int, count: int) -> np.ndarray:
    """Return a read-only `trapezoid` for `count` environments that all take the same steps."""
    weights = trapezoid(np.full(count, steps))
    weights.setflags(write=False)
    return weights
