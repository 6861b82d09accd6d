"""Balanced actuators: together they blow as much as they suck, or heat as much as they cool."""

from collections.abc import Sequence

import numpy as np

from hydroenv.fem.boundary import SIMPSON_WEIGHTS, Boundary
from hydroenv.fem.inputs import Control
from hydroenv.runtime.arrays import Array, array_module, beside, ordered_sum

# Equal jets on a curved wall have slightly different fluxes. Effects within this relative
# tolerance count as equal if the flow has an outlet, which takes up the difference.
_EQUAL_EFFECT_TOLERANCE = 0.01


def balance_weights(boundary: Boundary, controls: Sequence[Control]) -> np.ndarray:
    """Return [actuator] the net effect of an action of 1, relative to the largest such effect.

    A jet's net effect is the volume that it blows in. A heater's or a pressure's is the integral of
    what it adds to its boundary. If no actuator has a net effect, as with spinning walls, the
    control itself counts as the effect.
    """
    effects = np.array([_net_effect(boundary, control) for control in controls])
    largest_effect = np.abs(effects).max()
    amplitudes = [np.abs(control.prescribed + control.source).max() for control in controls]
    perimeter = np.hypot(*boundary.mesh.normals.T).sum()
    tolerance = _EQUAL_EFFECT_TOLERANCE if len(boundary.outlet) else 1e-9

    are_negligible = largest_effect <= 1e-9 * perimeter * max(amplitudes)
    are_equal = np.ptp(effects) <= tolerance * largest_effect
    if are_negligible or are_equal:
        effects = np.ones(len(controls))
    weights = effects * [control.limit for control in controls]
    return weights / np.abs(weights).max()


def balanced(actions: Array, weights: np.ndarray) -> Array:
    """Return the nearest actions whose net effect is 0, scaled down if any of them exceeds 1."""
    centred = without_net_effect(actions, weights)
    peak = array_module(actions).amax(abs(centred), axis=-1, keepdims=True)
    return centred / peak.clip(1)


def balanced_adjoint(
    actions: np.ndarray, to_balanced: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the gradient with respect to the actions: the reverse-mode derivative of `balanced`.

    Args:
        actions: [..., actuator] the actions before balancing.
        to_balanced: [..., actuator] the gradient with respect to the result of `balanced`.
        weights: The result of `balance_weights`.
    """
    centred = without_net_effect(actions, weights)
    peak = np.abs(centred).max(axis=-1, keepdims=True).clip(1)
    is_peak = (np.abs(centred) == peak) & (peak > 1)
    num_peaks = is_peak.sum(axis=-1, keepdims=True).clip(1)
    peak_derivative = np.sign(centred) * is_peak / num_peaks
    gradient_through_peak = (to_balanced * centred).sum(axis=-1, keepdims=True) / peak
    centred_gradient = (to_balanced - gradient_through_peak * peak_derivative) / peak
    return without_net_effect(centred_gradient, weights)


def without_net_effect(actions: Array, weights: np.ndarray) -> Array:
    """Project [..., actuator] actions orthogonally onto the actions whose net effect is 0.

    With equal weights, the projection subtracts the mean.
    """
    direction = beside(actions, weights)
    net_effect = ordered_sum(direction * actions)
    squared_norm = float(np.square(weights).sum())
    return actions - direction * (net_effect / squared_norm)


def _net_effect(boundary: Boundary, control: Control) -> float:
    """Return the volume that a control of 1 blows in, or its scalar's integral over the walls."""
    if control.variable == "velocity":
        return -boundary.fluxes(control.prescribed).sum()
    mesh = boundary.mesh
    facet_lengths = np.hypot(*mesh.normals.T)
    facet_means = control.prescribed[mesh.facets] @ SIMPSON_WEIGHTS
    return facet_lengths @ facet_means
