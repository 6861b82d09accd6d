"""An LQG controller for an environment's own action interval, as a policy."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from hydroenv.analysis.design.dense import Dense
from hydroenv.analysis.design.full_model import FullModel
from hydroenv.analysis.design.loop import (
    PEAK_FREQUENCIES,
    Controller,
    modulus_margin,
    stepped_model,
)
from hydroenv.analysis.design.plant import Plant
from hydroenv.analysis.design.ports import Ports, with_velocity_outputs
from hydroenv.analysis.design.reach import Link, weakest_link
from hydroenv.analysis.design.reduction import reduced
from hydroenv.config.config import Config
from hydroenv.control.observer import Observer
from hydroenv.policies.policy import Policy
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.spec.flow import check_actuated

_TOLERANCES = (1e-3, 1e-5)  # Of the reduced model. The second is for a design that needs it.
_DRAWS_PER_INTERVAL = 8
_MAX_WEIGHT = 1e12
# With less, the error of the environment's time steps alone may make the loop unstable.
_LEAST_MARGIN = 0.01


class Weights(NamedTuple):
    """The settings of a design, as `LinearModel.lqg` describes them."""

    action_weight: float
    sensor_noise: float
    damping: float


def lqg_policy(model: FullModel, weights: Weights) -> Policy:
    """Return the LQG controller of a linear model.

    Raises:
        InputError: If the actuators cannot reach an unstable mode, or the sensors cannot see one.
        SolverError: If no controller is found that holds the linear model.
    """
    number("action_weight", weights.action_weight, most=_MAX_WEIGHT)
    number("sensor_noise", weights.sensor_noise, most=_MAX_WEIGHT)
    number("damping", weights.damping, or_zero=True, most=1)
    check_actuated(model.setup.flow, "A controller")
    if model.wavenumber:
        raise InputError("A controller acts on a two-dimensional flow: leave out the wavenumber.")

    with single_threaded_blas():
        plant = Plant(model, disturbances=True)
        ports = Ports(len(model.input_names()), len(model.sensor_names))
        link = weakest_link(plant, ports.actuator_count)
        plant, on_sensors = with_velocity_outputs(model, plant, ports)
        if not on_sensors.any():
            raise InputError(
                "No sensor responds to the actuators or to the flow's disturbances. "
                "model.placement().sensor shows where a sensor works."
            )
        observer, feedback = _verified_controller(plant, ports, weights, _remedy(link))

    return Policy(
        env_id=model.env_id,
        config=Config.from_json(model.setup.config.to_json()),
        # Observations are rounded like this, and so the base flow gets no action at all.
        mean=model.base_observation.astype(np.float32).astype(float),
        scale=np.ones(ports.sensor_count),
        clip=np.inf,
        layers=[(feedback, np.zeros(ports.actuator_count))],
        memory=Observer(observer.transition, observer.gain * on_sensors),
    )


def _remedy(link: Link | None) -> str:
    """Return the advice for a design that fails, from the weakest link with an unstable mode."""
    settings = "A higher action_weight or a shorter action_interval may help too."
    if link is None:
        return f"model.placement() shows where sensors and actuators work best. {settings}"
    return (
        f"The weakest link is how well the {link.kind}s {link.verb} {link.modes}. "
        f"{link.remedy} {settings}"
    )


def _verified_controller(plant: Plant, ports: Ports, weights: Weights, remedy: str) -> Controller:
    """Design on a reduced model, and accept the design if it holds the untruncated one safely.

    Args:
        remedy: The advice with which an error ends.
    """
    for tolerance in _TOLERANCES:
        reduction = reduced(plant, tolerance)
        try:
            controller = _controller(plant, reduction.model, ports, weights)
        except ValueError:  # SciPy raises this or its subclass LinAlgError if there is no solution.
            break
        margin = modulus_margin(controller, stepped_model(plant, reduction.untruncated), ports)
        if margin >= _LEAST_MARGIN:
            return controller
        own_margin = modulus_margin(controller, stepped_model(plant, reduction.model), ports)
        if own_margin < _LEAST_MARGIN:  # A closer model would not help.
            raise SolverError(
                f"The LQG controller would not hold the flow: an error of {100 * own_margin:.2g} % "
                f"in the linear model can make its loop unstable. {remedy}"
            )
    raise SolverError(f"No LQG controller was found that holds the linear model. {remedy}")


def _controller(plant: Plant, model: Dense, ports: Ports, weights: Weights) -> Controller:
    """Solve the regulator's and the Kalman filter's Riccati equations for a reduced model."""
    on_outputs, on_inputs = ports.weights(model.response(1j * plant.nyquist * PEAK_FREQUENCIES))
    A, B, C, _ = stepped_model(plant, model)
    actuators = B[:, : ports.actuator_count]
    noises = np.hstack([actuators, _random_forcing(plant, model, ports, on_inputs)])
    sensors, velocity = np.split(on_outputs[:, None] * C, [ports.sensor_count])
    # Many sensors tell no more than these sums of them, of which there are as many as states.
    sums, sensors = np.linalg.qr(sensors)

    state_cost = velocity.T @ velocity / weights.action_weight
    state_cost += _for_damping(plant, actuators, weights.damping)
    feedback = -_riccati_gain(A, actuators, state_cost) @ A

    state_noise = noises @ noises.T / weights.sensor_noise**2
    state_noise += _for_damping(plant, sensors.T, weights.damping)
    kalman_gain = _riccati_gain(A.T, sensors.T, state_noise).T  # The filter is the dual problem.

    # The estimate is corrected with the newest observation, before the action is taken from it.
    transition = (np.eye(len(A)) - kalman_gain @ sensors) @ np.hstack([A, actuators])
    gain = kalman_gain @ sums.T * on_outputs[: ports.sensor_count]
    return Controller(Observer(transition, gain), feedback)


def _random_forcing(plant: Plant, model: Dense, ports: Ports, on_inputs: np.ndarray) -> np.ndarray:
    """Return [state, draw] the effect over one interval of white noise in each disturbance.

    The noise takes several values in an interval. A filter that took it for held, like an action,
    would read the flow's fast eddies as signs of slow ones.
    """
    A, B, _, _ = stepped_model(plant, model, 1 / _DRAWS_PER_INTERVAL)
    effects = [np.sqrt(_DRAWS_PER_INTERVAL) * (B * on_inputs)[:, ports.actuator_count :]]
    while len(effects) < _DRAWS_PER_INTERVAL:
        effects.append(A @ effects[-1])
    return np.hstack(effects)


def _for_damping(plant: Plant, couplings: np.ndarray, damping: float) -> np.ndarray:
    """Return a weight on the unstable modes that would alone give each a damping ratio.

    With no weight, a Riccati equation turns a growth rate g into the decay rate g, which is slow
    near onset. A weight q makes that sqrt(g^2 + q b^2), where b is the mode's coupling.

    Args:
        couplings: [state, port] the matrix through which the actuators, or the sensors, act.
    """
    on_states = np.zeros(len(couplings))
    for mode, states in zip(plant.modes, plant.mode_states, strict=True):
        if mode.eigenvalue.real > 0:
            decay_per_step = damping * abs(mode.eigenvalue) * np.pi / plant.nyquist
            on_states[states] = decay_per_step**2 * len(states) / np.sum(couplings[states] ** 2)
    return np.diag(on_states)


def _riccati_gain(A: np.ndarray, B: np.ndarray, Q: np.ndarray) -> np.ndarray:
    """Return (1 + B^T P B)^-1 B^T P, where P solves the discrete Riccati equation with R = 1."""
    identity = np.eye(B.shape[1])
    P = solve_discrete_are(A, B, (Q + Q.T) / 2, identity)
    return np.linalg.solve(identity + B.T @ P @ B, B.T @ P)
