"""The equations linearised about the steady flow, or about a mean flow."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem import equations
from hydroenv.fem.balance import without_net_effect
from hydroenv.fem.edges import Edges
from hydroenv.fem.fields import Fields
from hydroenv.fem.inputs import Input
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.saddle import Factors, Saddle
from hydroenv.fem.spring_coupling import ACROSS
from hydroenv.fem.waves import diffusion_along_z, wave_physics


class Pencil(NamedTuple):
    """The linearised equations E x' = A x of a flow without inputs, in scaled units.

    Attributes:
        mass: The symmetric matrix of x's norm: that of the fields in L2, and of a body's motion.
            It is E without the term of a pressure inlet's duct, which is not symmetric.
        velocity: The matrix that gives the velocity's components at one node after another.
        scalars: The matrix that gives each scalar from x, by name. w is part of the velocity.
        is_velocity: [entry of x] whether the entry is a velocity, of the fluid or of a body.
        saddle: The saddle-point system with whose unknowns x begins.
    """

    E: csr_array
    A: csr_array
    mass: csr_array
    velocity: csr_array
    scalars: dict[str, csr_array]
    is_velocity: np.ndarray
    saddle: Saddle

    def factor(self, shift: complex) -> Factors:
        """Return the factors of A - shift E."""
        return self.saddle.factor(self.A - shift * self.E)


class Linearization:
    """The model E x' = A x + B a, for small inputs a and small perturbations x of a base flow.

    x holds the unknowns of a `Saddle`, then the displacement and the velocity of any body on a
    spring, and last the inputs' values.

    Args:
        section: The two-dimensional flow.
        steady: The steady flow about which the equations are linearised, or a mean flow.
        forced: Whether a includes the noises and the disturbances, after the actions.
        wavenumber: If it is not 0, x, a and the outputs are the amplitudes of a wave along z.

    Attributes:
        E, A: [equation, entry of x] the square matrices. E has no entries in the rows of the
            constraints, and of inputs without a lag.
        B: [equation, input] the matrix through which a drives the inputs' values.
        velocity: The matrix that gives u and v from x.
        pressure: The matrix that gives the pressure from x.
        control: The matrix that gives the controls from x.
        saddle: The saddle-point system with whose unknowns x begins.
    """

    def __init__(
        self, section: Physics, steady: Fields, forced: bool = False, wavenumber: float = 0
    ) -> None:
        physics = wave_physics(section, wavenumber) if wavenumber else section
        saddle = Saddle(physics, wavenumber)
        self._section = section
        self._physics = physics
        self._is_wave = bool(wavenumber)
        self.saddle = saddle
        self.steady = steady
        inputs = physics.inputs if forced else physics.controls

        # Each matrix from here on gives some quantity from x. The first three select parts of x.
        motion_start = saddle.stack.shape[1]
        inputs_start = motion_start + len(physics.motion)
        identity = eye_array(inputs_start + len(inputs), format="csr")
        fluid_unknowns = identity[:motion_start]
        self._motion = identity[motion_start:inputs_start]
        input_values = identity[inputs_start:]
        body_velocity = self._motion[1:]

        # The stacked values are the velocity and then the scalars, at every node. The free ones
        # are unknowns of the saddle. The inputs and a moving wall set those on the boundary.
        prescribed, sources = _input_matrices(physics, inputs)
        self._stack = saddle.stack @ fluid_unknowns + prescribed @ input_values
        if physics.spring_coupling:
            wall_velocity = csr_array(physics.spring_coupling.velocity.reshape(-1, 1))
            self._stack += wall_velocity @ body_velocity
        self.velocity = self._stack[: physics.inflow.size]
        self.pressure = saddle.pressure @ fluid_unknowns
        self.control = input_values[: len(physics.controls)]

        # The equations of motion at every node, as inertia @ x' = force @ x.
        mass = equations.mass(physics)
        self._inertia = equations.inertia(physics) @ self._stack
        constraint_force = saddle.constraints.T @ saddle.multipliers @ fluid_unknowns
        self._force = constraint_force + mass @ (sources @ input_values)
        self._force += _jet_loads(physics, steady, inputs) @ input_values
        self._force -= _jacobian(physics, steady, wavenumber) @ self._stack
        if physics.spring_coupling:
            self._force += _mesh_motion_force(physics, steady) @ body_velocity

        # The transposes put each equation in the row of its unknown: the equations of motion in
        # the rows of the free values, and the constraints in the rows of the multipliers.
        continuity = saddle.multipliers.T @ saddle.constraints @ self._stack
        fluid_E = saddle.stack.T @ self._inertia
        # The reaction counts a given pressure as a force on the boundary, so `_force` lacks it.
        given_pressures = _pressure_loads(physics, inputs) @ input_values
        fluid_A = saddle.stack.T @ (self._force + given_pressures) + continuity
        body_E, body_A = self._body_rows()
        input_E, input_A, self.B = self._input_rows(input_values)
        self.E = csr_array(vstack([fluid_E, body_E, input_E]))
        self.E.eliminate_zeros()
        self.A = csr_array(vstack([fluid_A, body_A, input_A]))

    def at_rest(self) -> Pencil:
        """Return the model with every input held at 0."""
        num_inputs = self.B.shape[1]
        without_inputs = slice(self.E.shape[0] - num_inputs)
        stack = self._stack[:, without_inputs]
        rows_of = equations.unstacked(self._physics, np.arange(stack.shape[0]))
        velocity_rows = rows_of.pop("velocity")
        if self._is_wave:
            velocity_rows = np.column_stack([velocity_rows, rows_of.pop(SPANWISE)])
        velocity = stack[velocity_rows.ravel()]
        mass = stack.T @ equations.mass(self._physics) @ stack
        if self._physics.spring_coupling:
            motion = self._motion[:, without_inputs]
            mass += motion.T @ diags_array([1.0, self._physics.spring_coupling.mass]) @ motion
        return Pencil(
            E=self.E[without_inputs, without_inputs],
            A=self.A[without_inputs, without_inputs],
            mass=csr_array(mass),
            velocity=velocity,
            scalars={name: stack[rows] for name, rows in rows_of.items()},
            is_velocity=abs(velocity).sum(axis=0) > 0,
            saddle=self.saddle,
        )

    def outputs(self, rows: csr_array) -> tuple[csr_array, csr_array]:
        """Return the matrices C and D of the outputs y = C x + D a, while a is held constant.

        Args:
            rows: [output, value] the outputs as a matrix on the values of `Fields`.
        """
        physics = self._physics
        slices = self._section.layout.slices
        # A wave's w comes last in the stack, and no output reads it.
        transported = self._indices_of(self._section.transported)
        C = rows[:, transported] @ self._stack[: len(transported)]
        if physics.spring_coupling:
            C += rows[:, self._indices_of(physics.motion)] @ self._motion

        on_pressure = rows[:, slices["pressure"]]
        if physics.boundary.has_zero_mean_pressure and not self._is_wave:
            mean = csr_array(physics.operators.lumped_mass[None] / physics.mesh.areas.sum())
            on_pressure -= csr_array(on_pressure.sum(axis=1)[:, None]) @ mean
        C += on_pressure @ self.pressure

        # A force includes the inertia of the fluid at the wall, so it needs E x' = A x + B a.
        boundary_values = (2 * physics.boundary.nodes[:, None] + np.arange(2)).ravel()
        on_reaction = rows[:, slices["reaction"]]
        inertia = self._reaction_inertia(on_reaction, boundary_values)
        C += on_reaction @ self._force[boundary_values] - inertia @ self.A
        D = -inertia @ self.B
        return csr_array(C), csr_array(D)

    def _indices_of(self, names: Sequence[str]) -> np.ndarray:
        """Return the indices of some variables' present values in the flat array of `Fields`."""
        slices = [self._section.layout.slices[name] for name in names]
        return np.concatenate([np.arange(part.start, part.stop) for part in slices])

    def _reaction_inertia(self, on_reaction: csr_array, boundary_values: np.ndarray) -> csr_array:
        """Return the matrix that gives, from E x', the fluid's inertia in each output's force.

        Args:
            on_reaction: [output, boundary value] the outputs as a matrix on the reaction.
            boundary_values: The index of each boundary value among the velocity's values.
        """
        force_outputs = np.flatnonzero(np.diff(on_reaction.indptr))
        # Algebraic equations have no x'. They get a 1 on the diagonal only to make E regular.
        is_algebraic = np.diff(self.E.indptr) == 0
        factors = splu((self.E + diags_array(1.0 * is_algebraic)).tocsc())
        on_derivative = (on_reaction[force_outputs] @ self._inertia[boundary_values]).toarray()
        inertia = factors.solve(on_derivative.T, trans="T").T * ~is_algebraic
        sparse_inertia = csr_array(np.where(np.abs(inertia) > 1e-14, inertia, 0))
        to_all_outputs = eye_array(on_reaction.shape[0], format="csr")[:, force_outputs]
        return to_all_outputs @ sparse_inertia

    def _body_rows(self) -> tuple[csr_array, csr_array]:
        """Return the rows of E and of A for a body on a spring. Without a body, both are empty.

        The fluid's equations at the nodes of the wall give the force on the body.
        """
        spring = self._physics.spring_coupling
        if spring is None:
            return self._motion, self._motion
        displacement = self._motion[:1]
        velocity = self._motion[1:]
        sum_over_wall = csr_array(spring.velocity.reshape(1, -1))
        fluid_force = sum_over_wall @ self._force
        force = fluid_force - spring.damping * velocity - spring.stiffness * displacement
        inertia = spring.mass * velocity + sum_over_wall @ self._inertia
        return vstack([displacement, inertia]), vstack([velocity, force])

    def _input_rows(self, input_values: csr_array) -> tuple[csr_array, csr_array, csr_array]:
        """Return the inputs' rows of E and of A, and the whole of B.

        An input with a lag obeys value' = (limit a - value) / lag. An input without a lag has no
        derivative, and obeys 0 = limit a - value.

        Args:
            input_values: The matrix that selects the inputs' values from x.
        """
        physics = self._physics
        num_inputs = input_values.shape[0]
        num_forcings = num_inputs - len(physics.controls)
        lags = np.pad(physics.lags, (0, num_forcings))
        limits = np.append(physics.limits, [1] * num_forcings)
        balancing = np.eye(num_inputs)
        if physics.balanced:
            weights = np.pad(physics.balance_weights, (0, num_forcings))
            balancing = without_net_effect(balancing, weights)

        rates = diags_array(1 / np.where(lags > 0, lags, 1))
        E = diags_array(1.0 * (lags > 0)) @ input_values
        A = -rates @ input_values
        B = csr_array(input_values.T @ rates @ csr_array(limits[:, None] * balancing))
        return E, A, B


