"""A cylinder's wake in three dimensions, with jets in segments (Suarez et al. 2025)."""

from dataclasses import replace

from hydroenv.flows.agents import Agents
from hydroenv.flows.cylinder import cylinder_jets
from hydroenv.flows.flow import Flow
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.span import Span


def cylinder_jets_3d(*, level: str = "easy", planes: int = 32, segments: int = 8) -> Flow:
    """Lower a long cylinder's drag with a pair of jets in each segment of its span.

    Args:
        planes: Along a span of 4 diameters. The default has 6.6 in a wave of mode B.
    """
    return replace(
        cylinder_jets(),
        meshes=packaged_meshes("wake", level),
        reynolds=at_level(level, 200, 300, 400),
        span=Span(length=4.0, planes=planes, segments=segments),
        agents=Agents(window=3, local_weight=0.8),
        observation="velocity",
        lift_weight=0.6,
        episode_steps=120,
        settling_time=30,
        window=(-2, 14, -3, 3),
    )
