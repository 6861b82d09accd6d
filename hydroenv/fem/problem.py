"""A flow on one mesh at one Reynolds number, as plain arrays."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from hydroenv.fem.gmsh import read_mesh
from hydroenv.flows.flow import Actuator, Flow, Profile
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError


class Problem:
    """The equations' data. It holds none of the flow's functions, so a worker can be sent it.

    Attributes:
        held: [facet, 2] whether each component of the velocity is prescribed on a facet.
        fixed: [node, 2] the same at the nodes.
        outlet: The facets on which nothing is prescribed.
        inflow: [node, 2] the prescribed velocity without control; zero where there is none.
        profiles: [actuator, node, 2] what each control adds to it, per unit.
        limits, lags: Those of each actuator.
        bodies: [body, node] whether a node lies on a body.
        sensed: The facets of the shear sensor.
    """

    def __init__(self, flow: Flow, mesh_file: Path, reynolds: float) -> None:
        self.mesh = mesh = read_mesh(
            mesh_file, [*flow.inflow, *flow.walls, *flow.slip, *flow.outlets]
        )
        self.reynolds = float(reynolds)
        self.viscosity = 1 / self.reynolds

        self.held = np.zeros((len(mesh.facets), 2), dtype=bool)
        for name in flow.slip:
            self.held[mesh.boundaries[name]] = self._normal_components(name)
        for name in [*flow.inflow, *flow.walls]:
            self.held[mesh.boundaries[name]] = True
        self.fixed = np.zeros(mesh.nodes.shape, dtype=bool)
        for component in range(2):
            self.fixed[mesh.facets[self.held[:, component]], component] = True
        self.outlet = np.flatnonzero(~self.held.any(axis=1))

        self.inflow = np.zeros(mesh.nodes.shape)
        for name, profile in flow.inflow.items():
            self.inflow = np.where(
                self._on([name])[:, None], self._sample(profile, name), self.inflow
            )
        self.inflow[self._on(flow.walls)] = 0

        self.profiles = np.array([self._profile(actuator) for actuator in flow.actuators])
        self.limits = np.array([actuator.limit for actuator in flow.actuators], dtype=float)
        self.lags = np.array([actuator.lag for actuator in flow.actuators], dtype=float)
        self.bodies = np.array([self._on([name]) for name in flow.bodies])
        self.sensed = mesh.boundaries[flow.shear]

    @cached_property
    def key(self) -> str:
        """Identifies the uncontrolled flow, so that flows with other actuators share its starts."""
        # Rounded, because mathematical libraries differ in the last bit.
        inflow = self.inflow.round(12) + 0.0
        return digest(self.mesh.key, self.viscosity, self.held, inflow, self.bodies, self.sensed)

    @property
    def anchor(self) -> np.ndarray:
        """The facets that fix the pressure's level: the outlet, or any one in a closed domain."""
        return self.outlet if len(self.outlet) else np.array([0])

    def _on(self, names: Iterable[str]) -> np.ndarray:
        """Whether each node lies on one of the boundaries."""
        on = np.zeros(len(self.mesh.nodes), dtype=bool)
        for name in names:
            on[self.mesh.facets[self.mesh.boundaries[name]]] = True
        return on

    def _sample(self, profile: Profile, name: str) -> np.ndarray:
        """[node, 2] a profile on a boundary, and zero elsewhere."""
        on = self._on([name])
        velocity = np.zeros(self.mesh.nodes.shape)
        velocity[on, 0], velocity[on, 1] = profile(*self.mesh.nodes[on].T)
        return velocity

    def _normal_components(self, name: str) -> np.ndarray:
        normals = np.abs(self.mesh.normals[self.mesh.boundaries[name]])
        across = normals > 1e-8 * normals.max(axis=1, keepdims=True)
        if across.all(axis=1).any():
            raise InputError(f"The slip boundary {name!r} must be parallel to the x or y axis.")
        return across

    def _profile(self, actuator: Actuator) -> np.ndarray:
        velocity = self._sample(actuator.profile, actuator.boundary)
        if np.abs(velocity).max() < 1e-9:
            raise InputError(f"The mesh has no node inside the actuator on {actuator.boundary!r}.")
        if actuator.flux is None:
            return velocity
        simpson = np.array([1, 1, 4]) / 6
        fluxes = np.einsum("n,fnd,fd->f", simpson, velocity[self.mesh.facets], self.mesh.normals)
        return velocity * (actuator.flux / np.abs(fluxes).sum())
