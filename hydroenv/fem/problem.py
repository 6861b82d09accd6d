"""A flow on one mesh at one Reynolds number, as plain arrays."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.flows.flow import Actuator, Flow, Profile
from hydroenv.flows.meshing import triangulate
from hydroenv.geometry.mesh import Label, MeshSource
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError


class Readings(NamedTuple):
    """The columns of what an engine measures in a step. Only a flow without bodies has energy."""

    drag: range
    lift: range
    shear: range
    energy: range

    @classmethod
    def of(cls, bodies: int) -> "Readings":
        ends = np.cumsum([0, bodies, bodies, 1, bodies == 0]).tolist()
        return cls(*map(range, ends, ends[1:]))

    @property
    def size(self) -> int:
        return self.energy.stop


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
        forcings: [noise, node, 2] the body force of each noise, per standard deviation.
        correlation_times: Those of each noise.
        wall_spacing: The typical height of the cells on the walls that are measured or moved.
    """

    def __init__(self, flow: Flow, source: MeshSource, reynolds: float) -> None:
        self.mesh = mesh = triangulate(flow, source)
        self.reynolds = float(reynolds)
        self.viscosity = flow.reynolds_length / self.reynolds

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
            on = self._on([name])
            self.inflow[on] = self._sample(profile, on, f"The inflow on {name!r}")[on]
        self.inflow[self._on(flow.walls)] = 0

        self.profiles = np.array([self._profile(actuator) for actuator in flow.actuators])
        self.limits = np.array([actuator.limit for actuator in flow.actuators], dtype=float)
        self.lags = np.array([actuator.lag for actuator in flow.actuators], dtype=float)
        if not len(self.outlet):
            self._check_no_net_flux()

        noises, everywhere = [flow.noise] if flow.noise else [], np.ones(len(mesh.nodes), bool)
        forcings = [n.deviation * self._sample(n.profile, everywhere, "The noise") for n in noises]
        self.forcings = np.reshape(forcings, (-1, *mesh.nodes.shape))
        self.correlation_times = np.array([noise.correlation_time for noise in noises], dtype=float)

        bodies = [self._on([name]) for name in flow.bodies]
        self.bodies = np.array(bodies, dtype=bool).reshape(-1, len(mesh.nodes))
        self.readings = Readings.of(len(bodies))
        self.sensed = np.empty(0, int) if flow.shear is None else mesh.boundaries[flow.shear]
        names = [*flow.bodies, *(actuator.boundary for actuator in flow.actuators)]
        facets = np.concatenate([self.sensed, *(mesh.boundaries[name] for name in names)])
        heights = 2 * mesh.areas[mesh.facet_cells[facets]] / np.hypot(*mesh.normals[facets].T)
        self.wall_spacing = float(np.median(heights))

    @cached_property
    def key(self) -> str:
        """Identifies the uncontrolled flow, so that flows with other actuators share its starts."""
        # Rounded, because mathematical libraries differ in the last bit.
        inflow, forcings = (values.round(9) + 0.0 for values in (self.inflow, self.forcings))
        conditions = self.viscosity, self.held, inflow, forcings, self.correlation_times
        return digest(self.mesh.key, *conditions, self.bodies, self.sensed)

    @cached_property
    def actuation_key(self) -> str:
        """Identifies what the controls do."""
        return digest(self.profiles.round(6) + 0.0)

    @property
    def anchor(self) -> np.ndarray:
        """The facets that fix the pressure's level: the outlet, or any one in a closed domain."""
        return self.outlet if len(self.outlet) else np.array([0])

    def _on(self, names: Iterable[Label]) -> np.ndarray:
        """Whether each node lies on one of the boundaries."""
        on = np.zeros(len(self.mesh.nodes), dtype=bool)
        for name in names:
            on[self.mesh.facets[self.mesh.boundaries[name]]] = True
        return on

    def _sample(self, profile: Profile, where: np.ndarray, name: str) -> np.ndarray:
        """[node, 2] a profile at some nodes, and zero elsewhere."""
        values = np.zeros(self.mesh.nodes.shape)
        components = profile(*self.mesh.nodes[where].T)
        try:
            values[where, 0], values[where, 1] = components
        except (TypeError, ValueError):
            raise InputError(f"{name} must give two components, each shaped like x.") from None
        if not np.isfinite(values).all():
            raise InputError(f"{name} is not finite everywhere.")
        return values

    def _fluxes(self, velocity: np.ndarray) -> np.ndarray:
        """The volume that leaves through each facet in unit time."""
        simpson = np.array([1, 1, 4]) / 6
        return np.einsum("n,fnd,fd->f", simpson, velocity[self.mesh.facets], self.mesh.normals)

    def _check_no_net_flux(self) -> None:
        perimeter = np.hypot(*self.mesh.normals.T).sum()
        for velocity in (self.inflow, *self.profiles):
            if abs(net := self._fluxes(velocity).sum()) > 1e-6 * perimeter * np.abs(velocity).max():
                raise InputError(
                    f"The flow has no outlet, but its inflow or an actuator lets in {-net:.3g}."
                )

    def _normal_components(self, name: Label) -> np.ndarray:
        normals = np.abs(self.mesh.normals[self.mesh.boundaries[name]])
        across = normals > 1e-8 * normals.max(axis=1, keepdims=True)
        if across.all(axis=1).any():
            raise InputError(f"The slip boundary {name!r} must be parallel to the x or y axis.")
        return across

    def _profile(self, actuator: Actuator) -> np.ndarray:
        name = f"The actuator on {actuator.boundary!r}"
        velocity = self._sample(actuator.profile, self._on([actuator.boundary]), name)
        flux = np.abs(self._fluxes(velocity)).sum()
        if (flux if actuator.flux else np.abs(velocity).max()) < 1e-9:
            raise InputError(f"{name} moves no fluid on this mesh: it needs a node inside it.")
        return velocity * (actuator.flux / flux if actuator.flux else 1)
