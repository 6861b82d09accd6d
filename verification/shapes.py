"""Bodies from `hydroenv.shapes`, declared as a user would, with every setting at its default.

The "mesh" of each case is its `refine`.
"""

import numpy as np

import hydroenv
from hydroenv import shapes
from hydroenv.analysis.shedding import Shedding
from hydroenv.envs.single import FlowEnv
from hydroenv.geometry.mesh import with_larger_box
from verification.check import Check

STEPS = 160  # Six periods of the circle's wake, and fourteen of the airfoil's.
BOX_FACTOR = 3
# The blockage falls as the inverse of the box's size, so a larger box removes this share of it.
REMOVED_SHARE = 1 - 1 / BOX_FACTOR


def flow_on(mesh: hydroenv.Mesh, reynolds: float = 20) -> hydroenv.Flow:
    """The uniform stream past the boundary "body" of a mesh from `mesh_around`."""
    return hydroenv.Flow(
        meshes={"default": mesh},
        reynolds=reynolds,
        inflow={"inlet": lambda x, y: (1, 0)},
        slip=["sides"],
        outlets=["outlet"],
        walls=["body"],
        bodies=["body"],
    )


def _forces(
    mesh: hydroenv.Mesh, reynolds: float, refine: str, start: str = "developed"
) -> tuple[Shedding, Shedding]:
    """The drag and the lift of the mesh's body, each with the lift's frequency."""
    flow = flow_on(mesh, reynolds)
    is_developed = start == "developed"
    env = FlowEnv(flow, refine=float(refine), start=start, spin_up=is_developed)
    env.reset(seed=0)
    infos = [env.step([])[4] for _ in range(STEPS if is_developed else 1)]
    drag, lift = np.array([(info["drag"], info["lift"]) for info in infos]).T
    return Shedding.of(drag, lift, env.action_interval), Shedding.of(
        lift, lift, env.action_interval
    )


def circle_from_a_shape(refine: str) -> list[Check]:
    """`mesh_around` a circle, Re 100, against an unbounded stream's values"""
    drag, _ = _forces(hydroenv.mesh_around({"body": shapes.circle()}, 100), 100, refine)
    return [
        Check("mean drag", drag.mean, 1.33, 0.015),
        Check("Strouhal number", drag.strouhal, 0.1645, 0.015),
    ]


def airfoil_from_a_shape(refine: str) -> list[Check]:
    """`mesh_around` NACA 0012 at 10 degrees, Re 1000 (Kurtulus 2015)"""
    mesh = hydroenv.mesh_around({"body": shapes.naca("0012", angle=10)}, 1000)
    drag, lift = _forces(mesh, 1000, refine)
    return [Check("mean lift", lift.mean, 0.418, 0.03), Check("mean drag", drag.mean, 0.165, 0.03)]


def blockage_of_the_default_box(refine: str) -> list[Check]:
    """The drag in the default box of `mesh_around`, against that extrapolated to no box"""
    cases = [
        ("circle, Re 1", shapes.circle(), 1, "steady"),
        ("circle, Re 20", shapes.circle(), 20, "steady"),
        ("circle, Re 100", shapes.circle(), 100, "developed"),
        ("square, Re 100", shapes.rectangle(), 100, "developed"),
        ("NACA 0012 at 10 degrees, Re 1000", shapes.naca("0012", angle=10), 1000, "developed"),
    ]
    checks = []
    for name, shape, reynolds, start in cases:
        mesh = hydroenv.mesh_around({"body": shape}, reynolds)
        drag = _forces(mesh, reynolds, refine, start)[0].mean
        wider_drag = _forces(with_larger_box(mesh, BOX_FACTOR), reynolds, refine, start)[0].mean
        checks.append(Check(name, drag, drag + (wider_drag - drag) / REMOVED_SHARE, 0.01))
    return checks
