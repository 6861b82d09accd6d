"""The parts of a `Physics`, each discretised from a flow's declaration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.fem import heat
from hydroenv.fem.balance import balance_weights, without_net_effect
from hydroenv.fem.boundary import Boundary
from hydroenv.fem.hydrostatics import stratification
from hydroenv.fem.inputs import (
    Control,
    Effect,
    Forcing,
    check_volumes,
    discretise_input,
    named_velocities,
)
from hydroenv.fem.jets import check_slots_are_apart, jet_of
from hydroenv.fem.profiles import sample
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.signals import smooth_noise, user_signal
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.flow import Flow
from hydroenv.spec.scales import Scales

SCALARS = (heat.temperature,)
"""One function for each kind of scalar. It returns a flow's `Scalar`, or None if there is none."""


class FlowRate(NamedTuple):
    """A prescribed flow rate: the velocity's integral along `direction` equals `integral`.

    The variable "drive" is the uniform force that maintains the flow rate.
    """

    direction: np.ndarray
    integral: float


def scalars_of(flow: Flow, mesh: Triangulation, controls: Sequence[Control]) -> tuple[Scalar, ...]:
    """Return the scalars that a flow transports."""
    candidates = [scalar_of(flow, mesh, controls) for scalar_of in SCALARS]
    return tuple(scalar for scalar in candidates if scalar is not None)


def inflow_of(flow: Flow, boundary: Boundary) -> np.ndarray:
    """Return [node, 2] the inflows' velocity. It is 0 at a node that also lies on a wall."""
    mesh = boundary.mesh
    inflow = np.zeros(mesh.nodes.shape)
    for label, profile in flow.inflow.items():
        nodes, points = mesh.nodes_on(mesh.boundaries[label])
        inflow[nodes] = sample(profile, points, f"The inflow on {label!r}")
    wall_nodes = mesh.facets[boundary.facets(flow.walls)]
    inflow[wall_nodes] = 0
    return inflow


def force_of(flow: Flow, boundary: Boundary, scalars: tuple[Scalar, ...]) -> np.ndarray:
    """Return [node, 2] the steady body force, minus the ambient stratification's buoyancy."""
    profile = flow.force or (lambda x, y: (0, 0))
    force = sample(profile, boundary.mesh.nodes, "The force")
    for scalar in scalars:
        force -= np.outer(stratification(boundary, scalar), scalar.buoyancy)
    return force


def flow_rate_of(flow: Flow, mesh: Triangulation) -> FlowRate | None:
    """Return the flow rate that a flow holds, or None if it holds none."""
    if flow.flow_rate is None:
        return None
    period = mesh.periods[0]
    length = np.hypot(*period)
    return FlowRate(direction=period / length, integral=flow.flow_rate * length)


def controls_of(flow: Flow, boundary: Boundary, scales: Scales) -> tuple[Control, ...]:
    """Return a control for each of a flow's actuators."""
    controls = []
    for actuator in flow.actuators:
        effect = discretise_input(boundary, actuator)
        jet = jet_of(actuator, boundary, effect.prescribed)
        control = Control(*effect, limit=float(actuator.limit), lag=float(actuator.lag), jet=jet)
        controls.append(control)
    check_slots_are_apart(boundary.mesh, [control.jet for control in controls], scales)
    return tuple(controls)


def noises_of(flow: Flow, mesh: Triangulation) -> tuple[Forcing, ...]:
    """Return the forcing of a flow's noise, if it has one."""
    noise = flow.noise
    if noise is None:
        return ()
    force = noise.deviation * sample(noise.profile, mesh.nodes, "The noise")
    signal = smooth_noise(float(noise.correlation_time))
    effect = Effect("velocity", prescribed=0 * force, source=force, load=0 * force)
    return (Forcing(*effect, signal=signal),)


def disturbances_of(flow: Flow, boundary: Boundary, scales: Scales) -> tuple[Forcing, ...]:
    """Return a forcing for each of a flow's disturbances."""
    forcings = []
    for stream, disturbance in enumerate(flow.disturbances):
        effect = discretise_input(boundary, disturbance)
        signal = user_signal(disturbance.signal, stream, scales.time)
        forcings.append(Forcing(*effect, signal=signal))
    return tuple(forcings)


def check_mass_conservation(
    flow: Flow,
    boundary: Boundary,
    inflow: np.ndarray,
    controls: Sequence[Control],
    disturbances: Sequence[Forcing],
    scales: Scales,
) -> None:
    """Check that no inflow, actuator or disturbance adds volume to a flow without an outlet."""
    actuator_velocities = np.array([control.limit * control.velocity for control in controls])
    if flow.balanced:
        weights = balance_weights(boundary, controls)
        actuator_velocities = without_net_effect(actuator_velocities.T, weights).T
    disturbance_velocities = [disturbance.velocity for disturbance in disturbances]
    check_volumes(boundary, {"its inflow": inflow}, scales)
    check_volumes(boundary, named_velocities(flow.actuators, list(actuator_velocities)), scales)
    check_volumes(boundary, named_velocities(flow.disturbances, disturbance_velocities), scales)
