"""The open cavity of Sipp and Lebedev (2007), actuated as by Barbagallo et al. (2009)."""

from functools import partial

from hydroenv.control.classical import pd_family, pd_on_v
from hydroenv.flows.levels import at_level, meshes_by_reynolds
from hydroenv.flows.profiles import WALL_JET
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, uniform

REYNOLDS = (7500, 10_000, 12_000)  # At the three levels.
FINER_MESHES = {
    21_000: "medium",
    56_000: "fine",
}  # By the Reynolds number for which each is coarse.


def cavity(*, level: str = "easy") -> Flow:
    """Damp the shear layer over a cavity with a wall jet, from the shear behind it."""
    return Flow(
        meshes=meshes_by_reynolds("cavity", level, REYNOLDS, finer=FINER_MESHES),
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": uniform},
        walls=["wall", "actuator", "sensor"],
        slip=["top", "slip"],
        outlets=["outlet"],
        aliases={"top": "Freestream", "actuator": "Control"},  # HydroGym's names.
        actuators=[Actuator(boundary="actuator", profile=WALL_JET, limit=0.1, lag=0.075)],
        shear="sensor",
        probes=[(x / 10, 0) for x in range(1, 10)],
        observation="shear",
        action_interval=0.04,  # The fastest unstable mode has a period of 0.376.
        episode_steps=250,
        max_dt=0.004,
        settling_time=5,
    )


CAVITY = TaskRecord(
    id="Cavity-v0",
    make_flow=cavity,
    page="cavity",
    classical={"easy": pd_on_v(0.1, 0, kp=11.314, kd=-1.323)},
    classical_family=pd_family(partial(pd_on_v, 0.1, 0), kp=40, kd=4),
    benchmarks={"easy": Benchmark()},
)
