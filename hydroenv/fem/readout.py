"""What an engine measures at every step, without knowing what it means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.fields import Fields
from hydroenv.fem.operators import Operators
from hydroenv.fem.quadratics import Quadratic


@dataclass(frozen=True, eq=False)
class Readout:
    """Forms on the present fields. The readings are the linear ones, and then the quadratic ones.

    Attributes:
        rows: [reading, value] on the values of `Fields`.

    A span has all of those readings for one segment after another, as means over its planes.
    """

    rows: csr_array
    quadratics: Sequence[Quadratic] = ()

    @property
    def size(self) -> int:
        return self.rows.shape[0] + sum(each.size for each in self.quadratics)

    def linear(self, flows: Iterable[Fields]) -> np.ndarray:
        """[flow, row] in double precision; with a span, [flow, row, plane]."""
        touched, rows = self._gathered
        values = np.array([fields.values[touched] for fields in flows])
        return (rows @ values.T).T if values.ndim == 2 else np.array([rows @ own for own in values])

    def read(self, flows: Sequence[Fields], operators: Operators) -> np.ndarray:
        """[flow, reading] as an engine would give them."""
        if span := flows[0].layout.span:
            return span.by_segment(np.array([self.read(f.planes, operators).T for f in flows]))
        quadratic = [[each.read(fields, operators) for fields in flows] for each in self.quadratics]
        return np.hstack([self.linear(flows), *quadratic])

    @cached_property
    def _gathered(self) -> tuple[np.ndarray, csr_array]:
        """Only the values that a row touches are ever fetched."""
        touched = np.unique(self.rows.indices)
        return touched, self.rows[:, touched]


@dataclass(frozen=True, eq=False)
class Series:
    """Some environments at each step of an interval, from its start on. One that took fewer steps
    than the others stays at its last, with no weight.

    Attributes:
        readings, inputs: [step, environment, ...]
        time, weights: [step, environment] the latter of the trapezoid rule, for a mean.
    """

    readings: np.ndarray
    inputs: np.ndarray
    time: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, samples: Sequence[np.ndarray] | np.ndarray, readings: int) -> Self:
        """From each environment's [step, ...]: so many readings, the inputs, and the time."""
        lengths = np.array([len(own) for own in samples])
        steps = np.arange(lengths.max())[:, None]
        padded = np.concatenate(samples)[
            lengths.cumsum() - lengths + np.minimum(steps, lengths - 1)
        ]
        parts = padded[..., :readings], padded[..., readings:-1], padded[..., -1]
        return cls(*parts, weights=trapezoid(lengths - 1))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """[environment, ...] the mean of `values[step, environment, ...]`."""
        weights = self.weights.reshape(self.weights.shape + (1,) * (values.ndim - 2))
        # `sum` picks its order by the array's shape, which would make a bit depend on the others.
        return np.cumsum(weights * values, axis=0)[-1]


def trapezoid(steps: np.ndarray) -> np.ndarray:
    """[step, environment] weights that add up to 1 over each environment's own steps."""
    step = np.arange(steps.max() + 1)[:, None]
    halves = 1.0 * (step < steps) + ((step > 0) & (step <= steps)) + (step + steps == 0)
    return halves / halves.sum(axis=0)
