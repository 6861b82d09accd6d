"""The uncontrolled flow in the long run: its wind, its baseline, and its state at any phase."""

import warnings
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.flows.flow import Flow, longest_step, settling_time
from hydroenv.runtime.cache import cached_record, digest
from hydroenv.runtime.errors import SolverWarning
from hydroenv.runtime.records import find_record
from hydroenv.starts.spin_up import spin_up, uncontrolled
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.ipcs import LEVELS, lagrange_weights
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper

_RECIPE = 1
_FRAMES = 32  # In one period.
_STENCIL = 6  # Frames in one interpolation.
_RUN_IN = 2  # Frames left out, in which the snapshot's rounding dies away.
_WORRYING_DRIFT = 0.05


def attractor_name(flow: Flow, problem: Problem) -> str:
    recipe = float(flow.action_interval), longest_step(flow), settling_time(flow), _RECIPE
    return f"attractor-{digest(problem.key, *recipe)}"


class Attractor:
    """Its record holds one snapshot. A film of one period is made from that, so that a reset to
    any phase is an interpolation, and takes no steps.

    Attributes:
        wind: [node, 2] the mean velocity.
        snapshot: Its fields at one moment.
        readings: [sample, reading] evenly spread over whole periods, or over a long time.
    """

    def __init__(self, flow: Flow, problem: Problem, operators: Operators) -> None:
        self._flow, self._problem, self._operators = flow, problem, operators
        self._name = attractor_name(flow, problem)
        record = find_record(self._name, partial(spin_up, flow, problem, operators))
        self.wind, self.readings = record["wind"].astype(float), record["readings"]
        self.snapshot = Fields.of(record["level"].astype(float), record["pressure"])
        period = settling_time(flow) / 4 if np.isnan(record["period"]) else record["period"]
        self._spacing = period / _FRAMES
        if record["drift"] > _WORRYING_DRIFT and not flow.noise:
            warnings.warn(
                f"The uncontrolled flow at Re {problem.reynolds:g} still changed by "
                f"{record['drift']:.0%} at the end of its spin-up, as it does near an onset or in "
                "chaos. The developed start and the reward's baseline are approximate.",
                SolverWarning,
                stacklevel=2,
            )

    def state_at(self, phase: float, stepper: Stepper) -> State:
        """The state at a phase from 0 to 1, with a history on the stepper's own step."""
        film = self.film
        frame, fraction = divmod(phase * _FRAMES, 1)
        near = slice(int(frame), int(frame) + _STENCIL)
        step = stepper.dt_for(film["rate"]) / self._spacing
        times = _STENCIL // 2 - 1 + fraction - step * np.arange(LEVELS)
        weights = lagrange_weights(np.arange(_STENCIL), times)
        fields = Fields.of(weights @ film["levels"][near], weights[0] @ film["pressures"][near])
        return stepper.state_at_time_zero(fields, weights[0] @ film["readings"][near], film["rate"])

    @cached_property
    def film(self) -> dict[str, Any]:
        return cached_record(f"film-{digest(self._name, self.snapshot.values)}", self._shoot)

    def _shoot(self) -> dict[str, Any]:
        guard = Guard(self._spacing, longest_step(self._flow))
        states = uncontrolled(self._problem, self._operators, self.wind, guard, self.snapshot)
        frames = State.join(islice(states, _RUN_IN, _RUN_IN + _FRAMES + _STENCIL - 1))
        return {
            "levels": [fields.history[0] for fields in frames.fields],
            "pressures": [fields.pressure for fields in frames.fields],
            "readings": frames.readings,
            "rate": frames.rate.max(),
        }
