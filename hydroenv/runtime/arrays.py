"""Helpers for code that takes both NumPy arrays and PyTorch tensors. They never import PyTorch."""

import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor. The two share no type, and PyTorch is optional."""


def is_tensor(value: object) -> bool:
    """Return whether a value is a PyTorch tensor."""
    torch = sys.modules.get("torch")  # No tensor exists unless PyTorch has been imported.
    return isinstance(value, getattr(torch, "Tensor", ()))


def array_module(array: Array) -> ModuleType:
    """Return `torch` for a tensor, and `numpy` otherwise.

    PyTorch accepts NumPy's names for many functions and keywords, so one call can serve both.
    """
    return sys.modules["torch"] if is_tensor(array) else np


def beside(array: Array, values: np.ndarray) -> Array:
    """Return `values` as a tensor on the device of `array`, or unchanged if that is no tensor."""
    if is_tensor(array):
        return array_module(array).tensor(values, device=array.device)
    return values


def ordered_sum(array: Array) -> Array:
    """Return [..., 1] the sum along the last axis, in an order that the other axes do not change.

    With `sum`, and on a GPU with `cumsum` too, an environment's last bit would depend on the size
    of its batch.
    """
    if not is_tensor(array):
        return array.cumsum(axis=-1)[..., -1:]
    while array.shape[-1] > 1:
        half = array.shape[-1] // 2
        first, second, odd_one = array.tensor_split([half, 2 * half], dim=-1)
        array = array_module(array).cat([first + second, odd_one], dim=-1)
    return array


def on_host(array: Array) -> np.ndarray:
    """Return an array or a tensor as a NumPy array."""
    return array.numpy(force=True) if is_tensor(array) else array
