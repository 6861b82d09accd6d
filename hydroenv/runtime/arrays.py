"""For code that serves NumPy's arrays and PyTorch's tensors alike. It never imports PyTorch."""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""An array, or a tensor."""


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def library_of(array: Array) -> Any:
    """The module whose functions take it. PyTorch's answer to NumPy's names too."""
    return sys.modules["torch"] if is_tensor(array) else np


def beside(array: Array, values: np.ndarray) -> Array:
    """Some values, as a tensor on the array's device if that is a tensor."""
    return library_of(array).tensor(values, device=array.device) if is_tensor(array) else values


def on_host(array: Array) -> np.ndarray:
    return array.numpy(force=True) if is_tensor(array) else array
