"""Jets that blow in fluid of a given temperature.

Wherever fluid enters at the speed a, a scalar's equation gains a (T - ambient): see `openings.py`.
In a jet's slot, `ambient` is the jet's temperature. The heat that enters by convection and by
diffusion together is then exactly that of the jet's fluid. The term vanishes while a is 0.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.inputs import Jet
from hydroenv.geometry.defects import place
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Actuator, labels
from hydroenv.spec.scales import Scales

# A facet is part of a slot if the jet crosses it at this share of its peak speed. A profile with
# long tails, such as a Gaussian, then has a slot of finite width.
_SLOT_SHARE = 1e-3


def jet_of(actuator: Actuator, boundary: Boundary, velocity: np.ndarray) -> Jet | None:
    """Return an actuator's slot and temperature, or None if it has no temperature.

    Args:
        velocity: [node, 2] the velocity that a control of 1 prescribes.

    Raises:
        InputError: If the actuator moves no fluid through its wall.
    """
    if actuator.temperature is None:
        return None
    mesh = boundary.mesh
    facets = boundary.facets(labels(actuator.boundary))
    normals = mesh.normals[facets] / np.hypot(*mesh.normals[facets].T)[:, None]
    normal_speeds = np.abs(np.einsum("fnd,fd->fn", velocity[mesh.facets[facets]], normals))
    is_in_slot = normal_speeds.max(axis=1) > _SLOT_SHARE * np.hypot(*velocity.T).max()
    if not is_in_slot.any():
        raise InputError(
            f"The actuator on {actuator.boundary!r} has a temperature, but blows no fluid in."
        )
    return Jet("temperature", float(actuator.temperature), facets[is_in_slot])


def check_slots_are_apart(mesh: Triangulation, jets: Sequence[Jet | None], scales: Scales) -> None:
    """Raise an `InputError` if two jets blow different temperatures through one facet.

    Args:
        jets: The jet of each actuator, or None for an actuator without a temperature.
    """
    numbered = [(number, jet) for number, jet in enumerate(jets) if jet]
    for (first_number, first), (second_number, second) in combinations(numbered, 2):
        shared = np.intersect1d(first.facets, second.facets)
        if len(shared) and first.value != second.value:
            midpoint = scales.length * mesh.facet_points[shared[0], 2]
            raise InputError(
                f"The actuators {first_number} and {second_number} blow different temperatures "
                f"through one edge, at {place(midpoint)}: move them apart, or refine the mesh."
            )
