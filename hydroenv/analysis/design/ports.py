"""The inputs and the outputs of an LQG problem, in units that give each group a peak gain of 1."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import clarkson_woodruff_transform
from scipy.sparse import csr_array, diags_array, vstack

from hydroenv.analysis.design.full_model import FullModel
from hydroenv.analysis.design.plant import Plant
from hydroenv.analysis.design.reach import inverse
from hydroenv.runtime.errors import InputError

# This many random sums of the velocity's values stand for it. The sum of their squares has the
# kinetic energy as its mean, and scatters by 9 %.
_VELOCITY_OUTPUTS = 256
_SURVEYED_FREQUENCIES = 0.5 ** np.arange(1, 8)  # As multiples of the Nyquist frequency.


class Ports(NamedTuple):
    """The groups of a plant's inputs and outputs.

    The inputs are the actions, and then the flow's noises and disturbances. The outputs are the
    sensors, and then the velocity.
    """

    actuator_count: int
    sensor_count: int

    def weights(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the factors on the outputs and on the inputs that make the peak gains 1.

        Those are the gains from the actions to the velocity, from each further input to the
        velocity, and from all inputs to the sensors. The actions keep their unit, their limits.

        Args:
            gains: [omega, output, input] the frequency response.
        """
        to_sensors, to_velocity = np.split(gains, [self.sensor_count], axis=1)
        from_actions, from_others = np.split(to_velocity, [self.actuator_count], axis=2)
        action_peak = _peak(from_actions)
        other_peaks = np.linalg.norm(from_others, axis=1).max(axis=0)
        on_inputs = np.append(np.ones(self.actuator_count), action_peak * inverse(other_peaks))
        on_outputs = np.concatenate(
            [
                inverse(np.full(self.sensor_count, _peak(to_sensors * on_inputs))),
                inverse(np.full(to_velocity.shape[1], action_peak)),
            ]
        )
        return on_outputs, on_inputs


def with_velocity_outputs(model: FullModel, plant: Plant, ports: Ports) -> tuple[Plant, np.ndarray]:
    """Return the plant with the ports of an LQG problem, and the factor on each of its sensors.

    Each sensor is first divided by its sensitivity, so that forces and probes, or probes ahead of
    an amplifier and behind it, carry the same share of noise. The groups then get rough `weights`.

    Raises:
        InputError: If the actuators do not move the fluid, as with heaters without buoyancy.
    """
    quadrature = np.sqrt(model.physics.operators.weights.clip(0)).repeat(2)
    velocity = diags_array(quadrature) @ model.equations(disturbances=True).velocity
    sums = csr_array(clarkson_woodruff_transform(velocity, _VELOCITY_OUTPUTS, 0))
    C = csr_array(vstack([plant.C, sums]))
    D = np.pad(plant.D, [(0, _VELOCITY_OUTPUTS), (0, 0)])

    gains = []
    sensitivities = []
    for omega in plant.nyquist * _SURVEYED_FREQUENCIES:
        solve = plant.solver(complex(0, omega))
        gains.append(C @ solve(plant.B) + D)
        sensitivities.append(plant.sensitivities(solve))
    if not np.array(gains)[:, ports.sensor_count :, : ports.actuator_count].any():
        raise InputError(
            "The actuators do not move the fluid, so a controller cannot lower its kinetic energy. "
            "For another aim, design on model.reduce()."
        )
    levelling = np.append(inverse(np.max(sensitivities, axis=0)), np.ones(_VELOCITY_OUTPUTS))
    on_outputs, on_inputs = ports.weights(levelling[:, None] * np.array(gains))
    on_outputs *= levelling

    weighted = plant.with_ports(
        B=plant.B * on_inputs,
        C=csr_array(diags_array(on_outputs) @ C),
        D=on_outputs[:, None] * D * on_inputs,
    )
    return weighted, on_outputs[: ports.sensor_count]


def _peak(gains: np.ndarray) -> float:
    return float(np.linalg.norm(gains, 2, axis=(1, 2)).max())
