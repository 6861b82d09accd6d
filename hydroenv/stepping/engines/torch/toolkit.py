"""The choice between the engine's portable parts and those that are made for a CUDA device."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from hydroenv.runtime.devices import Place
from hydroenv.runtime.progress import announce
from hydroenv.stepping.engines.torch.cells import Cells
from hydroenv.stepping.engines.torch.cuda.graphs import Graphs, TensorFunction
from hydroenv.stepping.engines.torch.products import PortableProduct, Product

Recorder = Callable[[TensorFunction], TensorFunction]
"""Takes a function of tensors, and returns one that is quicker to call again and again."""


class Toolkit(NamedTuple):
    """The parts from which the kernels are made.

    Attributes:
        product: Makes a `Product` from its targets, its matrix, its place and whether it adds.
        cells: The class of the cells' nonlinear terms.
        matmul: Gives the product of a small matrix with each layer of a tensor [layer, k, n].
        allows_any_width: Whether a lane's rounding is the same for every number of lanes.
    """

    product: Callable[[np.ndarray, csr_array, Place, bool], Product]
    cells: type[Cells]
    matmul: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    allows_any_width: bool


PORTABLE = Toolkit(
    PortableProduct, Cells, partial(torch.einsum, "mk,lkn->lmn"), allows_any_width=False
)


@cache
def toolkit_for(place: Place) -> Toolkit:
    """Return the Triton kernels on a CUDA device where they work, and else the portable ones."""
    if place.device.type != "cuda":
        return PORTABLE
    try:
        return _tested_triton_toolkit(place)
    except Exception as error:  # Triton may be missing, or lack a C compiler, or this device.
        cause = str(error).strip().partition("\n")[0]
        announce(
            f"Triton does not work here ({cause}), so the torch engine uses PyTorch's own "
            "operations, which are slower."
        )
        return PORTABLE


def recorder_for(place: Place) -> Recorder:
    """Return a maker of graphs on a CUDA device. Elsewhere, functions stay as they are."""
    if place.device.type == "cuda":
        return Graphs(place.device)
    return lambda function: function


def _tested_triton_toolkit(place: Place) -> Toolkit:
    """Return the Triton kernels, after compiling and running one of them."""
    from hydroenv.stepping.engines.torch.cuda.cells import TritonCells
    from hydroenv.stepping.engines.torch.cuda.dense import matmul
    from hydroenv.stepping.engines.torch.cuda.products import TritonProduct

    values = place.real([[1.0]])
    product = TritonProduct(np.array([0]), csr_array([[1.0]]), place, adds=False)
    with torch.cuda.device(place.device):
        product.write(values, values)
    return Toolkit(TritonProduct, TritonCells, matmul, allows_any_width=True)
