"""Numbers that tell a flow's attractors apart, on any mesh and at any Reynolds number."""

from collections.abc import Sequence

import numpy as np

from hydroenv.fem.profiles import sample_2d_or_3d
from hydroenv.runtime.cache import digest, rounded
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Profile

# A pattern is known by its values at these shares of the domain's extent, and at this z. None of
# them is a simple fraction, at which waves of different lengths would agree.
_SHARES = np.array([[0.1372, 0.3819], [0.4142, 0.7321], [0.6931, 0.2361], [0.8862, 0.5772]])
_Z = np.array([0.3183])
_HEX_DIGITS = 12


def attractor_labels(patterns: Sequence[Profile], nodes: np.ndarray) -> list[int]:
    """Return a positive label for the attractor of each pattern, for `State.attractor`.

    A label follows from the pattern's values, and not from its place in the list. So it means the
    same to an environment that lists only some of the patterns.

    Args:
        nodes: [node, 2] the nodes of any mesh of the flow.
    """
    points = nodes.min(axis=0) + _SHARES * np.ptp(nodes, axis=0)
    labels = []
    for index, pattern in enumerate(patterns):
        try:
            with np.errstate(all="ignore"):
                values = sample_2d_or_3d(pattern, points, _Z, "A pattern")
        except InputError:  # A point may lie in a body, where the pattern need not be defined.
            values = np.array(index)
        labels.append(1 + int(digest(rounded(values))[:_HEX_DIGITS], 16))
    return labels
