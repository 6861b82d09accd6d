"""Holding a flow rate in Firedrake."""

from collections.abc import Callable
from typing import Any

from hydroenv.fem import forms
from hydroenv.fem.physics import Physics
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver


def flow_rate_holder(
    physics: Physics,
    spaces: Spaces,
    implicit: Callable[[Any, Any], fd.Form],
    velocity: fd.Function,
    drive: fd.Function,
) -> Callable[[], None]:
    """A function that adds so much of the response to a drive as the flow rate lacks.

    Args:
        implicit: The momentum equation's bilinear form.
    """
    assert physics.flow_rate
    along, integral = fd.Constant(physics.flow_rate.direction), physics.flow_rate.integral
    response, at_rest = fd.Function(spaces.V), fd.Function(spaces.V)
    more, flow = fd.Function(drive.function_space()), forms.mass(velocity, along)
    respond, _ = constrained_solver(
        physics.boundary,
        spaces,
        lambda u, v: implicit(u, v) - forms.mass(along, v),
        at_rest,
        response,
    )
    respond()
    gain = 1 / float(fd.assemble(forms.mass(response, along)))

    def hold() -> None:
        set_constant(more, gain * (integral - fd.assemble(flow)))
        velocity.assign(velocity + more * response)
        drive.assign(drive + more)

    return hold
