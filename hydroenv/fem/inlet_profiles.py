"""The refusal of a flow whose profile at a pressure inlet is no longer that of developed flow.

Where no duct holds the entering profile (see `inlets.py`), it can distort itself. So it is compared
with the profile in a straight duct that has had the same flow rate and the same forces.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, null_space
from scipy.special import exprel

from hydroenv.fem.fields import FieldValues
from hydroenv.fem.inlets import Section
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import SolverError

# The root mean square departure from the developed profile, as a share of the entering speed. The
# drag of a body downstream is off by up to about half of that share.
_MAX_DEPARTURE = 0.03
# Below this flow rate over the viscosity, viscosity holds the profile, whatever its shape.
_MIN_INLET_REYNOLDS = 10


class DevelopedFlow(NamedTuple):
    """The developed flow that an inlet is compared with, at one moment.

    Attributes:
        amplitudes: [mode] the profile, apart from its flow rate.
        pushes: [mode] the rate at which the forces, the walls and the flow rate drive each mode.
        peak_speed: The greatest root mean square speed at the inlet so far.
    """

    amplitudes: np.ndarray
    pushes: np.ndarray
    peak_speed: float


class FreeInlet:
    """A side through which a given pressure may drive fluid in, and which has no duct.

    A profile is split into the modes of diffusion along the side that carry no volume, and a
    remainder. The flow rate and the walls' speeds fix the remainder. In a span, the profile is the
    mean over the planes.
    """

    def __init__(self, physics: Physics, section: Section) -> None:
        self._physics = physics
        self._section = section
        at_walls = np.eye(len(section.nodes))[~section.is_free]
        basis = null_space(np.vstack([section.weights, at_walls]))
        self._eigenvalues, vectors = eigh(
            basis.T @ section.stiffness @ basis, basis.T @ section.mass @ basis
        )
        self._modes = basis @ vectors
        self._to_amplitudes = self._modes.T @ section.mass
        self._width = section.weights.sum()

    def check_steady(self, fields: FieldValues, viscosity: float) -> None:
        """Raise a `SolverError` unless a steady or a mean flow enters with a developed profile."""
        actual = self.begin(fields, np.zeros(len(self._physics.inputs)), viscosity)
        if self._can_distort(fields, viscosity):
            developed = actual.pushes / (viscosity * self._eigenvalues)
            self._check(actual.amplitudes - developed, actual.peak_speed, viscosity)

    def begin(self, fields: FieldValues, inputs: np.ndarray, viscosity: float) -> DevelopedFlow:
        """Return the developed flow that has the present profile of some fields.

        Args:
            inputs: The value of each of `Physics.inputs`.
        """
        section = self._section
        speeds = self._inward(fields["velocity"])
        amplitudes = self._to_amplitudes @ speeds
        remainder = speeds - self._modes @ amplitudes
        pushes = self._to_amplitudes @ self._forces(fields, inputs)
        pushes -= viscosity * self._modes.T @ section.stiffness @ remainder
        speed = np.sqrt(speeds @ section.mass @ speeds / self._width)
        return DevelopedFlow(amplitudes, pushes, speed)

    def follow(
        self,
        before: DevelopedFlow,
        interval: float,
        fields: FieldValues,
        inputs: np.ndarray,
        viscosity: float,
    ) -> DevelopedFlow:
        """Advance a developed flow by an interval, at whose end the flow has these fields.

        Fluid that leaves may have any profile, with which it then returns.

        Raises:
            SolverError: If the fields have departed from the developed flow.
        """
        actual = self.begin(fields, inputs, viscosity)
        peak_speed = max(before.peak_speed, actual.peak_speed)
        if not self._can_distort(fields, viscosity):
            return actual._replace(peak_speed=peak_speed)

        # This is the exact solution for pushes that vary linearly over the interval.
        rates = viscosity * self._eigenvalues
        decay = np.exp(-rates * interval)
        mean_decay = exprel(-rates * interval)
        driven = before.pushes * (mean_decay - decay) + actual.pushes * (1 - mean_decay)
        amplitudes = decay * before.amplitudes + driven / rates
        self._check(actual.amplitudes - amplitudes, peak_speed, viscosity)
        return DevelopedFlow(amplitudes, actual.pushes, peak_speed)

    def _can_distort(self, fields: FieldValues, viscosity: float) -> bool:
        flow_rate = self._section.weights @ self._inward(fields["velocity"])
        return flow_rate > _MIN_INLET_REYNOLDS * viscosity

    def _check(self, amplitude_errors: np.ndarray, speed: float, viscosity: float) -> None:
        departure = np.linalg.norm(amplitude_errors) / np.sqrt(self._width) / speed
        if departure <= _MAX_DEPARTURE:
            return
        physics = self._physics
        names = [
            repr(label)
            for label, facets in physics.mesh.boundaries.items()
            if np.isin(facets, self._section.facets).any()
        ]
        raise SolverError(
            f"At Re {physics.reynolds_length / viscosity:.4g}, the profile that enters through "
            f"{' and '.join(names)} is {departure:.1%} off that of developed flow, where "
            f"{_MAX_DEPARTURE:.0%} is the limit. A given pressure does not hold the profile there, "
            "so the results would be wrong. Lengthen the straight duct at that boundary, refine "
            "its mesh, or give an inflow on it. docs/pressures.md tells at which inlets the "
            "profile is held."
        )

    def _forces(self, fields: FieldValues, inputs: np.ndarray) -> np.ndarray:
        """Return [node] the inward body force along the side."""
        physics = self._physics
        forces = self._inward(physics.force)
        for value, flow_input in zip(inputs, physics.inputs, strict=True):
            if flow_input.variable == "velocity":
                forces += value * self._inward(flow_input.source)
        for scalar in physics.scalars:
            if scalar.buoyancy.any():
                inward_buoyancy = -self._section.normals @ scalar.buoyancy
                forces += inward_buoyancy * self._along_side(fields[scalar.name], 1)
        return forces

    def _inward(self, vectors: np.ndarray) -> np.ndarray:
        """Return [node] a vector field's inward component along the side."""
        return -np.sum(self._along_side(vectors, 2) * self._section.normals, axis=1)

    def _along_side(self, values: np.ndarray, axes_in_plane: int) -> np.ndarray:
        """Return a field at the side's nodes, averaged over any planes."""
        on_side = values[self._section.nodes]
        return on_side.mean(axis=-1) if values.ndim > axes_in_plane else on_side


def free_inlets(physics: Physics) -> list[FreeInlet]:
    """Return the sides without a duct through which a given pressure may drive fluid in.

    They are the sides that have a pressure input, or more than the lowest steady pressure. In a
    flow without an inflow, a pressure input can also draw fluid in through any other side.
    """
    boundary = physics.boundary
    midpoints = physics.mesh.facets[:, 2]
    steady = physics.given_pressure.values[midpoints]
    is_driven = steady > steady[boundary.outlet].min(initial=np.inf)
    for flow_input in physics.inputs:
        if flow_input.variable == "pressure":
            is_driven |= flow_input.prescribed[midpoints] != 0
            is_driven |= not len(boundary.inflows)
    is_driven[physics.ducts.facets] = False
    sides = [facets for facets in boundary.outlet_sides if is_driven[facets].any()]
    return [FreeInlet(physics, Section(boundary, facets)) for facets in sides]


def check_steady_inlets(physics: Physics, fields: FieldValues) -> None:
    """Raise a `SolverError` if a steady or a mean flow has a distorted profile at a free inlet."""
    for inlet in free_inlets(physics):
        inlet.check_steady(fields, physics.viscosity)
