"""Steps through which PyTorch's gradients flow."""

from typing import Any

import numpy as np

from hydroenv.envs.face import flow_under
from hydroenv.envs.gradients import Gradients
from hydroenv.runtime.errors import InputError, require
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State

require("torch", extra="torch")

import torch  # noqa: E402

__all__ = ["DifferentiableFlow"]


class DifferentiableFlow:
    """A copy of an environment's flow, or a batch's, whose steps are differentiable.

    It starts from the present state of `env`, which it never changes, and knows no episodes and no
    wrappers. It computes on the compiled engine in double precision, and gives `float64` tensors.

    Attributes:
        observation: The latest one.
    """

    observation: torch.Tensor
    _link: list[torch.Tensor]

    def __init__(self, env: Any) -> None:
        sim = flow_under(env)
        self._driver, self._gradients = sim._driver, Gradients(sim._driver)
        self._state = sim.get_state()
        self.detach()

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The observation and the reward, which depend on this action and on all the earlier ones.

        Raises:
            SolverError: If the step runs out of substeps. The flow then stays as it was.
        """
        if not isinstance(action, torch.Tensor):
            raise InputError(f"The action must be one tensor, not a {type(action).__name__}.")
        action = action.to("cpu", torch.float64)
        checked = self._driver.check_actions(action.numpy(force=True))
        outcome, rewards = self._gradients.step(self._state, checked)
        *self._link, observations, reward = _Step.apply(
            self, checked, outcome, rewards, action, *self._link
        )
        self._state, self.observation = outcome.state, observations
        return self.observation, reward

    def detach(self) -> None:
        """Let no later gradient flow back past this moment."""
        self._link = _stand_ins(self._state)
        self.observation = self._tensor(self._driver.sensors.read(self._state))

    def get_state(self) -> State:
        """The present state, for an environment's `set_state`."""
        return self._state.copy()

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values.reshape(self._driver.shape + values.shape[1:]))


class _Step(torch.autograd.Function):
    """Ties a step that has been taken into the graph."""

    @staticmethod
    def forward(
        ctx: Any,
        flow: DifferentiableFlow,
        checked: np.ndarray,
        outcome: Any,
        rewards: np.ndarray,
        action: torch.Tensor,
        *link: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        # Not the flow itself: it holds the graph, which would then never be freed.
        ctx.gradients, ctx.sensors, ctx.shape = flow._gradients, flow._driver.sensors, action.shape
        ctx.interval = flow._state, checked, outcome.substeps
        observations = ctx.sensors.read(outcome.state)
        return *_stand_ins(outcome.state), flow._tensor(observations), flow._tensor(rewards)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        *to_link, to_observations, to_rewards = (np.array(t.numpy(force=True)) for t in incoming)
        to_end = Sensitivity(*to_link)
        ctx.sensors.pull_back(to_observations.reshape(len(to_end.fields), -1), into=to_end)
        to_start, to_actions = ctx.gradients.step_back(*ctx.interval, to_rewards.ravel(), to_end)
        parts = to_actions.reshape(ctx.shape), to_start.fields, to_start.control, to_start.readings
        return None, None, None, None, *map(torch.from_numpy, parts)


def _stand_ins(state: State) -> list[torch.Tensor]:
    """Tensors that take no memory, in the shapes of a `Sensitivity`, to carry one between steps."""
    shapes = (len(state), state.fields[0].values.size), state.control.shape, state.readings.shape
    return [torch.zeros((), dtype=torch.float64).expand(shape) for shape in shapes]
