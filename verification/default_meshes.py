"""The default meshes away from the Reynolds numbers of the levels."""

import gymnasium as gym

from hydroenv.envs.base import unwrap_flow
from verification.check import Check

# The open cylinder's mean drag on the mesh "coarse-re2500" of `CylinderRotary`, which has 27,350
# cells. On "coarse-re900", with 9,846 cells, it differs by under 0.2 %. The steady drag at Re 40 is
# from that second mesh, and 4,376 cells give the same digits.
CONVERGED_DRAG = {40: 1.7921, 300: 1.4927, 700: 1.5800, 1000: 1.6418}


def mean_drag(name: str, reynolds: float, mesh: str) -> float:
    """Return the mean drag that an environment finds in its spin-up."""
    env = gym.make(f"hydroenv/{name}-v0", reynolds=reynolds, mesh=mesh)
    return float(unwrap_flow(env).baseline["drag"])


def cylinder_at_other_reynolds(mesh: str) -> list[Check]:
    """Open cylinder, Re 40 to 1000: the mean drag (27,350 cells; no published value)"""
    return [
        Check(f"`{name}`, Re {reynolds}", mean_drag(name, reynolds, mesh), converged, 0.02)
        for name in ("CylinderRotary", "CylinderJets")
        for reynolds, converged in CONVERGED_DRAG.items()
    ]
