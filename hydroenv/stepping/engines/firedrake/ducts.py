"""The ducts upstream of pressure inlets, in Firedrake: see `fem/inlets.py`."""

from collections.abc import Callable

import numpy as np

from hydroenv.fem.inlets import Section
from hydroenv.fem.physics import Physics
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.blocks import set_constant
from hydroenv.stepping.engines.firedrake.solvers import constrained_solver

from ufl.core.expr import Expr  # isort: skip


class Duct:
    """The term of one inlet's duct in the momentum equation, without the pressure gradient G.

    Attributes:
        free_normal: The unit normal at the inlet's free nodes, and 0 at all other nodes.
    """

    def __init__(self, physics: Physics, spaces: Spaces, section: Section) -> None:
        measure = spaces.measure(section.facets)
        assert measure
        self._measure = measure
        self._length = fd.Constant(section.duct_length)
        self._viscosity = fd.Constant(physics.viscosity)
        self._tangent = fd.perp(fd.FacetNormal(spaces.mesh))

        normals = np.zeros(physics.mesh.nodes.shape)
        normals[section.nodes] = section.is_free[:, None] * section.normals
        self.free_normal = spaces.function(spaces.V, normals)
        normals[section.nodes] *= section.duct_length * section.weights[:, None]
        self._gradient_load = spaces.function(spaces.V, normals)
        self._spaces = spaces
        self.net_gradient_load = section.duct_length * float(section.weights @ section.is_free)

    def term(self, u: Expr, dudt: Expr, v: Expr) -> fd.Form:
        """Return the duct's length times du/dt - nu d2u/ds2, tested with v."""
        slopes = fd.inner(fd.dot(fd.grad(u), self._tangent), fd.dot(fd.grad(v), self._tangent))
        return self._length * (fd.inner(dudt, v) + self._viscosity * slopes) * self._measure

    def gradient_load(self, v: Expr) -> fd.Form:
        """Return the duct's length times G n for a G of 1, tested with v."""
        return self._spaces.at_nodes(fd.inner(self._gradient_load, v))


def gradient_adder(
    physics: Physics,
    spaces: Spaces,
    ducts: list[Duct],
    implicit: Callable[[Expr, Expr], fd.Form],
    velocity: fd.Function,
    acceleration: Callable[[Expr], Expr],
    per_dt: Expr,
) -> Callable[[], None]:
    """Return a function that adds the ducts' pressure gradients, after a solve without them.

    A step's response to each gradient is linear, and is found once here. The function adds the
    combination of the responses at which no duct exerts a net force along its normal.

    Args:
        implicit: The momentum equation's bilinear form, with the ducts' terms.
        velocity: The new velocity, which the function corrects.
        acceleration: Gives the time derivative at a new velocity.
        per_dt: The derivative of `acceleration` by the new velocity.
    """
    responses = [_response(physics, spaces, duct, implicit) for duct in ducts]
    # [duct, gradient] the net force of each duct, under each gradient of 1.
    net_forces = -np.diag([duct.net_gradient_load for duct in ducts])
    for row, duct in enumerate(ducts):
        for column, response in enumerate(responses):
            net_force = duct.term(response, per_dt * response, duct.free_normal)
            net_forces[row, column] += float(fd.assemble(net_force))
    gains = -np.linalg.inv(net_forces)

    # For each duct, the change of the velocity that cancels a net force of 1.
    changes = []
    for column in gains.T.tolist():
        change = sum(gain * response for gain, response in zip(column, responses, strict=True))
        changes.append(fd.Function(spaces.V).assign(change))
    force_forms = [duct.term(velocity, acceleration(velocity), duct.free_normal) for duct in ducts]
    forces = [fd.Function(spaces.R) for _ in ducts]

    def add_gradients() -> None:
        for force, form in zip(forces, force_forms, strict=True):
            set_constant(force, fd.assemble(form))
        for force, change in zip(forces, changes, strict=True):
            velocity.assign(velocity + force * change)

    return add_gradients


def _response(
    physics: Physics, spaces: Spaces, duct: Duct, implicit: Callable[[Expr, Expr], fd.Form]
) -> fd.Function:
    """Return the velocity's response in one step to a duct's pressure gradient of 1."""
    response = fd.Function(spaces.V)
    solve, _ = constrained_solver(
        physics.boundary,
        spaces,
        residual=lambda u, v: implicit(u, v) - duct.gradient_load(v),
        lifting=fd.Function(spaces.V),
        velocity=response,
    )
    solve()
    return response
