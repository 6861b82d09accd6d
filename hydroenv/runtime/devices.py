"""PyTorch devices, their settings, and constant tensors and matrices on them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, sparray, spmatrix

from hydroenv.runtime.errors import InputError, InstallationError, require
from hydroenv.runtime.machine import memory_bytes
from hydroenv.runtime.threads import single_threaded_blas

require("torch", extra="torch")

import torch  # noqa: E402

_FULL_PRECISION = ("ieee", "none")  # The values of `fp32_precision` that lose no digits.


def find_device(name: str) -> torch.device:
    """Return the named device, with its index, after checking that it works.

    The check computes in double precision, which the CFL guard needs.
    """
    try:
        device_type = torch.device(name).type
    except RuntimeError:
        raise InputError(
            f"Unknown device {name!r}. Give one of PyTorch's, such as 'cpu', 'cuda' or 'cuda:1'."
        ) from None
    try:
        probe = torch.ones((), dtype=torch.float64, device=name)
        probe.item()
    except Exception as error:  # Its type depends on the device, and on how PyTorch was built.
        first_line = str(error).strip().partition("\n")[0]
        cause = first_line.partition(". ")[0].rstrip(".")
        raise InstallationError(
            f"PyTorch {torch.__version__} cannot compute on the device {name!r} here ({cause}): "
            f"check its driver and that PyTorch was built for {device_type}, or use device='cpu'."
        ) from None
    return probe.device


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Limit PyTorch's threads within a block, and restore the caller's setting afterwards."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def full_precision_products() -> Iterator[None]:
    """Turn off TF32 and bfloat16 in matrix products, and restore the caller's settings after."""
    backends = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    reduced_settings = [
        (backend, backend.fp32_precision)
        for backend in backends
        if backend.fp32_precision not in _FULL_PRECISION
    ]
    for backend, _ in reduced_settings:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, previous_precision in reduced_settings:
            backend.fp32_precision = previous_precision


@dataclass(frozen=True)
class Place:
    """A device, and the floating-point type of the fields on it."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def of(cls, name: str | None, precision: str) -> Self:
        """Return the place for a device's name (None is the CPU) and "single" or "double"."""
        device = find_device(name or "cpu")
        dtype = getattr(torch, np.dtype(precision).name)
        return cls(device, dtype)

    def room(self) -> int:
        """Return the free memory of an accelerator, or the host's total memory, in bytes."""
        if self.device.type == "cpu":
            return memory_bytes()
        backend = torch.get_device_module(self.device)
        # PyTorch can reuse memory that it has reserved and not allocated.
        reusable = backend.memory_reserved(self.device) - backend.memory_allocated(self.device)
        free, _ = backend.mem_get_info(self.device)
        return free + reusable

    @contextmanager
    def working(self, threads: int = 1) -> Iterator[None]:
        """Run a block on a number of threads, without autocast or TF32, which would lose digits.

        Autograd runs in the calling thread, which has these settings.
        """
        with (
            torch_threads(threads),
            single_threaded_blas(),
            full_precision_products(),
            torch.autograd.set_multithreading_enabled(False),
            ExitStack() as stack,
        ):
            # `single_threaded_blas` is for BLAS, but limits OpenMP too.
            torch.set_num_threads(threads)
            if torch.amp.is_autocast_available(self.device.type):
                stack.enter_context(torch.autocast(self.device.type, enabled=False))
            if self.device.type == "cuda":  # Graphs and Triton's kernels run on the current device.
                stack.enter_context(torch.cuda.device(self.device))
            yield

    def empty(self, *shape: int) -> torch.Tensor:
        """Return an uninitialised tensor in the fields' precision."""
        return torch.empty(shape, dtype=self.dtype, device=self.device)

    def real(self, values: ArrayLike) -> torch.Tensor:
        """Copy values to the device, in the fields' precision."""
        return self.copy(values, self.dtype)

    def index(self, values: ArrayLike) -> torch.Tensor:
        """Copy indices to the device, as 64-bit integers."""
        return self.copy(values, torch.int64)

    def copy(self, values: ArrayLike, dtype: torch.dtype | None = None) -> torch.Tensor:
        """Copy values to the device. By default they keep their type."""
        # A tensor made in the caller's inference mode could never take part in a gradient.
        with torch.inference_mode(False):
            on_host = torch.from_numpy(np.array(values, order="C"))
            # CUDA has its own copy of the values when the call returns, so the host need not wait.
            return on_host.to(self.device, dtype, non_blocking=self.device.type == "cuda")


@cache
def place_of(device: str | None, precision: str) -> Place:
    """Return `Place.of(device, precision)`, checking the device only on the first call."""
    return Place.of(device, precision)


class Sparse:
    """A constant sparse matrix on a device.

    Its product is computed by `embedding_bag`, which only gathers, and sums each row in a fixed
    order. Scattering would add in no fixed order on a GPU.
    """

    def __init__(self, matrix: sparray | spmatrix | np.ndarray, place: Place) -> None:
        csr = csr_array(matrix)
        self._values = place.real(csr.data)
        self._columns = place.copy(csr.indices, torch.int32)
        self._row_offsets = place.copy(csr.indptr, torch.int32)

    def times(self, dense: torch.Tensor) -> torch.Tensor:
        """Return the product of this [m, n] matrix and a dense [n, k] matrix."""
        return torch.nn.functional.embedding_bag(
            self._columns,
            dense,
            self._row_offsets,
            mode="sum",
            per_sample_weights=self._values,
            include_last_offset=True,
        )
