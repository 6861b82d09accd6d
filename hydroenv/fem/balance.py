"""Actuators that are balanced: together they blow as much as they suck, or heat as they cool."""

from collections.abc import Sequence

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.inputs import Control
from hydroenv.runtime.arrays import Array, beside, library_of

_ALIKE = 0.01  # Equal jets on a curved wall differ by a little. An outlet takes that up.
_SIMPSON = np.array([1, 1, 4]) / 6


def balance_weights(boundary: Boundary, controls: Sequence[Control]) -> np.ndarray:
    """Return [actuator] the net effect of an action of 1, as a share of the greatest.

    That is the volume which a jet blows in, or the integral of what a heater adds to its wall.
    Where no actuator has such an effect, as with spinning walls, it is the control itself.
    """
    effects = np.array([_net_effect(boundary, control) for control in controls])
    sizes = [np.abs(control.prescribed + control.source).max() for control in controls]
    perimeter = np.hypot(*boundary.mesh.normals.T).sum()
    have_none = np.abs(effects).max() <= 1e-9 * perimeter * max(sizes)
    tolerance = _ALIKE if len(boundary.outlet) else 1e-9
    if have_none or np.ptp(effects) <= tolerance * np.abs(effects).max():
        effects = np.ones(len(controls))
    weights = effects * [control.limit for control in controls]
    return weights / np.abs(weights).max()


def balanced(actions: Array, weights: np.ndarray) -> Array:
    """Return the nearest actions whose net effect is 0, scaled down if any then passes 1."""
    centred = without_net_effect(actions, weights)
    return centred / library_of(actions).amax(abs(centred), axis=-1, keepdims=True).clip(1)


def balanced_back(actions: np.ndarray, to_balanced: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sensitivity to the actions, from that to the result of `balanced`."""
    centred = without_net_effect(actions, weights)
    peak = np.abs(centred).max(axis=-1, keepdims=True).clip(1)
    is_peak = (np.abs(centred) == peak) & (peak > 1)
    by_peak = np.sign(centred) * is_peak / is_peak.sum(axis=-1, keepdims=True).clip(1)
    to_peak = (to_balanced * centred).sum(axis=-1, keepdims=True) / peak
    return without_net_effect((to_balanced - to_peak * by_peak) / peak, weights)


def without_net_effect(actions: Array, weights: np.ndarray) -> Array:
    """Project [..., actuator] orthogonally. With equal weights, that removes the mean."""
    along = beside(actions, weights)
    net_effect = (along * actions).cumsum(axis=-1)[..., -1:]  # In one order, whatever the batch.
    return actions - along * (net_effect / float(np.square(weights).sum()))


def _net_effect(boundary: Boundary, control: Control) -> float:
    if control.variable == "velocity":
        return -boundary.fluxes(control.prescribed).sum()
    mesh = boundary.mesh
    return np.hypot(*mesh.normals.T) @ (control.prescribed[mesh.facets] @ _SIMPSON)
