"""The task of Rabault et al. (2019), in the channel of Schaefer and Turek (1996)."""

from functools import partial
from itertools import product

import numpy as np

from hydroenv.control.classical import pd_family, pd_on_v
from hydroenv.flows.levels import at_level, meshes_by_reynolds, packaged_meshes, refinements
from hydroenv.flows.profiles import channel_inflow, cylinder_jet_pair
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator

REYNOLDS = (100, 250, 500)  # At the three levels.


def channel_cylinder_jets(*, level: str = "easy") -> Flow:
    """Lower the drag of a cylinder in a channel with two jets, from 151 pressure probes."""
    easy_mesh = packaged_meshes("channel", searched="channel")["coarse"]
    return Flow(
        meshes={
            **meshes_by_reynolds("channel", level, REYNOLDS, searched="channel"),
            **refinements(easy_mesh, REYNOLDS[0], factors=(3, 4)),
        },
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": channel_inflow(bottom=-2, top=2.1, peak=1.5)},
        walls=["walls", "cylinder"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary="cylinder", profile=cylinder_jet_pair(), flux=2, limit=0.1, lag=0.047)
        ],
        bodies=["cylinder"],
        shear="cylinder",
        probes=_probes(),
        observation="pressure",
        lift_weight=at_level(level, 0.2, 1, 1),  # As in FluidGym.
        action_interval=0.25,
        episode_steps=80,
        max_dt=0.025,
        settling_time=15,
    )


def _probes() -> list[tuple[float, float]]:
    """Return the probes: a grid in the wake, rows beside the cylinder, and two rings around it."""
    wake = product([0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5], [-1.5, -1, -0.5, 0, 0.5, 1, 1.5])
    flanks = product([-0.25, 0, 0.25, 0.5], [-1.5, -1, 1, 1.5])
    angles = np.radians(range(0, 360, 10))
    rings = [
        (radius * np.cos(angle), radius * np.sin(angle))
        for radius, angle in product((0.7, 1), angles)
    ]
    return [*wake, *flanks, *rings]


def _fluidgym_benchmark(percent: float) -> Benchmark:
    """Return a benchmark that is compared with FluidGym's published drag reduction."""
    published = f"{percent} % of the drag (FluidGym)"
    return Benchmark(shown=["drag", "lift"], published=published)


CHANNEL_CYLINDER_JETS = TaskRecord(
    id="ChannelCylinderJets-v0",
    make_flow=channel_cylinder_jets,
    page="channel",
    shipped_meshes=("coarse", "medium"),
    classical={
        "easy": pd_on_v(1.5, 0, kp=-0.694, kd=0.212),
        "medium": pd_on_v(1.5, 0, kp=-0.26, kd=0.01),
        "hard": pd_on_v(1.5, 0, kp=-0.199, kd=-0.085),
    },
    classical_family=pd_family(partial(pd_on_v, 1.5, 0), kp=0.6, kd=0.3),
    benchmarks={
        "easy": _fluidgym_benchmark(percent=6.7),
        "medium": _fluidgym_benchmark(percent=21.2),
        "hard": _fluidgym_benchmark(percent=44.4),
    },
)
