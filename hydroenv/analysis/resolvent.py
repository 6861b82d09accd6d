"""The harmonic forces that a flow amplifies most."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from hydroenv.analysis.field import Field, Region, velocity_field
from hydroenv.analysis.krylov import largest_eigenpairs, norms
from hydroenv.fem.averages import over_pieces
from hydroenv.fem.linear import Pencil
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Factors
from hydroenv.fem.sampling import Points
from hydroenv.geometry.clipping import clipped
from hydroenv.runtime.checks import is_in_region
from hydroenv.runtime.errors import InputError

_TOLERANCE = 1e-6
_LEAST_DISTANCE = 1e-11  # A frequency this near an eigenvalue, in scaled units, is the eigenvalue.


@dataclass(frozen=True, eq=False)
class Resolvent:
    """The greatest gains from a harmonic force to the velocity, at one frequency.

    The force `forcings[k]` exp(i omega t) gives the velocity `gains[k]` `responses[k]`
    exp(i omega t).

    Attributes:
        omega: The angular frequency.
        gains: The ratios of the velocity's L2 norm to the force's, the greatest first.
        forcings: Orthonormal forces, which are 0 outside the forced region.
        responses: The responses, whose velocities are orthonormal within the observed region.
    """

    omega: float
    gains: np.ndarray
    forcings: list[Field] = field(repr=False)
    responses: list[Field] = field(repr=False)


def resolvent_of(
    pencil: Pencil,
    physics: Physics,
    omega: float,
    count: int,
    forced: Region | None = None,
    observed: Region | None = None,
) -> Resolvent:
    """Return the leading gains at an angular frequency. All arguments are in the user's units."""
    scales = physics.scales
    forced_mass = _mass_within("forced", forced, pencil, physics)
    observed_mass = _mass_within("observed", observed, pencil, physics)
    factors = pencil.factor(1j * omega * scales.time)
    check_not_resonant(factors, pencil.E, omega)

    def respond(forcings: np.ndarray) -> np.ndarray:
        return -factors.solve((forced_mass @ forcings).astype(complex))

    def there_and_back(forcings: np.ndarray) -> np.ndarray:
        return -factors.solve_adjoint(observed_mass @ respond(forcings))

    # An optimal force is the velocity of an adjoint solution, cut off outside the forced region.
    _, forcings = largest_eigenpairs(
        there_and_back, forced_mass, count, _TOLERANCE, "resolvent gains"
    )
    responses = respond(forcings)
    gains = norms(responses, observed_mass)
    mesh = physics.layout.in_user_units.mesh
    forces = (pencil.velocity @ forcings).T.reshape(count, len(mesh.nodes), -1) / scales.length
    responses /= gains * scales.length * scales.speed
    return Resolvent(
        omega=omega,
        gains=gains * scales.time,
        forcings=[Field(mesh, {"force": force}, forced) for force in forces],
        responses=[velocity_field(pencil, physics, response) for response in responses.T],
    )


def check_not_resonant(factors: Factors, E: csr_array, omega: float) -> None:
    """Raise an `InputError` if the factors of A - i omega E are singular but for round-off."""
    noise = np.random.default_rng(0).normal(size=E.shape[0]).astype(complex)
    once = E @ factors.solve(E @ noise)
    twice = E @ factors.solve(once)
    if not _LEAST_DISTANCE * np.linalg.norm(twice) < np.linalg.norm(once):
        raise InputError(
            f"The flow has a neutral mode at the angular frequency {omega:g}, so its response "
            "there is unbounded: use another frequency."
        )


def _mass_within(name: str, region: Region | None, pencil: Pencil, physics: Physics) -> csr_array:
    """Return the matrix W for which x^H W x integrates the squared velocity over a region."""
    mesh = physics.mesh
    mass = physics.operators.mass
    if region is not None:
        test = partial(is_in_region, f"The region {name!r}", region)
        pieces = clipped(mesh.corners, lambda points: test(physics.scales.length * points))
        if not pieces.areas.sum() > 0:
            raise InputError(f"The region {name!r} holds no fluid, or is far narrower than a cell.")
        average = over_pieces(mesh, pieces)
        at_points = average.interpolation @ Points(mesh, average.sites).quadratic()
        mass = at_points.T @ diags_array(average.weights * pieces.areas.sum()) @ at_points
    components = pencil.velocity.shape[0] // len(mesh.nodes)
    return csr_array(pencil.velocity.T @ kron(mass, eye_array(components)) @ pencil.velocity)
