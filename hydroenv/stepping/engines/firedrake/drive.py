"""Holding a flow rate in Firedrake."""

from collections.abc import Callable

from hydroenv.fem import forms
from hydroenv.fem.physics import Physics
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver

from ufl.core.expr import Expr  # isort: skip


def flow_rate_holder(
    physics: Physics,
    spaces: Spaces,
    implicit: Callable[[Expr, Expr], fd.Form],
    velocity: fd.Function,
    drive: fd.Function,
) -> Callable[[], None]:
    """Return a function that restores the flow rate after the momentum equation is solved.

    A step's response to the drive is linear, and is found once here. The function adds the
    multiple of that response which makes up the flow rate's deficit.

    Args:
        implicit: The momentum equation's bilinear form.
        velocity: The new velocity, which the function corrects.
        drive: The mean pressure gradient, which the function corrects too.
    """
    assert physics.flow_rate
    direction = fd.Constant(physics.flow_rate.direction)
    target_integral = physics.flow_rate.integral
    response = fd.Function(spaces.V)
    at_rest = fd.Function(spaces.V)
    drive_change = fd.Function(drive.function_space())
    velocity_integral = forms.mass(velocity, direction)
    solve_for_response, _ = constrained_solver(
        physics.boundary,
        spaces,
        residual=lambda u, v: implicit(u, v) - forms.mass(direction, v),
        lifting=at_rest,
        velocity=response,
    )
    solve_for_response()
    gain = 1 / float(fd.assemble(forms.mass(response, direction)))

    def hold() -> None:
        deficit = target_integral - fd.assemble(velocity_integral)
        set_constant(drive_change, gain * deficit)
        velocity.assign(velocity + drive_change * response)
        drive.assign(drive + drive_change)

    return hold
