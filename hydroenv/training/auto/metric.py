"""How far a change of the parameters moves the actions."""

import numpy as np

from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.auto.network import HIDDEN_UNITS, Coefficients

# Added to the inputs' variances, as a share of the features' mean variance. It keeps a policy from
# putting large weights on combinations that hardly vary, where they would amplify any surprise.
_RIDGE = 1e-3
# A unit's weights count as if it had at least this share of the mean unit's effect on the outputs,
# and at least this output weight. Otherwise those of an idle unit could jump.
_LEAST_UNIT_SHARE = 0.3
_LEAST_UNIT_WEIGHT = 0.1


class ActionMetric:
    """The inner product in which a change of the parameters has the size of its effect.

    That size is the root mean square of the change of the actions. Steps that are measured so do
    not depend on the units or the correlations of the features. Each layer is measured on its own,
    by a product of two small matrices, as in K-FAC (Martens and Grosse 2015).

    Part of the mean is over the policy's own episodes, and part over the probing's random actions.
    The second part limits how fast the gain of any loop changes. Without it, a weight on a feature
    that is quiet under the policy could grow until the loop through the flow becomes unstable.

    Args:
        parameters: The policy that is to be changed.
        moments: The `moments_of` the network's inputs in the policy's own episodes.
        slope_moments: The `moments_of` the units' slopes in those episodes.
        caution: The share of the mean that is taken over the random actions.
    """

    def __init__(
        self,
        feedback: Feedback,
        parameters: np.ndarray,
        moments: np.ndarray,
        slope_moments: np.ndarray,
        caution: float,
    ) -> None:
        network = feedback.network
        self._network = network
        moments = (1 - caution) * moments + caution * feedback.stirred_input_moments(parameters)
        bias = network.features  # The index of the input that is always 1.
        variances = np.diag(moments) - moments[bias] ** 2
        ridges = np.full(len(moments), _RIDGE * variances[:bias].mean())
        ridges[bias] = 0
        self._moments = (moments + np.diag(ridges)) / network.outputs
        self._linear_moments = self._moments[: bias + 1, : bias + 1]

        unit_weights = network.split(parameters).output_weights[:, bias + 1 :]
        effects = unit_weights.T @ unit_weights * slope_moments
        least_effect = _LEAST_UNIT_SHARE * np.diag(effects).mean()
        least_effect += (_LEAST_UNIT_WEIGHT * network.unit_size) ** 2
        self._unit_effects = effects + least_effect * np.eye(HIDDEN_UNITS)

        memory = feedback.memory
        mean_square_of_wave = 0.5 if memory.frequency else 1
        # Without a signal, the gain has no effect and its sensitivity is 0. Any weight then serves.
        self._signal_weight = mean_square_of_wave * (memory.signal**2).sum(axis=0).mean() or 1

    def dot(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the inner product of two changes of the parameters."""
        change = self._network.split(first)
        weighted = Coefficients(
            output_weights=change.output_weights @ self._moments,
            hidden_weights=self._unit_effects @ change.hidden_weights @ self._linear_moments,
            signal_gain=self._signal_weight * change.signal_gain,
        )
        return float(weighted.flattened() @ second)

    def unit(self, change: np.ndarray) -> np.ndarray:
        """Return a change that is scaled to the size 1. A change of 0 stays 0."""
        return change / (np.sqrt(self.dot(change, change)) or 1)

    def natural_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """Return the direction in which the reward rises most for a given change of the actions."""
        to_output_weights, to_hidden_weights, to_signal_gain = self._network.split(gradient)
        by_unit = np.linalg.solve(self._linear_moments, to_hidden_weights.T).T
        direction = Coefficients(
            output_weights=np.linalg.solve(self._moments, to_output_weights.T).T,
            hidden_weights=np.linalg.solve(self._unit_effects, by_unit),
            signal_gain=to_signal_gain / self._signal_weight,
        )
        return direction.flattened()

    def random_change(self, rng: np.random.Generator) -> np.ndarray:
        """Return a change of the size 1, which leaves the units as they are.

        It favours the inputs that vary most.
        """
        variances, axes = np.linalg.eigh(self._moments)
        # A change along an axis has the effect (variance) ** 1/4, between equal weights and equal
        # effects. A search without gradients cannot afford to explore all axes alike.
        spreads = np.maximum(variances, 1e-12 * variances.max()) ** -0.25
        change = np.zeros(self._network.parameter_count)
        output_weights, _, signal_gain = self._network.split(change)
        output_weights[:] = spreads * rng.normal(size=output_weights.shape) @ axes.T
        signal_gain[:] = rng.normal() * self._signal_weight**-0.25
        return self.unit(change)
