"""The flows, each declared in one short file: mesh, boundaries, actuators, sensors and cost."""

from collections.abc import Callable
from inspect import signature
from pkgutil import resolve_name

from hydroenv.flows.flow import Flow
from hydroenv.runtime.errors import InputError

FlowSource = Flow | Callable[..., Flow] | str
"""A flow; a function that returns one; or that function's "module:name"."""

# By name, so that Gymnasium can write an environment's specification as JSON.
FLOWS = {
    "CylinderRotary-v0": "hydroenv.flows.cylinder:cylinder_rotary",
    "CylinderJets-v0": "hydroenv.flows.cylinder:cylinder_jets",
    "ChannelCylinderJets-v0": "hydroenv.flows.channel:channel_cylinder_jets",
    "Cavity-v0": "hydroenv.flows.cavity:cavity",
    "Pinball-v0": "hydroenv.flows.pinball:pinball",
    "Pinball-v1": "hydroenv.flows.pinball:paying_pinball",
    "BackwardStep-v0": "hydroenv.flows.step:backward_step",
    "RayleighBenard-v0": "hydroenv.flows.convection:rayleigh_benard",
    "Airfoil-v0": "hydroenv.flows.airfoil:airfoil",
    "AirfoilGust-v0": "hydroenv.flows.airfoil:airfoil_gust",
    "ElasticCylinder-v0": "hydroenv.flows.elastic:elastic_cylinder",
    "CylinderJets3D-v0": "hydroenv.flows.wake:cylinder_jets_3d",
    "RayleighBenard3D-v0": "hydroenv.flows.convection:rayleigh_benard_3d",
    "TurbulentChannel-v0": "hydroenv.flows.turbulence:turbulent_channel",
}


def flow_maker(source: FlowSource) -> Callable[..., Flow]:
    """The function that returns the flow. Its keywords become those of the environment."""
    found = resolve_name(source) if isinstance(source, str) else source
    if isinstance(found, Flow):
        return lambda: found
    if not callable(found):
        raise InputError(f"A flow is a Flow, or a function that returns one, not {source!r}.")
    if any(keyword.default is keyword.empty for keyword in signature(found).parameters.values()):
        raise InputError(f"Each argument of {source!r} must be a named keyword with a default.")
    return found