def _jacobian(physics: Physics, steady: Fields, wavenumber: float) -> csr_array:
    """Return the matrix of the perturbations' transport, on the stacked values."""
    if not wavenumber:
        return equations.perturbation_jacobian(physics, steady)
    base_state = {name: steady[name] for name in physics.transported if name != SPANWISE}
    base_state[SPANWISE] = np.zeros(len(physics.mesh.nodes))
    in_plane = equations.perturbation_jacobian(physics, base_state)
    return in_plane + diffusion_along_z(physics, wavenumber)


def _input_matrices(physics: Physics, inputs: Sequence[Input]) -> tuple[csr_array, csr_array]:
    """Return [stacked value, input] the inputs' prescribed values, and their sources."""
    shapes = physics.layout.shapes
    num_values = sum(prod(shapes[name]) for name in physics.transported)
    effects = np.zeros((2, num_values, len(inputs)))
    for column, flow_input in enumerate(inputs):
        # Each array has two rows: the prescribed values, and the source.
        by_variable = [
            flow_input.on(name, shapes[name][1:]).reshape(2, -1) for name in physics.transported
        ]
        effects[..., column] = np.hstack(by_variable)
    prescribed, sources = effects
    return csr_array(prescribed), csr_array(sources)


def _pressure_loads(physics: Physics, inputs: Sequence[Input]) -> csr_array:
    """Return [stacked value, input] the force of the pressure that each input gives."""
    loads = [physics.layout.fields(velocity=flow_input.load) for flow_input in inputs]
    return _as_stacked_columns(physics, loads)


