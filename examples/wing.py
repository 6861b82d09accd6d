"""A small wing in a water tunnel, in metres and seconds: from its outline to a checked result.

docs/own-flow.md goes through this file step by step.
"""

from pathlib import Path

import hydroenv
from hydroenv import shapes

CHORD = 0.02  # m
SPEED = 0.025  # m/s
VISCOSITY = 1e-6  # m²/s


def slot(x, y):
    """Return 1 on a slot in the upper side, just behind the nose."""
    return 1.0 * ((x > -0.15 * CHORD) & (x < -0.05 * CHORD) & (y > 0.05 * CHORD))


def wing_in_water(angle: float = 15.0) -> hydroenv.Flow:
    """Lower the drag of a NACA 4412 in water, with one slot that blows or sucks."""
    wing = shapes.outline(Path(__file__).with_name("wing.dat"), chord=CHORD, angle=angle)
    mesh = hydroenv.mesh_around({"wing": wing}, reynolds=SPEED * CHORD / VISCOSITY, jets=[slot])
    return hydroenv.Flow(
        meshes={"default": mesh},
        viscosity=VISCOSITY,
        scales=hydroenv.Scales(length=CHORD, speed=SPEED),
        inflow={"inlet": lambda x, y: (SPEED, 0)},
        slip=["sides"],
        outlets=["outlet"],
        walls=["wing"],
        bodies=["wing"],
        actuators=[hydroenv.Actuator(boundary="wing", profile=slot, limit=0.5 * SPEED)],
    )


hydroenv.register("mylab/Wing-v0", wing_in_water)
