"""Steps through which PyTorch's gradients flow."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.runtime.errors import InputError, SolverError, require
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients, require_gradient
from hydroenv.stepping.adjoint import Sensitivity, Trace
from hydroenv.stepping.state import State
from hydroenv.tasks.task import Report

require("torch", extra="torch")

import torch  # noqa: E402

__all__ = ["DifferentiableFlow"]

_Values = TypeVar("_Values", np.ndarray, torch.Tensor)


class DifferentiableFlow:
    """A copy of the flow of an environment or a batch, whose steps can be differentiated once.

    The copy starts from the present state of `env`, and never changes `env`. It knows nothing of
    episodes or wrappers. Its tensors are `float64`. It computes on the compiled engine, unless
    `env` has `engine="torch"`: then it computes on the device of `env`, and its tensors are there.

    Args:
        env: An environment or a native batch.
        precision: The precision of the computation. "single" is about twice as fast as "double".

    Attributes:
        observation: The latest observation.
        means: The last step's `info["mean"]`, as arrays through which no gradient flows.
    """

    observation: torch.Tensor

    def __init__(self, env: Any, *, precision: str = "double") -> None:
        self._batch = batch_of(env)
        flow_class = _DeviceFlow if self._batch.is_on_device else _HostFlow
        self._flow = flow_class(self._batch, precision)
        self.means = self._means_of(self._batch.latest.report)
        self.detach()

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Apply an action, and return the observation and the reward.

        Both can be differentiated with respect to this action and to all earlier actions.

        Raises:
            SolverError: If the step runs out of substeps. The flow then stays as it was.
        """
        if not isinstance(action, torch.Tensor):
            raise InputError(f"The action must be one tensor, not a {type(action).__name__}.")
        observation, reward, report = self._flow.step(action)
        self.observation = self._shaped_like_env(observation)
        self.means = self._means_of(report)
        return self.observation, self._shaped_like_env(reward)

    def detach(self) -> None:
        """Cut the graph, so that no later gradient flows back past the present state."""
        self.observation = self._shaped_like_env(self._flow.detach())

    def get_state(self) -> State:
        """Return the present state, which an environment's `set_state` takes."""
        return self._flow.state.detached()

    def _means_of(self, report: Report) -> dict[str, np.ndarray]:
        return {name: self._shaped_like_env(np.array(mean)) for name, mean in report.mean.items()}

    def _shaped_like_env(self, values: _Values) -> _Values:
        """Drop the leading axis of environments, unless the flow was copied from a batch."""
        return values if self._batch.shape else values[0, ...]


class _DeviceFlow:
    """A flow whose steps are PyTorch operations, which autograd differentiates."""

    def __init__(self, batch: Batch, precision: str) -> None:
        self._batch = batch
        self._engine = replace(batch.simulations.engine, precision=precision)
        self.state = batch.latest.state

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, Report]:
        """Apply an action, and return the observation, the reward and the report."""
        actions = self._batch.check_tensor(action.to(self._engine.place.device))
        transition = self._batch.simulations.step(self.state, actions, self._engine)
        require_gradient(transition, self._batch.setup.scales)
        self.state = transition.state
        return self._observe(), transition.reward, transition.report

    def detach(self) -> torch.Tensor:
        """Cut the graph, and return the observation."""
        self.state = self.state.detached()
        return self._observe()

    def _observe(self) -> torch.Tensor:
        return self._batch.simulations.observe(self.state, self._engine)


