"""The errors that `hydroenv.check` gives, and the measured resolution, beside the true errors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv import shapes
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check, Note
from verification.shapes import flow_on

ID = "verification/Checked-v0"
LARGEST_OVERESTIMATE = 5
ALWAYS_ALLOWED = 0.005  # An estimate this small is never too large.
MUST_BE_REPORTED = 0.05  # The true error above which the resolution must be reported as poor.
MUST_NOT_BE_REPORTED = 0.01


@dataclass(frozen=True)
class Case:
    """A flow on some mesh, and the true values of its results.

    Attributes:
        is_off_by_its_box: Whether the true values are those of a larger domain. The error is then
            no matter of resolution.
    """

    flow: Callable[..., hydroenv.Flow] | str
    true_values: dict[str, float]
    keywords: dict[str, Any] = field(default_factory=dict)
    is_off_by_its_box: bool = False


def side_heated(rayleigh: float, cells: int) -> hydroenv.Flow:
    lines = np.linspace(0, 1, cells + 1)
    return hydroenv.Flow(
        meshes={"even": rectangle(lines, lines)},
        reynolds=np.sqrt(rayleigh / 0.71),
        walls=["left", "right", "bottom", "top"],
        heat=hydroenv.Heat(prandtl=0.71, temperatures={"left": 0.5, "right": -0.5}),
    )


def in_a_stream(shape: Any, reynolds: float, **meshing: Any) -> hydroenv.Flow:
    return flow_on(hydroenv.mesh_around({"body": shape}, reynolds, **meshing), reynolds)


# The cylinders in a box and the pinball are converged with this solver: see meshes/converged.json
# and default_meshes.py. The channel's values are Schaefer and Turek's, the heated square's are Le
# Quere's (1991), and the rolls' are from spectral.py. The unbounded bodies' are published ones.
CYLINDER = {"drag": 1.4884, "strouhal": 0.17909}
UNBOUNDED = {"drag": 1.33, "strouhal": 0.1645}
ROLLS = {"prandtl": 0.71, "width": 2.0158, "rolls": 1, "rayleigh": 1e4, "mesh": "coarse"}
CASES = {
    "cylinder": Case("CylinderRotary", CYLINDER),
    "cylinder, refine=0.45": Case("CylinderRotary", CYLINDER, {"refine": 0.45}),
    "cylinder at Re 500 on the mesh for Re 100": Case(
        "CylinderJets",
        {"drag": 1.543, "strouhal": 0.236},
        {"reynolds": 500, "mesh": "coarse-re100"},
    ),
    "channel at Re 20, refine=0.6": Case(
        "ChannelCylinderJets", {"drag": 5.57954}, {"reynolds": 20, "refine": 0.6}
    ),
    "channel, refine=0.6": Case(
        "ChannelCylinderJets", {"drag": 3.1959, "strouhal": 0.30184}, {"refine": 0.6}
    ),
    "pinball, refine=0.6": Case("Pinball", {"drag": 4.7808, "strouhal": 0.08343}, {"refine": 0.6}),
    "heated square at Ra 1e5, 14 cells": Case(partial(side_heated, 1e5, 14), {"nusselt": 4.5216}),
    "heated square at Ra 1e6, 10 cells": Case(partial(side_heated, 1e6, 10), {"nusselt": 8.8252}),
    "rolls, refine=0.7": Case("RayleighBenard", {"nusselt": 2.6525}, ROLLS | {"refine": 0.7}),
    "circle in a tight box": Case(
        partial(in_a_stream, shapes.circle(), 100, box=(-5, 15, -5, 5)),
        UNBOUNDED,
        is_off_by_its_box=True,
    ),
    "NACA 0012, refine=0.5": Case(
        partial(in_a_stream, shapes.naca("0012", angle=10), 1000),
        {"drag": 0.165, "lift": 0.416},
        {"refine": 0.5},
    ),
}


def report_of(case: Case) -> hydroenv.Report:
    """Return the check of a case, with the default arguments."""
    if isinstance(case.flow, str):
        return hydroenv.check(case.flow, **case.keywords)
    gym.registry.pop(ID, None)
    hydroenv.register(ID, case.flow())
    return hydroenv.check(ID, **case.keywords)


def error_bars(_: str) -> list[Check | Note]:
    """The errors that `check` gives, and the measured resolution, beside the true errors"""
    notes = []
    too_small = set()
    too_large = set()
    misjudged = set()
    for title, case in CASES.items():
        report = report_of(case)
        true_errors = {}
        for name, true_value in case.true_values.items():
            value, error = report.estimates[name]
            true_errors[name] = abs(value / true_value - 1)
            estimate = error / true_value
            if estimate < true_errors[name]:
                too_small.add(title)
            if estimate > max(LARGEST_OVERESTIMATE * true_errors[name], ALWAYS_ALLOWED):
                too_large.add(title)
            true_error = f"{100 * true_errors[name]:.2f} %"
            notes.append(
                Note(f"{title}, {name}: off by {true_error}; error bar in %", 100 * estimate)
            )

        outcome = report.runs["the case"]
        notes.append(Note(f"{title}: roughness in %", 100 * outcome.roughness))
        worst = max(true_errors.values())
        if case.is_off_by_its_box:
            continue
        is_missed = outcome.is_resolved and worst > MUST_BE_REPORTED
        is_false_alarm = not outcome.is_resolved and worst < MUST_NOT_BE_REPORTED
        if is_missed or is_false_alarm:
            misjudged.add(title)
    return [
        Check("cases outside their error bar", len(too_small), 0, 1, absolute=True),
        Check("cases whose error bar is too wide", len(too_large), 0, 0, absolute=True),
        Check("cases whose resolution is misjudged", len(misjudged), 0, 0, absolute=True),
        *notes,
    ]
