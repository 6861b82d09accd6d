"""One line of improvement from one starting policy, with its step length and its best policy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.training.auto.feedback import LinearFeedback, moments_of
from hydroenv.training.auto.metric import ActionMetric

_FIRST_STEP = 0.03  # The change of the actions in an update, as a share of their useful size.
_LONGEST_STEP = 0.1
_MOMENTUM = 0.6
_STEP_ADAPTATION = 0.2  # How much the step grows if a direction agrees with the earlier ones.
_CAUTION_RANGE = (0.02, 0.5)
_CAUTION_FACTOR = 3  # A setback multiplies the caution by this, and any other round divides it.
_TOLERATED_SETBACK = 0.03  # As a share of the best merit.
_MOMENTS_KEPT = 0.8  # The share of the features' moments that an update keeps.

_PATIENCE = 4  # Progress is measured over this many rounds.
# The ascent ends when it gains less than this share of the cost that is left. A tenth of the
# uncontrolled cost is always taken to be left, or the last decimals would be chased for ever.
_LEAST_PROGRESS = 2e-3
_LEAST_COST_LEFT = 0.1
_CATCHING_UP = 3  # An ascent ends if this multiple of its progress would not reach its rival.


@dataclass(kw_only=True, eq=False)
class Ascent:
    """The state of an optimisation, which advances in rounds of several updates.

    A merit is the share of the cost that a policy saves in validation.

    Attributes:
        parameters: The present policy.
        best_parameters: The policy with the highest merit so far.
        best_merits: The highest merit so far, after each of the last few rounds. The entries for
            rounds before the start are NaN.
        step: The change of the actions in an update, as a share of their useful size.
        caution: As in `ActionMetric`. It falls while all goes well, which allows finer changes.
        direction: The running mean of the directions of the updates.
        moments: The running `moments_of` the features. They are 0 before the first update.
        horizon: The actions that a gradient looks ahead.
        longest_horizon: The horizon to take once the present one gains no more.
    """

    parameters: np.ndarray
    best_parameters: np.ndarray
    best_merits: np.ndarray
    step: float
    caution: float
    direction: np.ndarray
    moments: np.ndarray
    horizon: int
    longest_horizon: int

    @classmethod
    def start(
        cls,
        feedback: LinearFeedback,
        parameters: np.ndarray,
        merit: float,
        horizons: tuple[int, int],
    ) -> Self:
        """Return an ascent from a policy with a known merit, with its first and longest horizon."""
        return cls(
            parameters=parameters,
            best_parameters=parameters,
            best_merits=np.append(np.full(_PATIENCE, np.nan), merit),
            step=_FIRST_STEP,
            caution=_CAUTION_RANGE[1],
            direction=np.zeros_like(parameters),
            moments=np.zeros((feedback.memory.feature_count + 1,) * 2),
            horizon=horizons[0],
            longest_horizon=horizons[1],
        )

    @property
    def best_merit(self) -> float:
        """The highest merit so far."""
        return float(self.best_merits[-1])

    def observe(self, feedback: LinearFeedback, features: np.ndarray) -> ActionMetric:
        """Add features to the running moments, and return the metric that those give."""
        kept = _MOMENTS_KEPT if self.moments.any() else 0
        self.moments = kept * self.moments + (1 - kept) * moments_of(features)
        return ActionMetric(feedback, self.moments, self.caution)

    def without_unused_signal(self, feedback: LinearFeedback, change: np.ndarray) -> np.ndarray:
        """Return a change that keeps the open-loop signal off, if the policy has it off."""
        coefficients = feedback.split(change)
        uses_signal = feedback.split(self.parameters).signal_gain != 0
        return coefficients._replace(signal_gain=uses_signal * coefficients.signal_gain).flattened()

    def move(self, metric: ActionMetric, direction: np.ndarray, action_size: float) -> None:
        """Take a step. It lengthens while the directions agree, and shortens when they reverse."""
        direction = metric.unit(direction)
        agreement = metric.dot(direction, metric.unit(self.direction))
        self.step = min(self.step * np.exp(_STEP_ADAPTATION * agreement), _LONGEST_STEP)
        self.direction = _MOMENTUM * self.direction + (1 - _MOMENTUM) * direction
        self.parameters = self.parameters + self.step * action_size * self.direction

    def end_round(self, candidate: np.ndarray, merit: float) -> None:
        """Keep a round's policy if it is the best. If it is much worse, go back to the best."""
        has_gained = merit > self.best_merit + least_gain(self.best_merit)
        if not has_gained and self.horizon < self.longest_horizon:
            # A short horizon gives more updates, but misses slow effects and so stops short.
            self.horizon = self.longest_horizon
            self.step = _FIRST_STEP
        if merit > self.best_merit:
            self.best_parameters = candidate
        if merit >= self.best_merit - _TOLERATED_SETBACK * abs(self.best_merit):
            self.caution = max(self.caution / _CAUTION_FACTOR, _CAUTION_RANGE[0])
        else:
            self.parameters = self.best_parameters
            self.direction = np.zeros_like(self.direction)
            self.step /= 2
            self.caution = min(self.caution * _CAUTION_FACTOR, _CAUTION_RANGE[1])
        self.best_merits = np.append(self.best_merits[1:], max(merit, self.best_merit))

    def halve_horizon(self) -> None:
        """Look half as far ahead from now on."""
        self.horizon //= 2
        self.longest_horizon = self.horizon

    def has_stalled(self, rival_merit: float) -> bool:
        """Return whether the last rounds gained too little, or too little to catch a rival up."""
        progress = self.best_merit - self.best_merits[0]  # NaN in the first rounds.
        is_slow = progress < least_gain(self.best_merit)
        is_hopeless = self.best_merit + _CATCHING_UP * progress < rival_merit
        return bool(is_slow or is_hopeless)


def least_gain(merit: float) -> float:
    """Return the smallest rise of a merit that is worth further rounds."""
    return _LEAST_PROGRESS * max(abs(1 - merit), _LEAST_COST_LEFT)
