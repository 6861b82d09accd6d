"""A linear model's modes, in the user's units."""

from dataclasses import dataclass, field

import numpy as np

from hydroenv.analysis.eigenvectors import Eigentriple
from hydroenv.analysis.field import Field
from hydroenv.fem.linear import LinearModel, Pencil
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
        direct_speed = np.linalg.norm(self.direct.values, axis=1)
        adjoint_speed = np.linalg.norm(self.adjoint.values, axis=1)
        return Field(self.direct.mesh, {"magnitude": direct_speed * adjoint_speed})


def mode_of(triple: Eigentriple, pencil: Pencil, equations: LinearModel, physics: Physics) -> Mode:
    """Return the mode of a pencil's eigenvalue and vectors.

    Args:
        equations: The equations with inputs, whose `at_rest` is the pencil.
    """
    scales = physics.scales
    amplitude = _amplitude(triple.right, pencil, physics)
    right = triple.right / amplitude
    left = triple.left * np.conj(amplitude) / scales.time

    # The inputs drive the flow, and it does not drive them. So only the left vector has inputs.
    size = len(right)
    shifted = (equations.A - triple.eigenvalue * equations.E)[:, size:]
    on_inputs = -(left.conj() @ shifted[:size]) / shifted[size:].diagonal()

    mesh = physics.layout.in_user_units.mesh
    scalar_unit = scales.time / scales.length**2
    return Mode(
        eigenvalue=triple.eigenvalue / scales.time,
        direct=Field.of(pencil, mesh, right, scales.speed, 1),
        adjoint=Field.of(pencil, mesh, left, scalar_unit / scales.speed, scalar_unit),
        right=np.append(right, np.zeros(len(on_inputs))).astype(complex),
        left=np.append(left, on_inputs.conj()).astype(complex),
    )


def _amplitude(x: np.ndarray, pencil: Pencil, physics: Physics) -> complex:
    """Return the L2 norm of a vector's field in the user's units, with the phase of its peak."""
    scales = physics.scales
    values = (pencil.velocity @ x).reshape(len(physics.mesh.nodes), -1)
    norm = np.sqrt(np.vdot(values, physics.operators.mass @ values).real)
    unit = scales.speed
    total_norm = np.sqrt(np.vdot(x, pencil.E @ x).real)
    if norm < _NEGLIGIBLE_VELOCITY * total_norm:
        values = x
        norm = total_norm
        unit = 1
    peak = values.flat[np.abs(values).argmax()]
    return unit * scales.length * norm * peak / abs(peak)
