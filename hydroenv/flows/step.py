"""The backward-facing step of Boujo and Gallaire (2015): stable, but an amplifier of noise."""

import numpy as np

from hydroenv.control.classical import feed_forward
from hydroenv.flows.levels import at_level, coarse_name, packaged_meshes
from hydroenv.flows.profiles import WALL_JET, Vector, channel_inflow
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, Noise

# The meshes, by the Reynolds number for which each is coarse. The first gives way early, since it
# has 7 % too little energy at Re 900.
COARSE_MESHES = {500: "coarse", 1800: "medium", 4800: "fine"}
# The noise passes these probes before it reaches the jet, and the jet does not act back on them.
UPSTREAM_PROBES = [(-0.6, 0.25), (-0.6, 0.1)]


def backward_step(*, level: str = "easy") -> Flow:
    """Damp the noise that a step amplifies with a wall jet, from the flow ahead of the jet."""
    meshes = packaged_meshes("step")
    meshes |= {coarse_name(reynolds): meshes[name] for reynolds, name in COARSE_MESHES.items()}
    return Flow(
        meshes=meshes,
        reynolds=600,
        reynolds_length=0.5,  # The step's height.
        inflow={"inlet": channel_inflow(bottom=0, top=0.5, peak=1)},
        walls=["wall", "actuator", "sensor"],
        outlets=["outlet"],
        aliases={"actuator": "Control"},  # HydroGym's name.
        noise=Noise(profile=blob, deviation=0.33 * at_level(level, 1, 2, 4), correlation_time=0.05),
        actuators=[Actuator(boundary="actuator", profile=WALL_JET, limit=0.1, lag=0.005)],
        shear="sensor",
        probes=[(-0.6, 0.25), *((x, 0) for x in (0.5, 1, 2, 3, 4, 6, 8, 10))],
        observation=[{"velocity": UPSTREAM_PROBES}, "shear"],
        action_interval=0.5,
        episode_steps=200,
        max_dt=0.025,
        settling_time=100,
    )


def blob(x: np.ndarray, y: np.ndarray) -> Vector:
    """Return the noise's profile: a small Gaussian force in the middle of the inlet channel."""
    force = np.exp(-((x + 1) ** 2 + (y - 0.25) ** 2) / 0.01)
    return force, force


BACKWARD_STEP = TaskRecord(
    id="BackwardStep-v1",
    make_flow=backward_step,
    page="step",
    levels=("Re 600, with noise", "twice the noise", "four times the noise"),
    scatter=0.1,
    classical={
        "easy": feed_forward(
            sensors=["u_0", "v_0", "u_1", "v_1"],
            taps=[
                [-1.11, 2.72, 2.66, -6.72],
                [-1.59, -0.78, 6.03, 0.54],
                [4.83, 1.75, 1.13, 5.35],
                [6.15, -3.39, 2.26, -7.24],
                [6.17, -0.09, 6.99, -1.06],
            ],
        )
    },
    benchmarks={"easy": Benchmark()},
)
