"""The check that the actuators reach, and the sensors see, every unstable mode."""

from typing import NamedTuple

import numpy as np

from hydroenv.analysis.design.plant import Plant
from hydroenv.analysis.modes import Mode
from hydroenv.runtime.errors import InputError

# Near its eigenvalue, a mode usually makes up most of a response. With a share below this, what is
# left of it is no more than a slight asymmetry of the mesh would give.
_LEAST_SHARE = 1e-2
_NEAR = 0.1  # The responses are taken this far from an eigenvalue, as a share of its size.
_REPEATED = 1e-3  # Eigenvalues that differ by less than this share of their size count as one.


class Link(NamedTuple):
    """The actuators' or the sensors' coupling with one unstable eigenvalue.

    Attributes:
        share: The share of its modes in the response of the actuators, or of the sensors.
        kind: "actuator" or "sensor".
        modes: The modes' name, for an error.
    """

    share: float
    kind: str
    modes: str

    @property
    def verb(self) -> str:
        """What the actuators or the sensors must do to a mode."""
        return "reach" if self.kind == "actuator" else "see"

    @property
    def remedy(self) -> str:
        """The sentence that points to the placement's map."""
        return f"model.placement().{self.kind} shows where {self.kind}s work best."


def weakest_link(plant: Plant, actuator_count: int) -> Link | None:
    """Return the weakest coupling of an unstable mode with the actuators or with the sensors.

    The modes of a repeated eigenvalue are tested together, since each of their sums is a mode too.

    Args:
        actuator_count: The number of the plant's first inputs that are actuators.

    Raises:
        InputError: If the coupling is so weak that no feedback can hold the mode.
    """
    links = []
    remaining = [mode for mode in plant.modes if mode.eigenvalue.real > 0]
    while remaining:
        eigenvalue = remaining[0].eigenvalue
        modes = [
            mode
            for mode in remaining
            if abs(mode.eigenvalue - eigenvalue) <= _REPEATED * abs(eigenvalue)
        ]
        remaining = [mode for mode in remaining if mode not in modes]

        reach, sight = _shares(plant, modes, actuator_count)
        name = f"the unstable mode with the eigenvalue {eigenvalue:.4g}"
        if len(modes) > 1:
            name = f"all {len(modes)} unstable modes with the eigenvalue {eigenvalue:.4g}"
        links.append(Link(_least_singular_value(reach), "actuator", name))
        links.append(Link(_least_singular_value(sight), "sensor", name))

    for link in links:
        if link.share < _LEAST_SHARE:
            raise InputError(
                f"The {link.kind}s cannot {link.verb} {link.modes}, so no controller can hold the "
                f"flow. {link.remedy}"
            )
    return min(links, default=None)


def _shares(plant: Plant, modes: list[Mode], actuator_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return [mode, actuator] and [mode, sensor] the share of some modes in each response.

    An actuator's response is the flow that it drives. A sensor's is that to a random force.
    """
    distance = _NEAR * abs(modes[0].eigenvalue)
    solve = plant.solver(complex(modes[0].eigenvalue + distance))
    inputs = plant.B[:, :actuator_count]
    size = len(modes[0].right)  # Without the disturbances' values.
    rights = np.array([mode.right for mode in modes])
    lefts = np.array([mode.left for mode in modes])
    masses = plant.masses

    driven = np.sqrt(np.abs(rights) ** 2 @ masses[:size])[:, None] * (lefts.conj() @ inputs[:size])
    all_driven = np.sqrt(masses @ np.abs(solve(inputs)) ** 2)
    sensed = np.sqrt(np.abs(lefts) ** 2 @ masses[:size])[:, None] * (rights @ plant.C[:, :size].T)
    all_sensed = plant.sensitivities(solve)
    return driven * inverse(distance * all_driven), sensed * inverse(distance * all_sensed)


def inverse(sizes: np.ndarray) -> np.ndarray:
    """Return 1 over each size, or 0 for a size that is round-off beside the largest."""
    is_real = sizes > 1e-12 * sizes.max(initial=0)
    return np.divide(1, sizes, out=np.zeros(len(sizes)), where=is_real)


def _least_singular_value(shares: np.ndarray) -> float:
    """Return the share of the worst sum of the modes, from `shares[mode, port]`."""
    mode_count, port_count = shares.shape
    return 0.0 if port_count < mode_count else np.linalg.svd(shares, compute_uv=False)[-1]
