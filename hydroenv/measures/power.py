"""The actuators' power, as a coefficient that adds to drag.

An actuator gives 2 c (the integral of g . (sigma n - |u|^2 n / 2) + (f, u)), where c is its
control, g and f are the velocity and the force that it adds, and n points out of the fluid. All
that multiplies c is called its load here.

Much of a load is the inertia of the fluid that the actuator accelerates. BDF2 overstates that in
one time step, and takes the excess back in the next. Times the control at those two moments, the
errors do not cancel: a jet that flips would get several times its true power. So the work of each
time step is found from the impulse that the step really gave, along the control's way.
"""

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Control
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.traction import traction_row
from hydroenv.stepping.ipcs import BDF2


class SignedPower(Quantity):
    """All that the actuators put into the flow. It closes the balance of its energy."""

    reads_inputs = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        physics, self._count = site.physics, len(site.physics.controls)
        self.responds = any(control.variable == "velocity" for control in physics.controls)
        self.needs_resolved_lags = self.responds
        crossed = np.any([physics.boundary.fluxes(c.velocity) for c in physics.controls], axis=0)
        # What crosses a wall carries the kinetic energy of a velocity that the inputs prescribe.
        edges = Edges(physics.mesh, np.flatnonzero(crossed), points=4)
        moves = np.array([edges.value @ each.velocity for each in physics.inputs])
        self._inflow = (edges.value @ physics.inflow).ravel()
        self._moves = csr_array(moves.reshape(len(moves), -1))
        outflow = edges.weight * (moves[: self._count] * edges.normal).sum(axis=2)
        self._outflow = csr_array(np.repeat(outflow, 2, axis=1))

    def rows(self) -> csr_array:
        return csr_array(vstack([self._work(control) for control in self.site.physics.controls]))

    def uncontrolled(self, history: History) -> float:
        """Return any load: without control it is multiplied by 0."""
        return 0.0

    def value(self, series: Series) -> np.ndarray:
        """Return at each moment the mean of the time steps on either side of it."""
        controls = series.inputs[..., : self._count]
        loads = self._loads(series)
        if len(loads) == 1:
            return _total(self._mean_power(controls * loads, controls * loads)[0])
        mean_loads = _mean_over_steps(loads)
        powers, _, _ = self._mean_power(controls[:-1] * mean_loads, controls[1:] * mean_loads)
        before, after = _steps_around_moments(series)
        of_steps = _total(powers)
        return (
            np.take_along_axis(of_steps, before, 0) + np.take_along_axis(of_steps, after, 0)
        ) / 2

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        controls = series.inputs[..., : self._count]
        mean_loads = _mean_over_steps(self._loads(series))
        to_steps = np.zeros_like(to_value[1:])
        environments = np.arange(to_value.shape[1])
        for steps in _steps_around_moments(series):
            np.add.at(to_steps, (steps[..., 0], environments), to_value / 2)

        _, by_first, by_last = self._mean_power(
            controls[:-1] * mean_loads, controls[1:] * mean_loads
        )
        to_first = to_steps * by_first
        to_last = to_steps * by_last
        to_loads = _mean_over_steps_transposed(to_first * controls[:-1] + to_last * controls[1:])
        to_velocity = -2 * _times(to_loads, self._outflow) * self._velocity(series)
        to_inputs = _times(to_velocity, self._moves.T)
        to_inputs[:-1, :, : self._count] += to_first * mean_loads
        to_inputs[1:, :, : self._count] += to_last * mean_loads
        return to_loads, to_inputs

    def _mean_power(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each actuator's mean over a time step, in which its power goes linearly from
        `first` to `last`, and the derivatives by those two."""
        half = np.full(first.shape, 0.5)
        return (first + last) / 2, half, half

    def _loads(self, series: Series) -> np.ndarray:
        return series.readings - _times(self._velocity(series) ** 2, self._outflow.T)

    def _velocity(self, series: Series) -> np.ndarray:
        return self._inflow + _times(series.inputs, self._moves)

    def _work(self, control: Control) -> csr_array:
        physics = self.site.physics
        moved = np.flatnonzero(control.velocity[physics.mesh.facets].any(axis=(1, 2)))
        pushed = (physics.operators.mass @ control.force).reshape(1, -1)
        by_walls = -traction_row(physics, moved, control.velocity)
        return 2 * (by_walls + physics.layout.rows(velocity=pushed))


class Power(SignedPower):
    """The same, of those actuators alone that drive the flow: braking earns nothing."""

    def _mean_power(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the mean of the positive part, and its derivatives."""
        if self.site.physics.balanced:  # One pump serves them all.
            first = self._shared_out(first)
            last = self._shared_out(last)
        positive = np.maximum(first, 0) + np.maximum(last, 0)
        swing = np.abs(first) + np.abs(last)
        share_of_step = positive / np.where(swing > 0, swing, 1)
        by_first, by_last = (
            share_of_step * ((end > 0) - np.where(end > 0, 1, -1) * share_of_step / 2)
            for end in (first, last)
        )
        return share_of_step * positive / 2, by_first, by_last

    def _shared_out(self, powers: np.ndarray) -> np.ndarray:
        """Give each actuator the mean of all. A span's segments come as environments, in a row."""
        segments = self.site.flow.segments
        together = powers.reshape(len(powers), -1, segments * self._count)
        mean = _total(together) / together.shape[-1]
        return np.broadcast_to(mean, together.shape).reshape(powers.shape)


def _mean_over_steps(loads: np.ndarray) -> np.ndarray:
    """Return [step, ...] each time step's impulse over its length, from the loads at its ends.

    BDF2's rate of change is 3/2 of the last step's mean rate, less 1/2 of the one before it.
    """
    means = loads.copy()
    for step in range(1, len(loads)):
        means[step] = (loads[step] + BDF2[2] * means[step - 1]) / BDF2[0]
    return means[1:]


def _mean_over_steps_transposed(to_means: np.ndarray) -> np.ndarray:
    to_loads = np.concatenate([np.zeros_like(to_means[:1]), to_means])
    for step in reversed(range(1, len(to_loads))):
        to_loads[step] /= BDF2[0]
        to_loads[step - 1] += BDF2[2] * to_loads[step]
    return to_loads


def _steps_around_moments(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Return [moment, environment, 1] the number of the time step before each, and after each.

    At either end of an environment's own steps, both are the one step that is there.
    """
    last_step = (np.count_nonzero(series.weights, axis=0)[:, None] - 2).clip(min=0)
    moments = np.arange(len(series.weights))[:, None, None]
    return (moments - 1).clip(0, last_step), moments.clip(0, last_step)


def _total(values: np.ndarray) -> np.ndarray:
    """Sum the last axis in one order, so that no bit depends on the batch."""
    return values.cumsum(axis=-1)[..., -1:]


def _times(values: np.ndarray, matrix: csr_array) -> np.ndarray:
    """`values @ matrix` along the last axis. Sparse, so that no bit depends on the batch."""
    flat = values.reshape(values.shape[0] * values.shape[1], -1) @ matrix
    return flat.reshape(*values.shape[:2], matrix.shape[1])
