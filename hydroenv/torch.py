"""Steps through which PyTorch's gradients flow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.runtime.errors import InputError, SolverError, require
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients, require_gradient
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State
from hydroenv.tasks.task import Report

require("torch", extra="torch")

import torch  # noqa: E402

__all__ = ["DifferentiableFlow"]


class DifferentiableFlow:
    """A copy of an environment's flow, or a batch's, whose steps are differentiable, once.

    It starts from the present state of `env`, which it never changes, and knows no episodes and no
    wrappers. It gives `float64` tensors. It computes on the compiled engine, unless `env` has
    `engine="torch"`: then its work and its tensors are on that device.

    Args:
        precision: That in which it computes. "single" is about twice as fast.

    Attributes:
        observation: The latest one.
        means: The last step's `info["mean"]`, as arrays through which no gradient flows.
    """

    observation: torch.Tensor

    def __init__(self, env: Any, *, precision: str = "double") -> None:
        self._batch = batch = batch_of(env)
        self._flow = (_OnDevice if batch.is_on_device else _OnHost)(batch, precision)
        self.means = self._means(batch.latest.report)
        self.detach()

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The observation and the reward, which depend on this action and on all the earlier ones.

        Raises:
            SolverError: If the step runs out of substeps. The flow then stays as it was.
        """
        if not isinstance(action, torch.Tensor):
            raise InputError(f"The action must be one tensor, not a {type(action).__name__}.")
        observation, reward, report = self._flow.step(action)
        self.observation, self.means = self._shaped(observation), self._means(report)
        return self.observation, self._shaped(reward)

    def detach(self) -> None:
        """Let no later gradient flow back past this moment."""
        self.observation = self._shaped(self._flow.detach())

    def get_state(self) -> State:
        """The present state, for an environment's `set_state`."""
        return self._flow.state.detached()

    def _means(self, report: Report) -> dict[str, np.ndarray]:
        return {name: self._shaped(np.array(x)) for name, x in report.mean.items()}

    def _shaped(self, values: Any) -> Any:
        return values if self._batch.shape else values[0, ...]


class _OnDevice:
    """A flow whose steps are made of PyTorch's own operations."""

    def __init__(self, batch: Batch, precision: str) -> None:
        self._batch = batch
        self._engine = replace(batch.simulations.engine, precision=precision)
        self.state = batch.latest.state

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, Report]:
        checked = self._batch.check_tensor(action.to(self._engine.place.device))
        transition = self._batch.simulations.step(self.state, checked, self._engine)
        require_gradient(transition)
        self.state = transition.state
        return self._observed(), transition.reward, transition.report

    def detach(self) -> torch.Tensor:
        """Cut the graph, and return the observation."""
        self.state = self.state.detached()
        return self._observed()

    def _observed(self) -> torch.Tensor:
        return self._batch.simulations.observe(self.state, self._engine)


class _OnHost:
    """The same, with NumPy's arrays and the adjoints that go with them."""

    def __init__(self, batch: Batch, precision: str) -> None:
        self._batch, self.state = batch, batch.latest.state
        self._gradients, self._link = (
            Gradients(batch.simulations, precision),
            _stand_ins(self.state),
        )

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, Report]:
        action = action.to("cpu", torch.float64)
        # `back` must not hold this object, which holds the graph: neither would ever be freed.
        gradients, start = self._gradients, self.state
        checked = self._batch.check_actions(action.numpy(force=True))
        end, rewards, report, substeps, *_ = gradients.step(start, checked)

        def back(*incoming: np.ndarray) -> list[np.ndarray]:
            *to_link, to_observations, to_rewards = incoming
            observed = gradients.observe_back(end, to_observations)
            to_end = Sensitivity(*map(np.add, to_link, observed))
            to_start, to_actions = gradients.step_back(start, checked, substeps, to_rewards, to_end)
            return [to_actions, *to_start]

        results = *_stand_ins(end), self._observed(end), torch.tensor(rewards)
        *self._link, observation, reward = _Step.apply([*results], back, action, *self._link)
        self.state = end
        return observation, reward, report

    def detach(self) -> torch.Tensor:
        self._link = _stand_ins(self.state)
        return self._observed(self.state)

    def _observed(self, state: State) -> torch.Tensor:
        return torch.tensor(self._batch.simulations.observe(state))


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
    shapes = (len(state), *state.fields[0].values.shape), state.control.shape
    return [torch.zeros((), dtype=torch.float64).expand(shape) for shape in shapes]
