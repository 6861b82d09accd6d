"""The flows, each declared in one short file: mesh, boundaries, actuators, sensors and cost."""

from collections.abc import Callable

from hydroenv.flows.cylinder import cylinder_jets, cylinder_rotary
from hydroenv.flows.flow import Flow

# A function's keywords, if it has any, become keywords of its environment.
FLOWS: dict[str, Callable[..., Flow]] = {
    "CylinderRotary": cylinder_rotary,
    "CylinderJets": cylinder_jets,
}
