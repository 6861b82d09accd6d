"""All that the method hands from one update to the next."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hydroenv.training.auto.ascent import Ascent
from hydroenv.training.probing import TaskScales


class Stage(IntEnum):
    """The stages, in their order. Stored trainings hold these numbers."""

    PROBING = 0
    OPEN_LOOP_SEARCH = 1
    GRADIENTS_FROM_NO_CONTROL = 2
    GRADIENTS_FROM_SIGNAL = 3
    EVOLUTION = 4
    SETTLED_CONSTANT = 7
    CONFIRMATION = 5
    FINISHED = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Best:
    """The best policy so far.

    Attributes:
        merit, error: Its `Merit` in validation.
        stage: The stage that found it. The probing stands for no control.
    """

    parameters: np.ndarray
    merit: float = 0.0
    error: float = 0.0
    stage: Stage = Stage.PROBING


@dataclass(kw_only=True, eq=False)
class Progress:
    """The state of a training. Every array has its final shape from the start.

    Attributes:
        stage: The stage of the next update.
        updates: The updates so far.
        gradient_steps: The actions that were simulated for gradients, in all environments.
        signal, signal_frequency: The best open-loop signal, as in `Memory`.
        signal_merit: That signal's merit in validation, or 0 if there is no signal.
        uncontrolled_costs: [episode, action] the validation's costs without control.
        ascent: The optimisation of the present stage.
    """

    stage: Stage
    updates: int
    gradient_steps: int
    scales: TaskScales
    signal: np.ndarray
    signal_frequency: float
    signal_merit: float
    uncontrolled_costs: np.ndarray
    ascent: Ascent
    best: Best