class _HostFlow:
    """A flow whose steps work on NumPy arrays, and are differentiated by the solver's adjoint.

    The state is not made of tensors. Placeholder tensors stand for it in the graph, so that
    autograd passes the sensitivity to the state from each step to the step before.
    """

    def __init__(self, batch: Batch, precision: str) -> None:
        self._batch = batch
        self.state = batch.latest.state
        self._gradients = Gradients(batch.simulations, precision)
        self._placeholders = _state_placeholders(self.state)

    def step(self, action: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, Report]:
        """Apply an action, and return the observation, the reward and the report."""
        action = action.to("cpu", torch.float64)
        actions = self._batch.check_actions(action.numpy(force=True))
        start = self.state
        transition = self._gradients.step(start, actions)
        end = transition.state

        # The adjoint must not refer to this object, which holds the graph. With that cycle,
        # neither would ever be freed.
        adjoint = partial(_step_adjoint, self._gradients, start, actions, transition.trace, end)
        outputs = [*_state_placeholders(end), self._observe(end), torch.tensor(transition.reward)]
        outputs_in_graph = _Step.apply(outputs, adjoint, action, *self._placeholders)
        *self._placeholders, observation, reward = outputs_in_graph
        self.state = end
        return observation, reward, transition.report

    def detach(self) -> torch.Tensor:
        """Cut the graph, and return the observation."""
        self._placeholders = _state_placeholders(self.state)
        return self._observe(self.state)

    def _observe(self, state: State) -> torch.Tensor:
        return torch.tensor(self._batch.simulations.observe(state))


def _state_placeholders(state: State) -> list[torch.Tensor]:
    """Return tensors that have the shapes of the state's `Sensitivity`, but take no memory."""
    fields_shape = (len(state), *state.fields[0].values.shape)
    shapes = (fields_shape, state.control.shape)
    return [torch.zeros((), dtype=torch.float64).expand(shape) for shape in shapes]


def _step_adjoint(
    gradients: Gradients,
    start: State,
    actions: np.ndarray,
    trace: Trace,
    end: State,
    output_gradients: list[np.ndarray],
) -> list[np.ndarray]:
    """Return the gradients with respect to a step's actions and to its start's placeholders.

    Args:
        output_gradients: The gradients with respect to the step's outputs: the end's placeholders,
            the observations and the rewards.
    """
    *through_later_steps, to_observations, to_rewards = output_gradients
    through_observation = gradients.observe_back(end, to_observations)
    to_end = Sensitivity(*map(np.add, through_later_steps, through_observation))
    to_start, to_actions = gradients.step_back(start, actions, trace, to_rewards, to_end)
    return [to_actions, *to_start]


_Adjoint = Callable[[list[np.ndarray]], list[np.ndarray]]
"""A function from the gradients for a step's outputs to the gradients for its inputs."""


class _StepContext(Protocol):
    """What `_Step` stores on autograd's context for the backward pass."""

    adjoint: _Adjoint
    inputs: tuple[torch.Tensor, ...]


class _Step(torch.autograd.Function):
    """The node that puts a step into the graph, after the step has been computed."""

    @staticmethod
    def forward(
        ctx: _StepContext, outputs: list[torch.Tensor], adjoint: _Adjoint, *inputs: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        """Return the outputs, which now depend on the inputs."""
        ctx.adjoint = adjoint
        ctx.inputs = inputs
        return tuple(outputs)

    @staticmethod
    def backward(
        ctx: _StepContext, *output_gradients: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        """Return a gradient for each argument of `forward`. The first two arguments have none."""
        arrays = ctx.adjoint([gradient.numpy(force=True) for gradient in output_gradients])
        input_gradients = [
            torch.from_numpy(array).view(tensor.shape)
            for array, tensor in zip(arrays, ctx.inputs, strict=True)
        ]
        guarded = _NoSecondDerivative.apply(input_gradients, *ctx.inputs, *output_gradients)
        return None, None, *guarded


class _NoSecondDerivative(torch.autograd.Function):
    """A node that raises if a gradient is differentiated again.

    It links the gradient to everything that the gradient depends on. Without that link, autograd
    would take the gradient for a constant, and give a wrong second derivative.
    """

    @staticmethod
    def forward(
        ctx: object, gradients: list[torch.Tensor], *dependencies: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        """Return the gradients unchanged."""
        return tuple(gradients)

    @staticmethod
    def backward(ctx: object, *output_gradients: torch.Tensor) -> None:
        """Refuse the second derivative."""
        raise SolverError(
            "A DifferentiableFlow has no second derivative: difference its gradients, or use the "
            "hessian of reduced_functional()."
        )
