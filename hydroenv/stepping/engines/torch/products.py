"""Sparse products whose results go into some rows of a tensor."""

from typing import Protocol

import numpy as np
import torch
from scipy.sparse import csr_array

from hydroenv.runtime.devices import Place, Sparse


class Product(Protocol):
    """The operation destination[targets] = matrix @ source. With `adds`, it adds to the targets.

    The targets must be distinct. Each row is summed in a fixed order.
    """

    def write(self, source: torch.Tensor, destination: torch.Tensor) -> None:
        """Apply the operation to [row, lane] tensors. Unless it adds, they may be the same one."""


class PortableProduct:
    """A `Product` from PyTorch's own operations, which every device has."""

    def __init__(self, targets: np.ndarray, matrix: csr_array, place: Place, adds: bool) -> None:
        self._targets = place.index(targets)
        self._matrix = Sparse(matrix, place)
        self._adds = adds

    def write(self, source: torch.Tensor, destination: torch.Tensor) -> None:
        """Put the product with `source` into the target rows of `destination`, or add it."""
        result = self._matrix.times(source)
        if self._adds:
            result += destination.index_select(0, self._targets)
        destination.index_copy_(0, self._targets, result)
