"""How far a change of the parameters moves the actions."""

import numpy as np

from hydroenv.training.auto.feedback import Coefficients, LinearFeedback

# Added to the features' variances, as a share of their mean. It keeps a policy from putting large
# weights on combinations of features that hardly vary, where they would amplify any surprise.
_RIDGE = 1e-2


class ActionMetric:
    """The inner product in which a change of the parameters has the size of its effect.

    That size is the root mean square of the change of the actions. Steps that are measured so do
    not depend on the units or the correlations of the features.

    Part of the mean is over the policy's own episodes, and part over the probing's random actions.
    The second part limits how fast the gain of any loop changes. Without it, a weight on a feature
    that is quiet under the policy could grow until the loop through the flow becomes unstable.

    Args:
        moments: The `moments_of` the features in the policy's own episodes.
        caution: The share of the mean that is taken over the random actions.
    """

    def __init__(self, feedback: LinearFeedback, moments: np.ndarray, caution: float) -> None:
        self._feedback = feedback
        moments = (1 - caution) * moments + caution * feedback.stirred_moments
        variances = np.diag(moments) - moments[-1] ** 2
        ridges = np.full(len(moments), _RIDGE * variances[:-1].mean())
        ridges[-1] = 0  # The bias needs none.
        self._moments = (moments + np.diag(ridges)) / feedback.outputs
        memory = feedback.memory
        mean_square_of_wave = 0.5 if memory.frequency else 1
        # Without a signal, the gain has no effect and its sensitivity is 0. Any weight then serves.
        self._signal_weight = mean_square_of_wave * (memory.signal**2).sum(axis=0).mean() or 1

    def dot(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the inner product of two changes of the parameters."""
        first_matrix, first_gain = self._as_matrix(first)
        second_matrix, second_gain = self._as_matrix(second)
        of_feedback = np.sum(first_matrix @ self._moments * second_matrix)
        return float(of_feedback + self._signal_weight * first_gain * second_gain)

    def unit(self, change: np.ndarray) -> np.ndarray:
        """Return a change that is scaled to the size 1. A change of 0 stays 0."""
        return change / (np.sqrt(self.dot(change, change)) or 1)

    def natural_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """Return the direction in which the reward rises most for a given change of the actions."""
        matrix, gain = self._as_matrix(gradient)
        solved = np.linalg.solve(self._moments, matrix.T).T
        return self._as_vector(solved, gain / self._signal_weight)

    def random_change(self, rng: np.random.Generator) -> np.ndarray:
        """Return a change of the size 1, which favours the features that vary most."""
        variances, axes = np.linalg.eigh(self._moments)
        # A change along an axis has the effect (variance) ** 1/4, between equal weights and equal
        # effects. A search without gradients cannot afford to explore all axes alike.
        spreads = np.maximum(variances, 1e-12 * variances.max()) ** -0.25
        matrix = spreads * rng.normal(size=(self._feedback.outputs, len(axes))) @ axes.T
        return self.unit(self._as_vector(matrix, rng.normal() * self._signal_weight**-0.25))

    def _as_matrix(self, parameters: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the weights with the biases as a last column, and the signal's gain."""
        weights, biases, signal_gain = self._feedback.split(parameters)
        return np.column_stack([weights, biases]), signal_gain.item()

    def _as_vector(self, matrix: np.ndarray, signal_gain: float) -> np.ndarray:
        return Coefficients(matrix[:, :-1], matrix[:, -1], np.array([signal_gain])).flattened()
