"""One line of improvement from one starting policy, with its step length and its best policy."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.auto.metric import ActionMetric
from hydroenv.training.auto.network import HIDDEN_UNITS, Activations
from hydroenv.training.auto.validation import Merit
from hydroenv.training.moments import moments_of

_FIRST_STEP = 0.03  # The change of the actions in an update, as a share of their useful size.
_STEP_RANGE = (0.01, 0.1)
_MOMENTUM = 0.6
_STEP_ADAPTATION = 0.2  # How much the step grows if a direction agrees with the earlier ones.
_FIRST_CAUTION = 0.1
_CAUTION_RANGE = (0.02, 0.5)
_CAUTION_FACTOR = 3  # A setback multiplies the caution by this, and any other round divides it.
_TOLERATED_SETBACK = 0.05  # As a share of the best merit, or of the cost that is left if less.
_SURE_SAVING = 2  # In standard errors of a validation.
_MOMENTS_KEPT = 0.8  # The share of the running moments that an update keeps.
_AVERAGE_KEPT = 0.7  # The share of the running mean of the policies that an update keeps.

SHORTEST_HORIZON = 8
_SHORT_HORIZON_DIVISOR = 4  # A patient ascent also tries this fraction of its longest horizon.

_LEAST_ROUNDS = 3
# Progress is measured over this many rounds. A setback shows only that the step was too long, so it
# is not counted, unless so many come in a row.
_PATIENCE = 2
_LONG_PATIENCE = 3
_MOST_SETBACKS = 3
# The ascent ends when it gains less than this share of its saving, or of the cost that is left if
# that is less. Either counts as at least the second number, or decimals would be chased for ever.
_LEAST_PROGRESS = 0.02
_LEAST_STAKE = 0.03
# A dear round must gain more. The share grows to the first number when a horizon takes the second,
# in time steps of one cell.
_LEAST_DEAR_PROGRESS = 0.1
_DEAR_WORK = 2e7
_CATCHING_UP = 4  # An ascent ends if this multiple of its progress would not reach its rival.


class Pace(Enum):
    """How long an ascent goes on for slow gains.

    Attributes:
        PATIENT: It waits longer for a gain, and asks no more of a dear round than of a cheap one.
            After each round that gains little, it changes between a short horizon and the longest.
        BRISK: It ends when its longest horizon gains little for its work.
        HURRIED: It also ends after any one round that gains little.
    """

    PATIENT = auto()
    BRISK = auto()
    HURRIED = auto()


@dataclass(kw_only=True, eq=False)
class Ascent:
    """The state of an optimisation, which advances in rounds of several updates.

    A merit is the share of the cost that a policy saves in validation.

    Attributes:
        parameters: The present policy.
        average: The running mean of the policies, which is steadier than the present one.
        best_parameters: The policy with the highest merit so far.
        best_merits: The highest merit so far, after each of the last few rounds that were no
            setbacks. The entries for rounds before the start are NaN.
        setbacks: The rounds in a row that have done much worse than the best policy.
        step: The change of the actions in an update, as a share of their useful size.
        shortest_step: The limit below which noise in the directions does not shorten the step.
        caution: As in `ActionMetric`. It falls while all goes well, which allows finer changes.
        direction: The running mean of the directions of the updates.
        moments, slope_moments: Running means, as in `ActionMetric`. They are 0 at the start.
        horizon: The actions that a gradient looks ahead.
        longest_horizon: The horizon to take once the present one gains no more.
        has_tried_longest: Whether the last round had that horizon.
    """

    parameters: np.ndarray
    average: np.ndarray
    best_parameters: np.ndarray
    best_merits: np.ndarray
    setbacks: int
    step: float
    shortest_step: float
    caution: float
    direction: np.ndarray
    moments: np.ndarray
    slope_moments: np.ndarray
    horizon: int
    longest_horizon: int
    has_tried_longest: bool

    @classmethod
    def start(
        cls, feedback: Feedback, parameters: np.ndarray, merit: float, horizons: tuple[int, int]
    ) -> Self:
        """Return an ascent from a policy with a known merit, with its first and longest horizon."""
        return cls(
            parameters=parameters,
            average=parameters,
            best_parameters=parameters,
            best_merits=np.append(np.full(_LEAST_ROUNDS, np.nan), merit),
            setbacks=0,
            step=_FIRST_STEP,
            shortest_step=_STEP_RANGE[0],
            caution=_FIRST_CAUTION,
            direction=np.zeros_like(parameters),
            moments=np.zeros((feedback.network.inputs, feedback.network.inputs)),
            slope_moments=np.zeros((HIDDEN_UNITS, HIDDEN_UNITS)),
            horizon=horizons[0],
            longest_horizon=horizons[1],
            has_tried_longest=False,
        )

    @property
    def best_merit(self) -> float:
        """The highest merit so far."""
        return float(self.best_merits[-1])

    def observe(self, activations: list[Activations]) -> None:
        """Add the network's values in some steps to the running moments."""
        inputs = np.array([step.inputs for step in activations])
        slopes = np.array([step.unit_slopes for step in activations])
        kept = _MOMENTS_KEPT if self.moments.any() else 0
        self.moments = kept * self.moments + (1 - kept) * moments_of(inputs)
        self.slope_moments = kept * self.slope_moments + (1 - kept) * moments_of(slopes)

    def metric(self, feedback: Feedback, caution: float) -> ActionMetric:
        """Return the metric at the present policy."""
        return ActionMetric(feedback, self.parameters, self.moments, self.slope_moments, caution)

    def without_unused_signal(self, feedback: Feedback, change: np.ndarray) -> np.ndarray:
        """Return a change that keeps the open-loop signal off, if the policy has it off."""
        coefficients = feedback.network.split(change)
        uses_signal = feedback.network.split(self.parameters).signal_gain != 0
        return coefficients._replace(signal_gain=uses_signal * coefficients.signal_gain).flattened()

    def move(self, metric: ActionMetric, direction: np.ndarray, action_size: float) -> None:
        """Take a step. It lengthens while the directions agree, and shortens when they reverse."""
        direction = metric.unit(direction)
        agreement = metric.dot(direction, metric.unit(self.direction))
        adapted_step = self.step * np.exp(_STEP_ADAPTATION * agreement)
        self.step = float(np.clip(adapted_step, self.shortest_step, _STEP_RANGE[1]))
        self.direction = _MOMENTUM * self.direction + (1 - _MOMENTUM) * direction
        self.parameters = self.parameters + self.step * action_size * self.direction
        self.average = _AVERAGE_KEPT * self.average + (1 - _AVERAGE_KEPT) * self.parameters

    def end_round(self, merit: Merit, pace: Pace = Pace.BRISK) -> None:
        """Keep the `average` if its merit is the best. If it is much worse, go back to the best."""
        self.has_tried_longest = self.horizon == self.longest_horizon
        gain = merit.mean - self.best_merit
        is_setback = gain < -_TOLERATED_SETBACK * _stake(self.best_merit)
        has_gained_little = gain < least_gain(self.best_merit) / 2
        if gain > 0:
            self.best_parameters = self.average
        if is_setback:
            self._go_back()
        else:
            self.setbacks = 0
            self.best_merits = np.append(self.best_merits[1:], max(merit.mean, self.best_merit))
            self.caution = max(self.caution / _CAUTION_FACTOR, _CAUTION_RANGE[0])

        has_saved_nothing = self.best_merit <= _SURE_SAVING * merit.error
        if is_setback and has_saved_nothing:
            self.horizon //= 2  # In a chaotic flow, a long horizon's gradient is mostly noise.
        elif has_gained_little:
            # A short horizon misses slow effects, and a long step cannot settle in a narrow valley.
            self.horizon = self._other_horizon() if pace == Pace.PATIENT else self.longest_horizon
            self.step /= 2
            self.shortest_step /= 2

    def _other_horizon(self) -> int:
        """Return the short horizon, or the longest after that.

        In a chaotic flow, many short gradients gain far more than a few long ones.
        """
        short = max(self.longest_horizon // _SHORT_HORIZON_DIVISOR, SHORTEST_HORIZON)
        return short if self.horizon > short else self.longest_horizon

    def _go_back(self) -> None:
        """Return to the best policy after a setback, with more caution."""
        self.setbacks += 1
        self.parameters = self.best_parameters
        self.average = self.best_parameters
        self.direction = np.zeros_like(self.direction)
        self.caution = min(self.caution * _CAUTION_FACTOR, _CAUTION_RANGE[1])

    def halve_horizon(self) -> None:
        """Look half as far ahead from now on."""
        self.horizon //= 2
        self.longest_horizon = self.horizon

    def has_stalled(
        self, rival_merit: float, work_per_action: float = 0.0, pace: Pace = Pace.BRISK
    ) -> bool:
        """Return whether the last rounds gained too little for their work, or to catch a rival up.

        Args:
            work_per_action: The time steps of one cell that an action takes.
        """
        if self.setbacks >= _MOST_SETBACKS:
            return True
        if np.isnan(self.best_merits).any():
            return False
        if pace == Pace.HURRIED and self._has_slowed():
            return True
        is_patient = pace == Pace.PATIENT
        rounds = _LONG_PATIENCE if is_patient else _PATIENCE
        progress = self.best_merit - self.best_merits[-1 - rounds]
        dearness = 0 if is_patient else min(self.horizon * work_per_action / _DEAR_WORK, 1)
        least_share = max(_LEAST_DEAR_PROGRESS * dearness, _LEAST_PROGRESS)
        is_slow = progress < least_share * _stake(self.best_merit)
        is_hopeless = self.best_merit + _CATCHING_UP * progress < rival_merit
        return bool((is_slow and self.has_tried_longest) or is_hopeless)

    def _has_slowed(self) -> bool:
        """Return whether the last round gained little beside both the saving and the cost left."""
        gain = self.best_merit - self.best_merits[-2]
        share_of_saving = _LEAST_PROGRESS * self.best_merit
        share_of_stake = _LEAST_DEAR_PROGRESS * _stake(self.best_merit)
        return bool(gain < min(share_of_saving, share_of_stake))


def least_gain(merit: float) -> float:
    """Return the smallest rise of a merit that is worth further rounds."""
    return _LEAST_PROGRESS * _stake(merit)


def _stake(merit: float) -> float:
    """Return the share of the cost against which a change of a merit is judged."""
    return max(min(abs(merit), abs(1 - merit)), _LEAST_STAKE)
