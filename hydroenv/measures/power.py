"""The actuators' power, as a coefficient that adds to drag.

An actuator's power is 2 c (the integral of g . (sigma n - |u|^2 n / 2) + (f, u)), where c is its
control, g and f are the velocity and the force that it adds, and n points out of the fluid. The
factor that multiplies c is called the actuator's load here. An actuator that adds the pressure g on
an open boundary is a pump, whose power is 2 c (the integral of -g u . n).

Much of a load is the inertia of the fluid that the actuator accelerates. BDF2 overstates that
inertia in one substep, and takes the excess back in the next. Multiplied by the control at those
two moments, the errors do not cancel: a jet that flips would get several times its true power. So
the work of each substep is the impulse that the substep really gave, times the control during it.
"""

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges
from hydroenv.fem.inputs import Control
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.traction import traction_row
from hydroenv.runtime.arrays import ordered_sum
from hydroenv.spec.flow import check_actuated
from hydroenv.stepping.ipcs import BDF2


class SignedPower(Quantity):
    """The net power that the actuators put into the flow. It closes the flow's energy balance."""

    reads_inputs = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        physics = site.physics
        check_actuated(site.flow, "The power")
        self._num_controls = len(physics.controls)
        self.responds = any(control.does_work for control in physics.controls)
        self.needs_resolved_lags = self.responds
        # Driving fluid at the speed U takes a power of the order of U^3.
        speeds = [_top_speed(control) for control in physics.controls]
        self.allowance = max(float(np.sum(np.power(speeds, 3))), 1.0)

        # Fluid that crosses a wall carries kinetic energy. Its velocity there is prescribed, so it
        # follows from the inputs. It is evaluated at the quadrature points of the crossed facets.
        fluxes = [physics.boundary.fluxes(control.velocity) for control in physics.controls]
        crossed_facets = np.flatnonzero(np.any(fluxes, axis=0))
        edges = Edges(physics.mesh, crossed_facets, points=4)
        velocities = np.array([edges.value @ flow_input.velocity for flow_input in physics.inputs])
        self._steady_velocity = (edges.value @ physics.inflow).ravel()
        self._input_velocities = csr_array(velocities.reshape(len(velocities), -1))
        # [control, point] the volume flux out of the fluid, then repeated for u and for v.
        outflow = edges.weight * (velocities[: self._num_controls] * edges.normal).sum(axis=2)
        self._outflow = csr_array(np.repeat(outflow, 2, axis=1))

    def rows(self) -> csr_array:
        rows = [self._load_row(control) for control in self.site.physics.controls]
        return csr_array(vstack(rows))

    def uncontrolled(self, history: History) -> float:
        """Return loads of 0. Any value would do, since the uncontrolled flow multiplies it by 0."""
        return 0.0

    def value(self, series: Series) -> np.ndarray:
        """Return at each moment the mean power of the substeps on either side of it.

        A series of a single moment has no substeps, and gets the instantaneous power.
        """
        controls = series.inputs[..., : self._num_controls]
        loads = self._loads(series)
        if len(loads) == 1:
            powers, _, _ = self._mean_power(controls * loads, controls * loads)
            return ordered_sum(powers)
        mean_loads = _mean_over_steps(loads)
        powers, _, _ = self._mean_power(controls[:-1] * mean_loads, controls[1:] * mean_loads)
        step_powers = ordered_sum(powers)
        step_before, step_after = _steps_around_moments(series)
        power_before = np.take_along_axis(step_powers, step_before, 0)
        power_after = np.take_along_axis(step_powers, step_after, 0)
        return (power_before + power_after) / 2

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        controls = series.inputs[..., : self._num_controls]
        mean_loads = _mean_over_steps(self._loads(series))
        to_step_powers = np.zeros_like(to_value[1:])
        environments = np.arange(to_value.shape[1])
        for steps in _steps_around_moments(series):
            np.add.at(to_step_powers, (steps[..., 0], environments), to_value / 2)

        _, by_first, by_last = self._mean_power(
            controls[:-1] * mean_loads, controls[1:] * mean_loads
        )
        to_first = to_step_powers * by_first
        to_last = to_step_powers * by_last
        to_loads = _mean_over_steps_transposed(to_first * controls[:-1] + to_last * controls[1:])
        to_velocity = -2 * _sparse_product(to_loads, self._outflow) * self._wall_velocity(series)
        to_inputs = _sparse_product(to_velocity, self._input_velocities.T)
        to_inputs[:-1, :, : self._num_controls] += to_first * mean_loads
        to_inputs[1:, :, : self._num_controls] += to_last * mean_loads
        return to_loads, to_inputs

    def _mean_power(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each actuator's mean power over a substep, and its derivatives by both arguments.

        Within the substep, the power goes linearly from `first` to `last`.
        """
        half = np.full(first.shape, 0.5)
        return (first + last) / 2, half, half

    def _loads(self, series: Series) -> np.ndarray:
        """Return [step, environment, actuator] the loads, with their flux of kinetic energy."""
        return series.readings - _sparse_product(self._wall_velocity(series) ** 2, self._outflow.T)

    def _wall_velocity(self, series: Series) -> np.ndarray:
        """Return [step, environment, point * 2] the velocity where fluid crosses a wall."""
        return self._steady_velocity + _sparse_product(series.inputs, self._input_velocities)

    def _load_row(self, control: Control) -> csr_array:
        """Return the row for the part of a control's load that is linear in the fields."""
        physics = self.site.physics
        moving_facets = np.flatnonzero(control.velocity[physics.mesh.facets].any(axis=(1, 2)))
        by_walls = -traction_row(physics, moving_facets, control.velocity)
        force_weights = (physics.operators.mass @ control.force + control.load).reshape(1, -1)
        by_force = physics.layout.rows(velocity=force_weights)
        return 2 * (by_walls + by_force)


class Power(SignedPower):
    """The power of only those actuators that drive the flow. Braking recovers no energy."""

    def _mean_power(self, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the mean of the power's positive part over a substep, and its two derivatives."""
        if self.site.physics.balanced:  # One pump serves all the actuators.
            first = self._mean_over_actuators(first)
            last = self._mean_over_actuators(last)
        positive_sum = np.maximum(first, 0) + np.maximum(last, 0)
        absolute_sum = np.abs(first) + np.abs(last)
        # The fraction of the substep in which the power is positive.
        fraction = positive_sum / np.where(absolute_sum > 0, absolute_sum, 1)

        def derivative_by(end: np.ndarray) -> np.ndarray:
            is_positive = end > 0
            sign = np.where(is_positive, 1, -1)
            return fraction * (is_positive - sign * fraction / 2)

        return fraction * positive_sum / 2, derivative_by(first), derivative_by(last)

    def _mean_over_actuators(self, powers: np.ndarray) -> np.ndarray:
        """Replace each actuator's power by the mean over all the actuators of its environment.

        A span's segments arrive as consecutive environments, and are averaged together.
        """
        num_actuators = self.site.flow.segments * self._num_controls
        by_environment = powers.reshape(len(powers), -1, num_actuators)
        mean = ordered_sum(by_environment) / num_actuators
        return np.broadcast_to(mean, by_environment.shape).reshape(powers.shape)


def _top_speed(control: Control) -> float:
    """Return the speed that a control at its limit gives the fluid, by Bernoulli for a pressure."""
    if control.variable == "pressure":
        return float(np.sqrt(2 * control.limit * np.abs(control.prescribed).max()))
    return control.limit * np.hypot(*control.velocity.T).max()


def _mean_over_steps(loads: np.ndarray) -> np.ndarray:
    """Return [step, ...] each substep's impulse divided by dt, from the loads at its ends.

    BDF2's rate of change is 3/2 of the last step's mean rate, less 1/2 of the one before it. The
    loads are related to their means in the same way, and that relation is solved for one mean after
    another. The mean before the first substep is not known, and the first load stands in for it.
    """
    means = loads.copy()
    for step in range(1, len(loads)):
        means[step] = (loads[step] + BDF2[2] * means[step - 1]) / BDF2[0]
    return means[1:]


def _mean_over_steps_transposed(to_means: np.ndarray) -> np.ndarray:
    """Return the sensitivity to the loads from that to the result of `_mean_over_steps`."""
    to_loads = np.concatenate([np.zeros_like(to_means[:1]), to_means])
    for step in reversed(range(1, len(to_loads))):
        to_loads[step] /= BDF2[0]
        to_loads[step - 1] += BDF2[2] * to_loads[step]
    return to_loads


def _steps_around_moments(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Return [moment, environment, 1] the index of the substep before each moment, and after it.

    At the start and at the end of an environment's interval, both are the one adjacent substep.
    """
    # An environment with n substeps has n + 1 moments of nonzero weight. The rest are padding.
    last_step = (np.count_nonzero(series.weights, axis=0)[:, None] - 2).clip(min=0)
    moments = np.arange(len(series.weights))[:, None, None]
    return (moments - 1).clip(0, last_step), moments.clip(0, last_step)


def _sparse_product(values: np.ndarray, matrix: csr_array) -> np.ndarray:
    """Return `values @ matrix`. The product is sparse, so that no bit depends on the batch."""
    flat = values.reshape(values.shape[0] * values.shape[1], -1) @ matrix
    return flat.reshape(*values.shape[:2], matrix.shape[1])
