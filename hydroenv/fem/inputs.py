"""What actuators and disturbances add to the equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.edges import Edges
from hydroenv.fem.pressures import pressure_load
from hydroenv.fem.profiles import sample, sample_scalar
from hydroenv.fem.signals import Signal
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Actuator, Disturbance, labels
from hydroenv.spec.scales import FLOW_RATE, Scales, unit_of


class Effect(NamedTuple):
    """The attributes that every `Input` has."""

    variable: str
    prescribed: np.ndarray
    source: np.ndarray
    load: np.ndarray


class Jet(NamedTuple):
    """The value of a scalar in the fluid that a control blows in through some facets."""

    scalar: str
    value: float
    facets: np.ndarray


@dataclass(frozen=True, eq=False)
class Input:
    """The effect of an input value of 1 on one variable, on the boundary or in the fluid.

    Attributes:
        variable: The name of the variable on which the input acts.
        prescribed: [node, ...] what the input adds to the variable's prescribed boundary values.
        source: [node, ...] what the input adds to the variable's rate of change. For the velocity,
            this is a force.
        load: [node, 2] the force on the fluid of a pressure that the input gives.
    """

    variable: str
    prescribed: np.ndarray
    source: np.ndarray
    load: np.ndarray

    @property
    def velocity(self) -> np.ndarray:
        """The [node, 2] velocity that the input prescribes, which is 0 if it acts on a scalar."""
        return self.on("velocity", (2,))[0]

    @property
    def force(self) -> np.ndarray:
        """The [node, 2] force that the input exerts, which is 0 if it acts on a scalar."""
        return self.on("velocity", (2,))[1]

    def on(self, variable: str, components: tuple[int, ...] = ()) -> np.ndarray:
        """Return [2, node, *components] the input's `prescribed` and `source` for any variable.

        Both are 0 for a variable on which the input does not act.
        """
        if variable == self.variable:
            return np.array([self.prescribed, self.source])
        return np.zeros((2, len(self.source), *components))


@dataclass(frozen=True, eq=False)
class Control(Input):
    """An input that follows the agent's action.

    Attributes:
        limit: The control that an action of 1 asks for.
        lag: The time constant with which the control follows the action.
        jet: What the fluid that the control blows in carries, if that is given.
    """

    limit: float
    lag: float
    jet: Jet | None = None

    @property
    def does_work(self) -> bool:
        """Whether the control exchanges mechanical energy with the flow, unlike a heater."""
        return self.variable in ("velocity", "pressure")


@dataclass(frozen=True, eq=False)
class Forcing(Input):
    """An input that follows a signal in time."""

    signal: Signal


def discretise_input(boundary: Boundary, spec: Actuator | Disturbance) -> Effect:
    """Return the effect of an actuator or a disturbance whose value is 1.

    Raises:
        InputError: If the profile is invalid, or has no effect on this mesh.
    """
    mesh = boundary.mesh
    name = f"The {_describe(spec)}"
    is_vector = spec.acts_on == "velocity"
    shape = mesh.nodes.shape if is_vector else (len(mesh.nodes),)
    prescribed = np.zeros(shape)
    source = np.zeros(shape)

    facets = boundary.facets(labels(spec.boundary))
    nodes, points = mesh.nodes_on(facets)
    if spec.boundary is None and is_vector:
        source[:] = sample(spec.profile, mesh.nodes, name)
    elif spec.boundary is None:
        source[:] = sample_scalar(spec.profile, mesh.nodes, name)
    elif is_vector:
        inward = -boundary.normals(facets)[nodes]
        prescribed[nodes] = sample(spec.profile, points, name, inward)
    else:
        prescribed[nodes] = sample_scalar(spec.profile, points, name)

    target_flux = getattr(spec, "flux", None)
    if target_flux:
        magnitude = np.abs(boundary.fluxes(prescribed)).sum()
    else:
        magnitude = np.abs(prescribed + source).max()
    if magnitude < 1e-9:
        fault = "moves no fluid" if is_vector else "is 0"
        raise InputError(f"{name} {fault} on this mesh: it needs a node inside it.")
    scale = target_flux / magnitude if target_flux else 1

    load = np.zeros(mesh.nodes.shape)
    if spec.acts_on == "pressure":
        edges = Edges(mesh, facets)
        load = pressure_load(edges, edges.value @ prescribed)
    return Effect(spec.acts_on, prescribed * scale, source, load)


def check_volumes(boundary: Boundary, velocities: Mapping[str, np.ndarray], scales: Scales) -> None:
    """Check that no boundary velocity has a net flux, unless the flow has an outlet.

    Args:
        velocities: [node, 2] velocities, each under the name that the error gives it.
    """
    if len(boundary.outlet):
        return
    perimeter = np.hypot(*boundary.mesh.normals.T).sum()
    for name, velocity in velocities.items():
        net_outflow = boundary.fluxes(velocity).sum()
        if abs(net_outflow) > 1e-6 * perimeter * np.abs(velocity).max():
            net_inflow = -net_outflow * unit_of(FLOW_RATE, scales)
            raise InputError(f"The flow has no outlet, but {name} lets in {net_inflow:.3g}.")


def named_velocities(
    specs: Sequence[Actuator | Disturbance], velocities: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Return each actuator's or disturbance's velocity under a name for `check_volumes`."""
    by_name = {}
    for i, (spec, velocity) in enumerate(zip(specs, velocities, strict=True)):
        by_name[f"the {_describe(spec)} (number {i})"] = velocity
    return by_name


def _describe(spec: Actuator | Disturbance) -> str:
    """Return a phrase for error messages, such as "actuator on 'jet'"."""
    place = "in the fluid" if spec.boundary is None else f"on {spec.boundary!r}"
    return f"{type(spec).__name__.lower()} {place}"
