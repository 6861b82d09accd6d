"""Walls whose heat flux is given."""

from typing import Any

import numpy as np
from scipy.integrate import simpson

import hydroenv
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check
from verification.openings import environment, run

LENGTH = 12.0
REYNOLDS = 30.0


def plates_at_one_flux(rows: str) -> list[Check]:
    """Developed flow between plates at one heat flux, on n rows of cells (exact: 140/17)"""
    drivers: dict[str, dict[str, Any]] = {
        "an inflow": {"inflow": {"left": lambda x, y: (4 * y * (1 - y), 0)}, "outlets": ["right"]},
        "a pressure": {"outlets": {"left": 8 * LENGTH / REYNOLDS, "right": 0}},
    }
    checks = []
    for name, ends in drivers.items():
        env = environment(
            rectangle(np.linspace(0, LENGTH, 4 * int(rows) + 1), np.linspace(0, 1, int(rows) + 1)),
            reynolds=REYNOLDS,
            actuators=[],
            observation=None,
            walls=["bottom", "top"],
            heat=hydroenv.Heat(
                prandtl=1, temperatures={"left": 0}, fluxes={"bottom": 1, "top": 1}, buoyancy=(0, 0)
            ),
            **ends,
        )
        run(env, 30, perturbation=0.1)
        bulk, wall = _bulk_and_wall_temperature(env, 8)
        earlier_bulk, _ = _bulk_and_wall_temperature(env, 6)
        # Both walls put 1 / Re into a volume flux of 2/3, on each unit of length.
        checks += [
            Check(f"Nusselt number on twice the gap, {name}", 2 / (wall - bulk), 140 / 17, 0.005),
            Check(f"slope of the bulk temperature, {name}", (bulk - earlier_bulk) / 2, 0.1, 0.005),
        ]
    return checks


def _bulk_and_wall_temperature(env: Any, x: float) -> tuple[float, float]:
    y = np.linspace(0, 1, 201)
    points = np.column_stack([np.full(len(y), x), y])
    speed = env.field("velocity", points)[:, 0]
    temperature = env.field("temperature", points)
    bulk = simpson(speed * temperature, x=y) / simpson(speed, x=y)
    return bulk, (temperature[0] + temperature[-1]) / 2
