"""A flow's declarations, converted from the user's units to the solver's scaled units.

A control and a signal are never converted. Each multiplies a profile, and only that product has a
known dimension. So the whole factor goes into the profile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from hydroenv.spec.body import Body
from hydroenv.spec.flow import Flow, reynolds_of
from hydroenv.spec.heat import Heat
from hydroenv.spec.inputs import Actuator, Boundaries, Disturbance, Noise
from hydroenv.spec.measure import Measure
from hydroenv.spec.scales import (
    ACCELERATION,
    FIELD_DIMENSIONS,
    FLOW_RATE,
    LENGTH,
    NUMBER,
    PER_LENGTH,
    PRESSURE,
    SPEED,
    TIME,
    Dimension,
    Scales,
    decimals_for,
    to_scaled,
    unit_of,
)

# Converting a node's position there and back leaves round-off. Rounded to these decimals of the
# reference length, a node at x = 0.03 again passes a test such as x <= 0.03.
_POSITION_DECIMALS = 13

_Input = TypeVar("_Input", Actuator, Disturbance)


@dataclass(frozen=True)
class ScaledFunction:
    """A user's function of the coordinates, which takes and gives scaled values.

    Attributes:
        func: The user's function. As in `functools.partial`, errors find its name here.
        dimension: The dimension of the function's result.
    """

    func: Callable[..., Any]
    dimension: Dimension
    scales: Scales

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """The function whose signature this object has."""
        return self.func

    def __call__(self, *coordinates: np.ndarray) -> Any:
        length = self.scales.length
        decimals = decimals_for(length, _POSITION_DECIMALS)
        result = self.func(*[np.round(length * values, decimals) for values in coordinates])
        unit = unit_of(self.dimension, self.scales)
        if unit == 1:
            return result
        try:
            if isinstance(result, Sequence):
                return [np.asarray(component, dtype=float) / unit for component in result]
            return np.asarray(result, dtype=float) / unit
        except (TypeError, ValueError):  # Whoever samples the function refuses such a result.
            return result


def scaled_flow(flow: Flow) -> Flow:
    """Return a flow with its equations and measures in scaled units, and with a Reynolds number.

    The meshes, the signals, the sensors, the cost and the window stay in the user's units. They
    are converted where they are read, so that an error can name the user's own places and times.
    """
    scales = flow.scales
    if flow.viscosity is not None:
        flow = replace(flow, reynolds=reynolds_of(flow), viscosity=None)
    if scales is None:
        return flow
    return replace(
        flow,
        scales=None,
        inflow=_each(flow.inflow, SPEED, scales),
        outlets=_outlets(flow, scales),
        span=flow.span and replace(flow.span, length=scaled(flow.span.length, LENGTH, scales)),
        heat=flow.heat and _heat(flow.heat, scales),
        force=scaled(flow.force, ACCELERATION, scales),
        flow_rate=scaled(flow.flow_rate, FLOW_RATE, scales),
        noise=flow.noise and _noise(flow.noise, scales),
        actuators=[_actuator(actuator, scales) for actuator in flow.actuators],
        disturbances=[_with_scaled_profile(entry, scales) for entry in flow.disturbances],
        bodies=[_body(entry, scales) for entry in flow.bodies],
        measures={name: _measure(measure, scales) for name, measure in flow.measures.items()},
        patterns=[scaled(pattern, SPEED, scales) for pattern in flow.patterns],
        action_interval=scaled(flow.action_interval, TIME, scales),
        max_dt=scaled(flow.max_dt, TIME, scales),
        settling_time=scaled(flow.settling_time, TIME, scales),
    )


def scaled(value: Any, dimension: Dimension, scales: Scales) -> Any:
    """Return a number, a vector or a function of the coordinates in scaled units. None stays."""
    if value is None:
        return None
    if callable(value):
        return ScaledFunction(value, dimension, scales)
    if np.ndim(value):
        return tuple(to_scaled(component, dimension, scales) for component in value)
    return to_scaled(value, dimension, scales)


def _each(by_boundary: Any, dimension: Dimension, scales: Scales) -> dict[Any, Any]:
    return {label: scaled(value, dimension, scales) for label, value in by_boundary.items()}


def _outlets(flow: Flow, scales: Scales) -> Any:
    has_pressures = not isinstance(flow.outlets, Sequence)
    return _each(flow.outlets, PRESSURE, scales) if has_pressures else flow.outlets


def _heat(heat: Heat, scales: Scales) -> Heat:
    return replace(
        heat,
        temperatures=_each(heat.temperatures, NUMBER, scales),
        fluxes=_each(heat.fluxes, PER_LENGTH, scales),
        buoyancy=scaled(heat.buoyancy, ACCELERATION, scales),
    )


def _noise(noise: Noise, scales: Scales) -> Noise:
    return replace(
        noise,
        profile=scaled(noise.profile, ACCELERATION, scales),
        correlation_time=scaled(noise.correlation_time, TIME, scales),
    )


def _actuator(actuator: Actuator, scales: Scales) -> Actuator:
    return replace(
        _with_scaled_profile(actuator, scales),
        lag=scaled(actuator.lag, TIME, scales),
        flux=scaled(actuator.flux, FLOW_RATE, scales),
    )


def _with_scaled_profile(flow_input: _Input, scales: Scales) -> _Input:
    dimension = FIELD_DIMENSIONS[flow_input.acts_on]
    if flow_input.boundary is None:  # In the fluid, an input adds to the field's rate of change.
        dimension = Dimension(dimension.length - TIME.length, dimension.speed - TIME.speed)
    return replace(flow_input, profile=scaled(flow_input.profile, dimension, scales))


def _body(entry: Body | Boundaries, scales: Scales) -> Body | Boundaries:
    """Return an entry of `Flow.bodies`. A spring has only pure numbers, and stays as it is."""
    if not isinstance(entry, Body):
        return entry
    return replace(entry, centre=scaled(entry.centre, LENGTH, scales))


def _measure(measure: Measure, scales: Scales) -> Measure:
    is_region = callable(measure.over)
    return replace(
        measure,
        at=scaled(measure.at, LENGTH, scales),
        over=scaled(measure.over, NUMBER, scales) if is_region else measure.over,
        target=scaled(measure.target, measure.field_dimension, scales),
    )
