"""A whole action interval in one call, as a differentiable function of tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from hydroenv.runtime.errors import SolverError
from hydroenv.stepping.engines.torch.run import Run, Tape


class Interval:
    """The function that `DeviceEngine.interval` returns.

    Attributes:
        run: The run with the interval's time step.
        checks: For each step, whether the crossing rates are measured after it.
    """

    def __init__(self, run: Run, checks: Sequence[bool]) -> None:
        self.run = run
        self.checks = checks

    def __call__(self, values: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return the last values, the readings and the crossing rates, in autograd's graph."""
        if torch.is_grad_enabled() and (values.requires_grad or inputs.requires_grad):
            return _Checkpointed.apply(self, values, inputs)
        return self.forward(values, inputs)

    def forward(self, values: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return the last values, the readings and the crossing rates, with no adjoint."""
        run = self.run
        with run.loaded(values):
            readings = [run.read()]
            rates = []
            for step_inputs, is_checked in zip(inputs, self.checks, strict=True):
                readings.append(run.advance(step_inputs))
                if is_checked:
                    rates.append(run.crossing_rates())
            return run.values(), torch.stack(readings), torch.stack(rates)


class _Checkpointed(torch.autograd.Function):
    """An interval as one node of autograd's graph.

    The forward pass keeps only the first fields and the inputs. The backward pass runs the
    interval again, onto a tape. Autograd's `ctx` takes any attribute.
    """

    @staticmethod
    def forward(
        ctx: Any, interval: Interval, values: torch.Tensor, inputs: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        last_values, readings, rates = interval.forward(values, inputs)
        ctx.run = interval.run
        ctx.threads = torch.get_num_threads()
        ctx.save_for_backward(values, inputs)
        ctx.mark_non_differentiable(rates)
        return last_values, readings, rates

    @staticmethod
    def backward(ctx: Any, *to_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise SolverError("A step has no second derivative, so create_graph must be False.")
        values, inputs = ctx.saved_tensors
        to_last_values, to_readings, _ = to_outputs
        run: Run = ctx.run
        tape: Tape = []
        with run.place.working(ctx.threads):
            with run.loaded(values):
                run.read(tape)
                for step_inputs in inputs:
                    run.advance(step_inputs, tape)
            to_values, to_inputs = run.pull_back(tape, to_last_values, to_readings)
        # Nothing depends on the steps of an environment that was rolled back, but 0 times its tape
        # may be NaN. Such an environment gets sensitivities of 0. Where the tape is finite, the
        # sensitivity to the first readings, which come before any step, is kept.
        steps_matter = to_last_values.flatten(1).any(dim=1) | to_readings[1:].any(dim=(0, 2))
        is_finite = to_values.flatten(1).isfinite().all(dim=1)
        to_values = to_values.movedim(0, -1).where(steps_matter | is_finite, 0).movedim(-1, 0)
        to_inputs = to_inputs.where(steps_matter[:, None], 0)
        return None, to_values, to_inputs
