"""A flow's equations on one mesh, as plain arrays. They know neither measurement nor cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import Layout
from hydroenv.fem.operators import Operators
from hydroenv.fem.signals import Signal, smooth_noise, users_signal
from hydroenv.flows.flow import Flow, longest_step, settling_time
from hydroenv.flows.inputs import Actuator, Disturbance, Profile, labels
from hydroenv.flows.meshing import triangulate
from hydroenv.geometry.mesh import MeshSource
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Input:
    """What one number adds to the equations.

    Attributes:
        velocity: [node, 2] what it adds to the velocity that is prescribed.
        force: [node, 2] what it adds to the force on the fluid.
    """

    velocity: np.ndarray
    force: np.ndarray


@dataclass(frozen=True, eq=False)
class Control(Input):
    """An input that follows the agent's action, up to a limit and behind a lag."""

    limit: float
    lag: float


@dataclass(frozen=True, eq=False)
class Forcing(Input):
    """An input that follows a signal in time."""

    signal: Signal


@dataclass(frozen=True, eq=False)
class Physics:
    """The Navier-Stokes equations with their boundary conditions and inputs.

    Attributes:
        inflow: [node, 2] the prescribed velocity while every input is 0.
        noises: The inputs that belong to the uncontrolled flow.
        max_dt, settling_time: The shortest and the longest time scale of its simulation.
    """

    boundary: Boundary
    operators: Operators
    reynolds: float
    reynolds_length: float
    inflow: np.ndarray
    controls: tuple[Control, ...]
    noises: tuple[Forcing, ...]
    disturbances: tuple[Forcing, ...]
    max_dt: float
    settling_time: float

    @classmethod
    def of(cls, flow: Flow, source: MeshSource, reynolds: float | None = None) -> Self:
        mesh = triangulate(flow, source)
        boundary = Boundary(mesh, flow.inflow, flow.walls, flow.slip)
        inflow = np.zeros(mesh.nodes.shape)
        for label, profile in flow.inflow.items():
            nodes = np.unique(mesh.facets[mesh.boundaries[label]])
            inflow[nodes] = sample(profile, mesh.nodes[nodes], f"The inflow on {label!r}")
        inflow[mesh.facets[boundary.facets(flow.walls)]] = 0
        _check_volume(boundary, inflow, "its inflow")

        noises = [
            Forcing(
                velocity=np.zeros_like(inflow),
                force=noise.deviation * sample(noise.profile, mesh.nodes, "The noise"),
                signal=smooth_noise(float(noise.correlation_time)),
            )
            for noise in filter(None, [flow.noise])
        ]
        return cls(
            boundary=boundary,
            operators=Operators(mesh, boundary.anchor),
            reynolds=float(reynolds or flow.reynolds),
            reynolds_length=float(flow.reynolds_length),
            inflow=inflow,
            controls=tuple(
                Control(*_effect(boundary, each), float(each.limit), float(each.lag))
                for each in flow.actuators
            ),
            noises=tuple(noises),
            disturbances=tuple(
                Forcing(*_effect(boundary, each), users_signal(each.signal, number))
                for number, each in enumerate(flow.disturbances)
            ),
            max_dt=longest_step(flow),
            settling_time=settling_time(flow),
        )

    def at(self, reynolds: float) -> Self:
        return replace(self, reynolds=float(reynolds))

    def left_alone(self) -> Self:
        """Without actuators and disturbances: the flow to which the starts belong."""
        return replace(self, controls=(), disturbances=())

    @property
    def mesh(self) -> Triangulation:
        return self.boundary.mesh

    @property
    def viscosity(self) -> float:
        return self.reynolds_length / self.reynolds

    @property
    def forcings(self) -> tuple[Forcing, ...]:
        return *self.noises, *self.disturbances

    @property
    def inputs(self) -> tuple[Input, ...]:
        """In the order of every array of their values."""
        return *self.controls, *self.forcings

    @cached_property
    def limits(self) -> np.ndarray:
        return np.array([control.limit for control in self.controls])

    @cached_property
    def lags(self) -> np.ndarray:
        return np.array([control.lag for control in self.controls])

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.mesh, len(self.boundary.nodes))

    @cached_property
    def key(self) -> str:
        """Identifies the flow that is left alone, so that any task on it shares its records."""
        # Rounded, because mathematical libraries differ in the last bit.
        data = self.inflow, *(noise.force for noise in self.noises)
        conditions = self.boundary.given, self.boundary.slip, *(d.round(9) + 0.0 for d in data)
        noises = [noise.signal.key for noise in self.noises]
        return digest(self.mesh.key, self.viscosity, *conditions, *noises)

    @cached_property
    def actuation_key(self) -> str:
        """Identifies what the controls do."""
        effects = [control.velocity + control.force for control in self.controls]
        return digest(np.round(effects, 6) + 0.0)


def sample(
    profile: Profile, points: np.ndarray, name: str, inward: np.ndarray | None = None
) -> np.ndarray:
    """[point, 2] a user's profile. Given normals, one component will do: the speed along them."""
    values, given = np.zeros(points.shape), profile(*points.T.copy())
    try:
        if isinstance(given, Sequence) or np.ndim(given) == 2 or np.shape(given) == (2,):
            values[:, 0], values[:, 1] = given
        elif inward is not None:
            values[:] = np.asarray(given, dtype=float).reshape(-1, 1) * inward
        else:
            raise TypeError
    except (TypeError, ValueError):
        count = "two components" if inward is None else "two components, or a speed"
        raise InputError(f"{name} must give {count}, each shaped like x.") from None
    if not np.isfinite(values).all():
        raise InputError(f"{name} is not finite everywhere.")
    return values


def _effect(boundary: Boundary, source: Actuator | Disturbance) -> tuple[np.ndarray, np.ndarray]:
    """The velocity and the force of an input."""
    mesh, kind, flux = boundary.mesh, type(source).__name__.lower(), getattr(source, "flux", None)
    velocity, force = np.zeros((2, *mesh.nodes.shape))
    if source.boundary is None:
        name = f"The {kind} that is a body force"
        force = sample(source.profile, mesh.nodes, name)
    else:
        name, facets = (
            f"The {kind} on {source.boundary!r}",
            boundary.facets(labels(source.boundary)),
        )
        nodes = np.unique(mesh.facets[facets])
        inward = -boundary.normals(facets)[nodes]
        velocity[nodes] = sample(source.profile, mesh.nodes[nodes], name, inward)
    crossing = np.abs(boundary.fluxes(velocity)).sum()
    if (crossing if flux else np.abs(velocity + force).max()) < 1e-9:
        raise InputError(f"{name} moves no fluid on this mesh: it needs a node inside it.")
    _check_volume(boundary, velocity, f"t{name[1:]}")
    return velocity * (flux / crossing if flux else 1), force


def _check_volume(boundary: Boundary, velocity: np.ndarray, name: str) -> None:
    net, perimeter = boundary.fluxes(velocity).sum(), np.hypot(*boundary.mesh.normals.T).sum()
    if not len(boundary.outlet) and abs(net) > 1e-6 * perimeter * np.abs(velocity).max():
        raise InputError(f"The flow has no outlet, but {name} lets in {-net:.3g}.")
