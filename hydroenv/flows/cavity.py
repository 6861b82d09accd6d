"""The open cavity of Sipp and Lebedev (2007), actuated as by Barbagallo et al. (2009)."""

from hydroenv.flows.flow import Flow
from hydroenv.flows.inputs import Actuator
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.profiles import WALL_JET, uniform


def cavity(*, level: str = "easy") -> Flow:
    """Damp the shear layer over a cavity with a wall jet, from the shear behind it."""
    return Flow(
        meshes=packaged_meshes("cavity", level),
        reynolds=at_level(level, 7500, 10_000, 12_000),
        inflow={"inlet": uniform},
        walls=["wall", "actuator", "sensor"],
        slip=["top", "slip"],
        outlets=["outlet"],
        aliases={"top": "Freestream", "actuator": "Control"},  # HydroGym's.
        actuators=[Actuator(boundary="actuator", profile=WALL_JET, limit=0.1, lag=0.075)],
        shear="sensor",
        probes=[(x / 10, 0) for x in range(1, 10)],
        observation="shear",
        action_interval=0.04,  # The fastest unstable mode has a period of 0.376.
        episode_steps=250,
        max_dt=0.004,
        settling_time=5,
    )
