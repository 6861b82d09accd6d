"""The loop of a plant and a controller, from one action to the next."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from hydroenv.analysis.design.dense import Dense
from hydroenv.analysis.design.plant import Plant
from hydroenv.analysis.design.ports import Ports
from hydroenv.control.observer import Observer

PEAK_FREQUENCIES = np.geomspace(1e-3, 1, 300)  # As multiples of the Nyquist frequency.
# A neutral mode is taken to decay at this share of the Nyquist frequency. The Riccati equations
# then have a solution even if the actuators do not reach it, or the sensors do not see it.
_DECAY_OF_NEUTRAL_MODE = 1e-6
_INSTANT_RATE = 1e3  # As a multiple of the Nyquist frequency.


class Controller(NamedTuple):
    """An observer of the weighted sensors, and the [actuator, feature] gains on its estimate."""

    observer: Observer
    feedback: np.ndarray


def stepped_model(plant: Plant, model: Dense, intervals: float = 1) -> Dense:
    """Return a model from one action to the next, as the environment steps, or over a part of that.

    An observation is taken while the last action is still held. So the last inputs are appended to
    the states, and D is 0.
    """
    dynamics = model.A.copy()
    for mode, states in zip(plant.modes, plant.mode_states, strict=True):
        if mode.eigenvalue.real == 0:
            dynamics[states, states] = -_DECAY_OF_NEUTRAL_MODE * plant.nyquist
    # The huge gains of an instant pole cancel in the output, but not in a Riccati equation.
    model = model._replace(A=dynamics).without_states_faster_than(_INSTANT_RATE * plant.nyquist)
    A, B, C, D = model.sampled(intervals * np.pi / plant.nyquist)
    identity = np.eye(B.shape[1])
    return Dense(block_diag(A, 0 * identity), np.vstack([B, identity]), np.hstack([C, D]), 0 * D)


def modulus_margin(controller: Controller, stepped: Dense, ports: Ports) -> float:
    """Return the modulus margin of a controller's loop with a stepped model; 0 if it is unstable.

    That is 1 over the sensitivity's peak: the least relative error of the actuators' gain and phase
    that makes the loop unstable.
    """
    observer, feedback = controller
    A, B, C, _ = stepped
    actuators = B[:, : ports.actuator_count]
    # The loop's states are the model's, and then the observer's. Its input is added to the action.
    estimate = np.hstack([observer.gain @ C[: ports.sensor_count], observer.transition])
    action = feedback @ estimate
    flow = np.pad(A, [(0, 0), (0, observer.state_size)]) + actuators @ action
    loop = Dense(
        A=np.vstack([flow, estimate, action]),
        B=np.pad(actuators, [(0, observer.state_size), (0, 0)]),
        C=action,
        D=np.eye(ports.actuator_count),
    )
    poles = np.linalg.eigvals(loop.A)
    if np.abs(poles).max() >= 1:
        return 0.0
    angles = np.append(np.pi * PEAK_FREQUENCIES, np.unique(np.abs(np.angle(poles))))
    return 1 / np.abs(np.linalg.eigvals(loop.response(np.exp(1j * angles)))).max()
