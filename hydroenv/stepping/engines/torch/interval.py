"""A whole interval in one call, as a differentiable function of tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from hydroenv.runtime.errors import SolverError
from hydroenv.stepping.engines.torch.run import Plan, Run


class Interval:
    """See the protocol `DeviceEngine`."""

    def __init__(self, plan: Plan, checks: Sequence[bool]) -> None:
        self.plan, self.checks = plan, checks

    def __call__(self, values: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        if torch.is_grad_enabled() and (values.requires_grad or inputs.requires_grad):
            return _Checkpointed.apply(self, values, inputs)
        return self.forward(values, inputs)

    def forward(self, values: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        run = Run(self.plan, values)
        readings, rates = [run.read()], []
        for step, is_checked in enumerate(self.checks):
            readings.append(run.advance(inputs[step]))
            if is_checked:
                rates.append(run.crossing_rates())
        return run.values(), torch.stack(readings), torch.stack(rates)


class _Checkpointed(torch.autograd.Function):
    """It keeps the first fields alone. The way back runs the interval again, onto a tape."""

    @staticmethod
    def forward(ctx: Any, interval: Interval, *arguments: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = interval.forward(*arguments)
        ctx.plan, ctx.threads = interval.plan, torch.get_num_threads()
        ctx.save_for_backward(*arguments)
        ctx.mark_non_differentiable(results[-1])
        return results

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise SolverError("A step has no second derivative, so create_graph must be False.")
        (values, inputs), (to_end, to_readings, _) = ctx.saved_tensors, incoming
        with ctx.plan.place.working(ctx.threads):
            run = Run(ctx.plan, values, taped=True)
            run.read()
            for step in inputs:
                run.advance(step)
            to_values, to_inputs = run.pull_back(to_end, to_readings)
        # A lane that was rolled back matters to nothing, but 0 times its tape may be NaN.
        matters = to_end.flatten(1).any(dim=1) | to_readings[1:].any(dim=(0, 2))
        to_values = to_values.movedim(0, -1).where(matters, 0).movedim(-1, 0)
        return None, to_values, to_inputs.where(matters[:, None], 0)