def _jet_loads(physics: Physics, steady: Fields, inputs: Sequence[Input]) -> csr_array:
    """Return [stacked value, input] the load of the jets' temperatures on the scalars.

    A jet brings its temperature only while it blows, so this load has a kink at rest. The model
    takes the mean of the slopes on both sides, which is the gain for a small oscillation.
    """
    loads = [physics.layout.fields()] * len(inputs)
    for scalar in physics.scalars:
        for jet_value, slot in physics.jet_slots(scalar).items():
            edges = Edges(physics.mesh, slot)
            excess = jet_value - edges.value @ steady[scalar.name]
            for number, flow_input in enumerate(inputs):
                entering = -np.sum((edges.value @ flow_input.velocity) * edges.normal, axis=1)
                load = edges.value.T @ (edges.weight * entering * excess / 2)
                loads[number] = loads[number].with_added(**{scalar.name: load})
    return _as_stacked_columns(physics, loads)


def _as_stacked_columns(physics: Physics, columns: Sequence[Fields]) -> csr_array:
    """Return the [stacked value, column] matrix of some fields' transported variables."""
    size = physics.inflow.size + len(physics.scalars) * len(physics.inflow)
    stacks = [equations.stacked(physics, fields.__getitem__) for fields in columns]
    return csr_array(np.reshape(stacks, (len(columns), size)).T)


def _mesh_motion_force(physics: Physics, steady: Fields) -> csr_array:
    """Return [velocity value, 1] the force on the fluid when the mesh moves at unit speed.

    The fluid is convected relative to the mesh, so the mesh's motion adds the steady velocity's
    derivative along y.
    """
    convection = physics.operators.convection(np.broadcast_to(ACROSS, physics.inflow.shape))
    return csr_array((convection @ steady["velocity"]).reshape(-1, 1))
