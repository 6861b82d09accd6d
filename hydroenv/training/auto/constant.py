"""The constant action to which a policy settles, if it does.

Where the best control is a constant at the actuators' limits, or at a kink of the cost, gradients
come near it and then chatter. The constant itself saves a little more, and needs no sensor.
"""

import numpy as np

from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.runner import Runner

# Actions count as constant if their standard deviation is under this share of their useful size.
_STEADY_SHARE = 0.03
# The constant is rounded to this share of that size, which reaches a limit or a zero exactly.
_RESOLUTION = 1 / 32


def settled_constant(
    runner: Runner, feedback: Feedback, parameters: np.ndarray, seeds: list[int], steps: int
) -> np.ndarray | None:
    """Run a policy. Return the parameters of the constant to which it settles, if there is one."""
    controller = feedback.controller(parameters, runner.size)
    actions = []

    def act(observations: np.ndarray) -> np.ndarray:
        actions.append(controller(observations))
        return actions[-1]

    runner.costs(act, seeds, steps)
    settled = np.reshape(actions[steps // 2 :], (-1, feedback.network.outputs))
    if settled.std(axis=0).max() > _STEADY_SHARE * feedback.action_size:
        return None
    resolution = _RESOLUTION * feedback.action_size
    constant = resolution * np.round(settled.mean(axis=0) / resolution)
    return feedback.network.constant_parameters(constant)
