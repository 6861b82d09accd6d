"""A linear model's modes, in the user's units."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.analysis.eigenvectors import Eigentriple
from hydroenv.analysis.field import Field, velocity_field
from hydroenv.fem.linear import Linearization, Pencil
from hydroenv.fem.physics import Physics

# A mode whose velocity holds less than this share of its norm is one of the temperature alone.
_NEGLIGIBLE_VELOCITY = 1e-6


@dataclass(frozen=True, eq=False)
class Mode:
    """An eigenvalue of a linear model, with its direct and its adjoint mode.

    Attributes:
        eigenvalue: The growth rate plus i times the angular frequency, which is not negative.
        direct: The shape of the perturbation. Its velocity has an L2 norm of 1. If the mode moves
            no fluid, its temperature has that norm.
        adjoint: The mode's receptivity. A force f changes the mode's amplitude at the rate of the
            integral of conj(adjoint) . f. Its inner product with the direct mode is 1.
        right, left: The two modes as vectors x of the model, with left^H E right = 1.
    """

    eigenvalue: complex
    direct: Field = field(repr=False)
    adjoint: Field = field(repr=False)
    right: np.ndarray = field(repr=False)
    left: np.ndarray = field(repr=False)

    @property
    def sensitivity(self) -> Field:
        """The structural sensitivity: |direct| |adjoint| of the velocities, at each point.

        A force K u that acts on a small area a moves the eigenvalue by at most |K| a times this.
        """
        magnitude = self.direct.magnitude() * self.adjoint.magnitude()
        factors = (self.direct, self.adjoint)
        return _Product(self.direct.mesh, {"magnitude": magnitude}, factors=factors)


@dataclass(frozen=True, eq=False, repr=False)
class _Product(Field):
    """The product of the magnitudes of some vector fields, which is exact between the nodes too."""

    factors: tuple[Field, ...] = ()

    def __call__(self, points: ArrayLike, name: str | None = None) -> np.ndarray:
        self._variable(name)  # It refuses an unknown name.
        return np.prod([np.linalg.norm(factor(points), axis=1) for factor in self.factors], axis=0)


def mode_of(
    triple: Eigentriple, pencil: Pencil, equations: Linearization, physics: Physics
) -> Mode:
    """Return the mode of a pencil's eigenvalue and vectors.

    Args:
        equations: The equations with inputs, whose `at_rest` is the pencil.
    """
    scales = physics.scales
    shown, amplitude = _shown_part(triple.right, pencil, physics)
    right = triple.right / amplitude
    left = triple.left * np.conj(amplitude) / scales.time

    # The inputs drive the flow, and it does not drive them. So only the left vector has inputs.
    size = len(right)
    shifted = (equations.A - triple.eigenvalue * equations.E)[:, size:]
    on_inputs = -(left.conj() @ shifted[:size]) / shifted[size:].diagonal()

    # A scaled force is the user's over speed^2 / length, and a scaled area is over length^2.
    adjoint = left / (scales.length * scales.speed**3)
    return Mode(
        eigenvalue=triple.eigenvalue / scales.time,
        direct=velocity_field(pencil, physics, shown / amplitude),
        adjoint=velocity_field(pencil, physics, adjoint, scalar_unit=scales.speed**2),
        right=np.append(right, np.zeros(len(on_inputs))).astype(complex),
        left=np.append(left, on_inputs.conj()).astype(complex),
    )


def _shown_part(x: np.ndarray, pencil: Pencil, physics: Physics) -> tuple[np.ndarray, complex]:
    """Return a mode's vector without a velocity that is only round-off, and its amplitude.

    The amplitude is the L2 norm in the user's units, with the phase of the greatest value.
    """
    scales = physics.scales
    velocity = (pencil.velocity @ x).reshape(len(physics.mesh.nodes), -1)
    velocity_norm = np.sqrt(np.vdot(velocity, physics.operators.mass @ velocity).real)
    total_norm = np.sqrt(np.vdot(x, pencil.mass @ x).real)
    if velocity_norm > _NEGLIGIBLE_VELOCITY * total_norm:
        return x, scales.length * scales.speed * velocity_norm * _phase_of_peak(velocity)
    scalars = np.where(pencil.is_velocity | (pencil.mass.diagonal() == 0), 0, x)
    return scalars, scales.length * total_norm * _phase_of_peak(scalars)


def _phase_of_peak(values: np.ndarray) -> complex:
    peak = values.flat[np.abs(values).argmax()]
    return peak / abs(peak)
