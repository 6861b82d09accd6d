"""The part of a step that passes a change of the given pressures on to the pressure field."""

from hydroenv.fem.physics import Physics
from hydroenv.fem.pressures import DRIVEN_PRESSURE
from hydroenv.stepping.program.operations import Blend, Operation
from hydroenv.stepping.program.slots import Slots


def follow_given_pressures(physics: Physics, slots: Slots) -> list[Operation]:
    """Return the operations that exchange the pressure's driven part for that of the new inputs.

    In a span, only the inputs' mean along z is passed on. The rest reaches no further into the
    fluid than its wavelength, and is left to the projection.
    """
    if not physics.has_driven_pressure:
        return []
    p = slots.of("pressure")
    driven = slots.of(DRIVEN_PRESSURE.name)
    per_input = physics.input_pressure_fields[slots.order["pressure"]]
    return [
        Blend([p], [p, driven], fixed=(1, -1)),
        *slots.sum(driven, {slots.inputs: per_input}),
        *slots.average_over_span(driven),
        Blend([p], [p, driven], fixed=(1, 1)),
    ]
