"""The fluidic pinball (Deng et al. 2020): three cylinders, each of which spins."""

from functools import partial

from hydroenv.flows.flow import Actuator, Flow, packaged_meshes
from hydroenv.flows.profiles import rotation, uniform

CENTRES = {"front": (0, 0), "top": (1.299, 0.75), "bottom": (1.299, -0.75)}


def pinball() -> Flow:
    """Lower the total drag of three cylinders by spinning each."""
    return Flow(
        meshes=packaged_meshes("pinball"),
        reynolds=30,
        inflow={"inlet": uniform},
        walls=list(CENTRES),
        slip=["sides"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary=name, profile=partial(rotation, centre=centre), limit=10, lag=0.05)
            for name, centre in CENTRES.items()
        ],
        bodies=list(CENTRES),
        probes=[(x, y) for x in (3, 5, 7) for y in (-1.25, 0, 1.25)],
        observation="forces",
        action_interval=0.5,
        episode_steps=160,
        max_dt=0.025,
        settling_time=50,
    )
