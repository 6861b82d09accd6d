"""What actuators and disturbances add to the equations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.profiles import sample, sample_scalar
from hydroenv.fem.signals import Signal
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Actuator, Disturbance, labels


@dataclass(frozen=True, eq=False)
class Input:
    """What one number adds to the equations: to one variable, on the boundary or in the fluid.

    Attributes:
        prescribed: What it adds to the values that are prescribed.
        source: What it adds to the rate of change: for the velocity, a force.
    """

    variable: str
    prescribed: np.ndarray
    source: np.ndarray

    @property
    def velocity(self) -> np.ndarray:
        """[node, 2]"""
        return self.on("velocity", (2,))[0]

    @property
    def force(self) -> np.ndarray:
        """[node, 2]"""
        return self.on("velocity", (2,))[1]

    def on(self, variable: str, components: tuple[int, ...] = ()) -> np.ndarray:
        """[2, node, ...] both parts, for any variable."""
        if variable == self.variable:
            return np.array([self.prescribed, self.source])
        return np.zeros((2, len(self.source), *components))


@dataclass(frozen=True, eq=False)
class Control(Input):
    """An input that follows the agent's action, up to a limit and behind a lag."""

    limit: float
    lag: float


@dataclass(frozen=True, eq=False)
class Forcing(Input):
    """An input that follows a signal in time."""

    signal: Signal


def effect(boundary: Boundary, each: Actuator | Disturbance) -> tuple[str, np.ndarray, np.ndarray]:
    """The parts of an `Input`."""
    mesh, is_vector, flux = boundary.mesh, each.acts_on == "velocity", getattr(each, "flux", None)
    prescribed, source = np.zeros((2, *mesh.nodes.shape[: 1 + is_vector]))
    name, facets = _name(each), boundary.facets(labels(each.boundary))
    nodes, points = mesh.nodes_on(facets)
    if each.boundary is None:
        source[:] = (sample if is_vector else sample_scalar)(each.profile, mesh.nodes, name)
    elif is_vector:
        prescribed[nodes] = sample(each.profile, points, name, -boundary.normals(facets)[nodes])
    else:
        prescribed[nodes] = sample_scalar(each.profile, points, name)
    size = np.abs(boundary.fluxes(prescribed)).sum() if flux else np.abs(prescribed + source).max()
    if size < 1e-9:
        fault = "moves no fluid" if is_vector else "is 0"
        raise InputError(f"{name} {fault} on this mesh: it needs a node inside it.")
    return each.acts_on, prescribed * (flux / size if flux else 1), source


def check_volumes(boundary: Boundary, velocities: Mapping[str, np.ndarray]) -> None:
    """Without an outlet, none of them may let in any."""
    perimeter = np.hypot(*boundary.mesh.normals.T).sum()
    for name, velocity in velocities.items():
        net = boundary.fluxes(velocity).sum()
        if not len(boundary.outlet) and abs(net) > 1e-6 * perimeter * np.abs(velocity).max():
            raise InputError(f"The flow has no outlet, but {name} lets in {-net:.3g}.")


def named_velocities(
    declared: Sequence[Actuator | Disturbance], velocities: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    pairs = enumerate(zip(declared, velocities, strict=True))
    return {f"t{_name(each)[1:]} (number {i})": velocity for i, (each, velocity) in pairs}


def _name(each: Actuator | Disturbance) -> str:
    where = "in the fluid" if each.boundary is None else f"on {each.boundary!r}"
    return f"The {type(each).__name__.lower()} {where}"
