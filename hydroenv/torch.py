"""Steps through which PyTorch's gradients flow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.gradients import Gradients
from hydroenv.runtime.errors import InputError, SolverError, require
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State
from hydroenv.tasks.task import Report

require("torch", extra="torch")

import torch  # noqa: E402

__all__ = ["DifferentiableFlow"]


class DifferentiableFlow:
    """A copy of an environment's flow, or a batch's, whose steps are differentiable, once.

    It starts from the present state of `env`, which it never changes, and knows no episodes and no
    wrappers. It computes on the compiled engine, and gives `float64` tensors.

    Args:
        precision: That in which it computes. "single" is about twice as fast.

    Attributes:
        observation: The latest one.
        means: The last step's `info["mean"]`, as arrays through which no gradient flows.
    """

    observation: torch.Tensor
    _link: list[torch.Tensor]

    def __init__(self, env: Any, *, precision: str = "double") -> None:
        self._batch = batch_of(env)
        self._gradients = Gradients(self._batch.simulations, precision)
        self._state, self.means = self._batch.latest.state, self._means(self._batch.latest.report)
        self.detach()

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The observation and the reward, which depend on this action and on all the earlier ones.

        Raises:
            SolverError: If the step runs out of substeps. The flow then stays as it was.
        """
        if not isinstance(action, torch.Tensor):
            raise InputError(f"The action must be one tensor, not a {type(action).__name__}.")
        action = action.to("cpu", torch.float64)
        # `back` must not hold this object, which holds the graph: neither would ever be freed.
        gradients, start = self._gradients, self._state
        checked = self._batch.check_actions(action.numpy(force=True))
        end, rewards, report, substeps, *_ = gradients.step(start, checked)

        def back(*incoming: np.ndarray) -> list[np.ndarray]:
            *to_link, to_observations, to_rewards = incoming
            observed = gradients.observe_back(end, to_observations.reshape(len(end), -1))
            to_end = Sensitivity(*map(np.add, to_link, observed))
            to_start, to_actions = gradients.step_back(
                start, checked, substeps, to_rewards.ravel(), to_end
            )
            return [to_actions, *to_start]

        results = *_stand_ins(end), self._observed(end), self._tensor(rewards)
        *self._link, self.observation, reward = _Step.apply([*results], back, action, *self._link)
        self._state, self.means = end, self._means(report)
        return self.observation, reward

    def detach(self) -> None:
        """Let no later gradient flow back past this moment."""
        self._link, self.observation = _stand_ins(self._state), self._observed(self._state)

    def get_state(self) -> State:
        """The present state, for an environment's `set_state`."""
        return self._state

    def _means(self, report: Report) -> dict[str, np.ndarray]:
        shape = self._batch.shape
        return {name: np.array(x).reshape(shape + x.shape[1:]) for name, x in report.mean.items()}

    def _observed(self, state: State) -> torch.Tensor:
        return self._tensor(self._batch.simulations.observe(state))

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values.reshape(self._batch.shape + values.shape[1:]))


class _Step(torch.autograd.Function):
    """Ties the results of a step that has been taken into the graph."""

    @staticmethod
    def forward(
        ctx: Any, results: list[torch.Tensor], back: Callable[..., Any], *sources: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        ctx.back, ctx.sources = back, sources
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        arrays = ctx.back(*(tensor.numpy(force=True) for tensor in incoming))
        parts = [
            torch.from_numpy(a).view(s.shape) for a, s in zip(arrays, ctx.sources, strict=True)
        ]
        return None, None, *_Derivative.apply(parts, *ctx.sources, *incoming)


class _Derivative(torch.autograd.Function):
    """Ties a derivative to all that it depends on. Left loose, it would pass for a constant."""

    @staticmethod
    def forward(ctx: Any, parts: list[torch.Tensor], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(parts)

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> None:
        raise SolverError(
            "A DifferentiableFlow has no second derivative: difference its gradients, or use the "
            "hessian of reduced_functional()."
        )


def _stand_ins(state: State) -> list[torch.Tensor]:
    """Tensors that take no memory, in the shapes of a `Sensitivity`, to carry one between steps."""
    shapes = (len(state), state.fields[0].layout.size), state.control.shape
    return [torch.zeros((), dtype=torch.float64).expand(shape) for shape in shapes]
