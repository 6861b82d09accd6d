"""PyTorch's devices, and constants that live on one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.runtime.errors import InputError, InstallationError, require
from hydroenv.runtime.machine import memory_bytes
from hydroenv.runtime.threads import one_core

require("torch", extra="torch")

import torch  # noqa: E402

_FULL = "ieee", "none"  # PyTorch's names for products that keep all of their digits.


def find_device(name: str) -> torch.device:
    """With its index, once it has shown that it computes in double precision, as the guard does."""
    try:
        kind = torch.device(name).type
    except RuntimeError:
        raise InputError(
            f"Unknown device {name!r}. Give one of PyTorch's, such as 'cpu', 'cuda' or 'cuda:1'."
        ) from None
    try:
        probe = torch.ones((), dtype=torch.float64, device=name)
        probe.item()
    except Exception as error:  # Its type depends on the device, and on how PyTorch was built.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InstallationError(
            f"PyTorch {torch.__version__} cannot compute on the device {name!r} here ({cause}): "
            f"check its driver and that PyTorch was built for {kind}, or use device='cpu'."
        ) from None
    return probe.device


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Limit PyTorch's threads, and give the caller's setting back afterwards."""
    callers = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(callers)


@contextmanager
def full_precision_products() -> Iterator[None]:
    """Turn off TF32 and bfloat16 in matrix products, and give the caller's setting back."""
    backends = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    callers = [backend.fp32_precision for backend in backends]
    reduced = [(b, was) for b, was in zip(backends, callers, strict=True) if was not in _FULL]
    for backend, _ in reduced:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, was in reduced:
            backend.fp32_precision = was


@dataclass(frozen=True)
class Place:
    """A device, and the precision of the fields on it."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def of(cls, name: str | None, precision: str) -> Self:
        return cls(find_device(name or "cpu"), getattr(torch, np.dtype(precision).name))

    def room(self) -> int:
        """The bytes that are free on an accelerator; or all of the host's."""
        if self.device.type == "cpu":
            return memory_bytes()
        module, device = torch.get_device_module(self.device), self.device
        kept = module.memory_reserved(device) - module.memory_allocated(device)
        return module.mem_get_info(device)[0] + kept

    @contextmanager
    def working(self, threads: int = 1) -> Iterator[None]:
        """On so many threads, and outside any autocast or TF32, which would cut digits."""
        with torch_threads(threads), one_core(), full_precision_products(), ExitStack() as stack:
            torch.set_num_threads(threads)  # `one_core` is for BLAS, but limits OpenMP too.
            if torch.amp.is_autocast_available(self.device.type):
                stack.enter_context(torch.autocast(self.device.type, enabled=False))
            yield

    def empty(self, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def real(self, values: ArrayLike) -> torch.Tensor:
        return self.copy(values, self.dtype)

    def index(self, values: ArrayLike) -> torch.Tensor:
        return self.copy(values, torch.int64)

    def copy(self, values: ArrayLike, dtype: torch.dtype | None = None) -> torch.Tensor:
        # One made in the caller's inference mode could never take part in a gradient.
        with torch.inference_mode(False):
            return torch.from_numpy(np.array(values, order="C")).to(self.device, dtype)


@cache
def place_of(device: str | None, precision: str) -> Place:
    """Return a place, whose device is probed only the first time."""
    return Place.of(device, precision)


class Sparse:
    """A constant matrix, whose product is a weighted sum of embeddings.

    PyTorch's sparse tensors cannot be compiled, and scattering adds in no fixed order on a GPU.
    This only gathers, and sums each row in one order.
    """

    def __init__(self, matrix: Any, place: Place) -> None:
        matrix = csr_array(matrix)
        self._values = place.real(matrix.data)
        self._columns, self._ends = (
            place.copy(part, torch.int32) for part in (matrix.indices, matrix.indptr)
        )

    def times(self, dense: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.embedding_bag(
            self._columns,
            dense,
            self._ends,
            mode="sum",
            per_sample_weights=self._values,
            include_last_offset=True,
        )
