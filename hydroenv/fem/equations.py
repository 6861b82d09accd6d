"""The coupled steady equations of the velocity and the scalars.

The matrices here act on the stacked values: one vector with the velocity's nodal values
u0, v0, u1, v1, ..., followed by each scalar's nodal values.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import block_array, block_diag, csr_array, eye_array, kron

from hydroenv.fem import momentum
from hydroenv.fem.fields import FieldValues
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar


def stacked(physics: Physics, values: Callable[[str], np.ndarray]) -> np.ndarray:
    """Return the stacked values, from a function that gives a variable's values by its name."""
    return np.concatenate([values(name).ravel() for name in physics.transported])


def unstacked(physics: Physics, stack: np.ndarray) -> dict[str, np.ndarray]:
    """Split the stacked values into the velocity and the scalars, by name."""
    num_nodes = len(physics.inflow)
    scalar_starts = num_nodes * (2 + np.arange(len(physics.scalars)))
    velocity, *scalars = np.split(stack, scalar_starts)
    return dict(zip(physics.transported, [velocity.reshape(-1, 2), *scalars], strict=True))


def mass(physics: Physics) -> csr_array:
    """Return the mass matrix on the stacked values."""
    scalar_mass = physics.operators.mass
    velocity_mass = kron(scalar_mass, eye_array(2))
    blocks = [velocity_mass] + [scalar_mass] * len(physics.scalars)
    return csr_array(block_diag(blocks))


def inertia(physics: Physics) -> csr_array:
    """Return the matrix on the stacked values' time derivatives, which includes the ducts'."""
    return _with_ducts(physics, mass(physics), physics.ducts.inertia)


def residuals(physics: Physics, fields: FieldValues) -> dict[str, np.ndarray]:
    """Return the residual of each transported variable's steady equation, at every node.

    For a steady flow, each residual vanishes in the fluid. Where a variable is prescribed, it is
    the wall's force on the fluid or the scalar's flux into the fluid.
    """
    velocity = fields["velocity"]
    force = momentum.residual(physics, velocity, fields["pressure"]) - physics.steady_load
    force -= physics.given_pressure.load
    force += _duct_friction(physics, velocity)
    if physics.flow_rate:
        driving_force = fields["drive"] * physics.flow_rate.direction
        force -= np.outer(physics.operators.weights, driving_force)
    for name, load in physics.buoyancy_loads.items():
        force -= (load @ fields[name]).reshape(-1, 2)

    by_name = {"velocity": force}
    for scalar in physics.scalars:
        transport = _transport_matrix(physics, scalar, velocity) @ fields[scalar.name]
        by_name[scalar.name] = transport - physics.scalar_load(scalar)
    return by_name


def boundary_variables(physics: Physics, steady: FieldValues) -> dict[str, np.ndarray]:
    """Return a steady flow's reaction and its scalars' fluxes, by the names of those variables.

    Where a wall meets an open boundary, the reaction includes the node's share of both.
    """
    by_name = residuals(physics, steady)
    nodes = physics.boundary.nodes
    force_on_fluid = by_name["velocity"] + physics.given_pressure.load
    force_on_fluid -= _duct_friction(physics, steady["velocity"])
    fluxes = {scalar.flux: by_name[scalar.name][nodes] for scalar in physics.scalars}
    return {"reaction": -force_on_fluid[nodes], **fluxes}


def jacobian(physics: Physics, fields: FieldValues) -> csr_array:
    """Return the derivative of the stacked residuals with respect to the stacked values."""
    velocity = fields["velocity"]
    num_variables = len(physics.transported)
    blocks = np.full((num_variables, num_variables), None)
    blocks[0, 0] = momentum.jacobian(physics, velocity)
    for i, scalar in enumerate(physics.scalars, start=1):
        if scalar.name in physics.buoyancy_loads:
            blocks[0, i] = -physics.buoyancy_loads[scalar.name]
        # The operator takes a vector, so pass the scalar as a first component and keep those rows.
        as_vector = np.outer(fields[scalar.name], [1, 0])
        blocks[i, 0] = physics.operators.convection_by_base_flow(as_vector)[::2]
        blocks[i, i] = _transport_matrix(physics, scalar, velocity)
    duct_friction = physics.viscosity * physics.ducts.friction
    return _with_ducts(physics, csr_array(block_array(blocks)), duct_friction)


def perturbation_jacobian(physics: Physics, steady: FieldValues) -> csr_array:
    """Return the matrix of the equations for small perturbations of a steady flow.

    It is the `jacobian` plus the terms for entering fluid that the steady equations lack.
    """
    velocity = steady["velocity"]
    dampings = [physics.boundary.opening.tangential_damping(velocity)]
    for scalar in physics.scalars:
        dampings.append(physics.opening_of(scalar).scalar_damping(velocity))
    return csr_array(jacobian(physics, steady) + block_diag(dampings))


def implicit_terms(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> csr_array:
    """Return the matrix that a scalar's time step treats implicitly, without the mass term."""
    transport = _transport_matrix(physics, scalar, base_flow)
    damping = physics.opening_of(scalar).scalar_damping(base_flow)
    return transport + damping


def steady_scalar(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> np.ndarray:
    """Return [node] a scalar's steady field when the base flow carries it."""
    matrix = _transport_matrix(physics, scalar, base_flow)
    load = physics.scalar_load(scalar)
    return scalar.solve(matrix, scalar.values, load, physics.operators.weights)


def ambient(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> np.ndarray:
    """Return [node] the value of a scalar that entering fluid brings, unless a jet gives one.

    This is the scalar's steady field in the base flow, clipped to the prescribed values' range. A
    flux that heats lifts the upper bound, and one that cools lifts the lower bound.
    """
    prescribed = scalar.values[scalar.is_fixed]
    is_zero = not prescribed.any() and not scalar.flux_load.any()
    if not len(physics.opening_of(scalar)) or is_zero:
        return np.zeros(len(scalar.values))
    steady = steady_scalar(physics, scalar, base_flow)
    if scalar.is_floating:
        return steady
    lowest = -np.inf if (scalar.flux_load < 0).any() else prescribed.min()
    highest = np.inf if (scalar.flux_load > 0).any() else prescribed.max()
    return steady.clip(lowest, highest)


def entering_values(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> np.ndarray:
    """Return [point] the value that entering fluid brings, at the points of a scalar's opening."""
    opening = physics.opening_of(scalar)
    values = opening.value @ ambient(physics, scalar, base_flow)
    for jet_value, slot in physics.jet_slots(scalar).items():
        values[np.isin(opening.facets, slot)] = jet_value
    return values


def _duct_friction(physics: Physics, velocity: np.ndarray) -> np.ndarray:
    """Return [node, 2] the ducts' term in the steady momentum equation."""
    ducts = physics.ducts
    # In two products, the great length multiplies no round-off into the net force.
    return (ducts.loads @ (physics.viscosity * ducts.stiffness @ velocity.ravel())).reshape(-1, 2)


def _with_ducts(physics: Physics, matrix: csr_array, duct_term: csr_array) -> csr_array:
    """Return a matrix on the stacked values, plus a term of the ducts on the velocity's values."""
    if not physics.ducts:
        return matrix
    on_stack = duct_term.copy()
    on_stack.resize(matrix.shape)
    return matrix + on_stack


def _transport_matrix(physics: Physics, scalar: Scalar, base_flow: np.ndarray) -> csr_array:
    """Return the matrix of a scalar's diffusion and of its convection by the base flow."""
    operators = physics.operators
    diffusivity = physics.viscosity / scalar.prandtl
    return diffusivity * operators.stiffness + operators.convection(base_flow)
