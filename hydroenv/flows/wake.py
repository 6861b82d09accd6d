"""A cylinder's wake in three dimensions, with jets in segments (Suarez et al. 2025)."""

from dataclasses import replace

from hydroenv.control.classical import pd_for_each_actuator
from hydroenv.flows.cylinder import cylinder_jets
from hydroenv.flows.levels import LEVELS, at_level, meshes_by_reynolds
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.span import Span

REYNOLDS = (200, 300, 400)  # At the three levels.
FINER_MESHES = {700: "medium", 1500: "fine"}  # By the Reynolds number for which each is coarse.


def cylinder_jets_3d(*, level: str = "easy", planes: int = 32, segments: int = 8) -> Flow:
    """Lower a long cylinder's drag with a pair of jets in each segment of its span.

    Args:
        planes: The number of planes along the span of 4 diameters. The default puts 6.6 planes in
            one wavelength of mode B.
        segments: The number of segments along the span.
    """
    return replace(
        cylinder_jets(),
        meshes=meshes_by_reynolds("wake", level, REYNOLDS, finer=FINER_MESHES),
        reynolds=at_level(level, *REYNOLDS),
        span=Span(length=4.0, planes=planes, segments=segments),
        agents=Agents(window=3, local_weight=0.8),
        observation="velocity",
        lift_weight=0.6,
        episode_steps=120,
        settling_time=30,
        window=(-2, 14, -3, 3),
    )


CYLINDER_JETS_3D = TaskRecord(
    id="CylinderJets3D-v0",
    make_flow=cylinder_jets_3d,
    page="wake",
    classical=dict.fromkeys(
        LEVELS, pd_for_each_actuator("PD on v at (2, 0)", [(2, 0)], kp=-0.25, kd=-0.1)
    ),
    benchmarks={
        "easy": Benchmark(shown=["drag"], published="6 to 9 % of the drag between walls (FluidGym)")
    },
)
