"""A linear map with a few tanh units beside it, and its derivatives.

The linear part learns quickly, and suffices near a steady flow. The units add what it lacks, such
as a high gain for small oscillations together with a low gain for large ones.

A variable named `to_x` holds a sensitivity: the derivative of the summed reward by x.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hydroenv.training.moments import with_one

HIDDEN_UNITS = 12
_BIAS_SPREAD = 0.5  # At the start. Without a bias, a unit is an odd function.
# A stored policy has tanh between its two layers, and no path around that. So the linear part
# passes through tanh too, on a scale at which that is straight to 0.1 % over the actions' range.
_LINEAR_RANGE = 20.0


class Coefficients(NamedTuple):
    """The parts of a vector of parameters, as views. Leading axes are those of the vectors.

    Attributes:
        output_weights: [..., output, input] the factors of the features, of a 1 and of the units.
        hidden_weights: [..., unit, feature] the units' factors of the features, and of a 1.
        signal_gain: [..., 1] the factor of the open-loop signal.
    """

    output_weights: np.ndarray
    hidden_weights: np.ndarray
    signal_gain: np.ndarray

    def flattened(self) -> np.ndarray:
        """Return the vectors of parameters, as [..., parameter]."""
        leading_shape = self.signal_gain.shape[:-1]
        return np.concatenate([part.reshape(*leading_shape, -1) for part in self], axis=-1)


class Activations(NamedTuple):
    """The values in a network. Leading axes are those of the features, and the last is the agent's.

    Attributes:
        inputs: [..., input] the features, a 1 and the units' values.
        unit_slopes: [..., unit] the derivative of each unit's value by its weighted sum.
        linear_slopes: [..., output] the derivative of the linear part by its weighted sum.
        outputs: [..., output]
    """

    inputs: np.ndarray
    unit_slopes: np.ndarray
    linear_slopes: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True)
class Network:
    """The function `W [f, 1] + V size tanh(U [f, 1])` of an agent's features f.

    Attributes:
        features, outputs: Their numbers.
        unit_size: The largest value of a unit, which should be about that of a feature.
    """

    features: int
    outputs: int
    unit_size: float

    @property
    def linear_inputs(self) -> int:
        """The number of inputs of the linear part and of each unit: the features and a 1."""
        return self.features + 1

    @property
    def inputs(self) -> int:
        """The number of values that each output weighs."""
        return self.linear_inputs + HIDDEN_UNITS

    @property
    def parameter_count(self) -> int:
        """The length of a vector of parameters."""
        return self.outputs * self.inputs + HIDDEN_UNITS * self.linear_inputs + 1

    def split(self, parameters: np.ndarray) -> Coefficients:
        """Return the parts of `parameters[..., parameter]`."""
        leading_shape = parameters.shape[:-1]
        first_hidden = self.outputs * self.inputs
        output_weights = parameters[..., :first_hidden]
        hidden_weights = parameters[..., first_hidden:-1]
        return Coefficients(
            output_weights=output_weights.reshape(*leading_shape, self.outputs, -1),
            hidden_weights=hidden_weights.reshape(*leading_shape, HIDDEN_UNITS, -1),
            signal_gain=parameters[..., -1:],
        )

    def silent_parameters(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return parameters with outputs of 0, and random units that bend within some features.

        Args:
            samples: [sample, feature] typical features.
        """
        weights = rng.normal(size=(HIDDEN_UNITS, self.features))
        spreads = (samples @ weights.T).std(axis=0)
        weights /= np.where(spreads > 0, spreads, 1)[:, None]
        biases = _BIAS_SPREAD * rng.normal(size=HIDDEN_UNITS) - weights @ samples.mean(axis=0)
        parameters = np.zeros(self.parameter_count)
        self.split(parameters).hidden_weights[:] = np.column_stack([weights, biases])
        return parameters

    def constant_parameters(self, outputs: np.ndarray) -> np.ndarray:
        """Return parameters that give the same outputs for all features."""
        parameters = np.zeros(self.parameter_count)
        biases = _LINEAR_RANGE * np.arctanh(outputs / _LINEAR_RANGE)
        self.split(parameters).output_weights[:, self.features] = biases
        return parameters

    def activate(self, parameters: np.ndarray, features: np.ndarray) -> Activations:
        """Apply one vector of parameters, or one for each environment, to [..., agent, feature]."""
        output_weights, hidden_weights, _ = self.split(parameters)
        linear_weights, unit_weights = self._by_part(output_weights)
        linear_inputs = with_one(features)
        units = np.tanh(linear_inputs @ hidden_weights.mT)
        linear = np.tanh(linear_inputs @ linear_weights.mT / _LINEAR_RANGE)
        return Activations(
            inputs=np.concatenate([linear_inputs, self.unit_size * units], axis=-1),
            unit_slopes=self.unit_size * (1 - units**2),
            linear_slopes=1 - linear**2,
            outputs=_LINEAR_RANGE * linear + self.unit_size * units @ unit_weights.mT,
        )

    def features_back(
        self, parameters: np.ndarray, activations: Activations, to_outputs: np.ndarray
    ) -> np.ndarray:
        """Return the sensitivity to the features, from `to_outputs[environment, agent, output]`."""
        output_weights, hidden_weights, _ = self.split(parameters)
        linear_weights, unit_weights = self._by_part(output_weights)
        to_linear_sums = to_outputs * activations.linear_slopes
        to_unit_sums = to_outputs @ unit_weights * activations.unit_slopes
        to_linear_inputs = to_linear_sums @ linear_weights + to_unit_sums @ hidden_weights
        return to_linear_inputs[..., :-1]

    def layers_back(
        self, parameters: np.ndarray, activations: Activations, to_outputs: np.ndarray
    ) -> Coefficients:
        """Return each environment's sensitivity to the weights, summed over its agents."""
        _, unit_weights = self._by_part(self.split(parameters).output_weights)
        linear_inputs, units = self._by_part(activations.inputs)
        to_linear_sums = to_outputs * activations.linear_slopes
        to_unit_sums = to_outputs @ unit_weights * activations.unit_slopes
        to_output_weights = [to_linear_sums.mT @ linear_inputs, to_outputs.mT @ units]
        return Coefficients(
            output_weights=np.concatenate(to_output_weights, axis=-1),
            hidden_weights=to_unit_sums.mT @ linear_inputs,
            signal_gain=np.zeros((len(to_outputs), 1)),
        )

    def as_layers(self, parameters: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the same function as two layers of weights and biases, with tanh between them."""
        output_weights, hidden_weights, _ = self.split(parameters)
        linear_weights, unit_weights = self._by_part(output_weights)
        first = np.vstack([linear_weights / _LINEAR_RANGE, hidden_weights])
        second = np.hstack([_LINEAR_RANGE * np.eye(self.outputs), self.unit_size * unit_weights])
        return [(first[:, :-1], first[:, -1]), (second, np.zeros(self.outputs))]

    def _by_part(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split `values[..., input]` into those of the linear part, and those of the units."""
        return values[..., : self.linear_inputs], values[..., self.linear_inputs :]
