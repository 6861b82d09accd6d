"""The constant at the actuators' limits that lies nearest to a policy's settled actions.

Where each actuator is best fully on or off, gradients come near that constant and then chatter,
because the limits and a cost's kink at zero give them no smooth optimum.
"""

import numpy as np

from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.runner import Runner


def settled_constant(
    runner: Runner, feedback: Feedback, parameters: np.ndarray, seeds: list[int], steps: int
) -> np.ndarray | None:
    """Run a policy, and round its mean settled action to -1, 0 or 1 for each actuator.

    Returns:
        The parameters that apply that constant, or None if it is no control.
    """
    controller = feedback.controller(parameters, runner.size)
    actions = []

    def act(observations: np.ndarray) -> np.ndarray:
        actions.append(controller(observations))
        return actions[-1]

    runner.costs(act, seeds, steps)
    settled = np.reshape(actions[steps // 2 :], (-1, feedback.network.outputs))
    constant = np.round(settled.mean(axis=0))
    return feedback.network.constant_parameters(constant) if constant.any() else None
