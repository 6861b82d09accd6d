"""The terms of the cells that every flow needs, each as one Triton kernel.

PyTorch's own operations would write the values at the quadrature points to memory a dozen times.
Here they stay in registers.

A tensor [node, component, cell, lane] is seen as [node, component, item], where an item is one cell
in one lane. A block of threads works on some consecutive items.
"""

from typing import Any

import torch
import triton
import triton.language as tl

from hydroenv.stepping.engines.torch.cells import Cells
from hydroenv.stepping.engines.torch.cuda.dense import matmul, multiply_add

_ITEMS_IN_BLOCK = 64  # A block is one warp, so a thread holds all the nodes of its items.
_NODES = tl.constexpr(6)
_POINTS = tl.constexpr(7)
_PADDED_NODES = tl.constexpr(8)  # The sides of Triton's blocks are powers of two.


class TritonCells(Cells):
    """`Cells` whose convection and crossing rate are fused kernels."""

    def convection(self, carried: slice, fields: torch.Tensor) -> torch.Tensor:
        """Return (u . grad f, v) for each of the `carried` components f and basis function v.

        The carried components must be the last ones.
        """
        first_carried, stop, _ = carried.indices(fields.shape[1])
        assert stop == fields.shape[1]
        tables = (self._basis, self._slopes, self._weights)
        return _Convection.apply(fields.contiguous(), first_carried, self._gradients, tables)

    def crossing_rate(self, base_flow: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return [lane] `Triangulation.crossing_rate` of the velocity minus the base flow."""
        rates = velocity.new_empty(velocity.shape[2:])
        _launch(_crossing_rates, velocity.contiguous(), self._gradients, base_flow, rates)
        return rates.amax(dim=0)

    def _times(self, matrix: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        rows = matrix.flatten(end_dim=-2)
        result = matmul(rows, fields.reshape(1, len(fields), -1))
        return result.view(*matrix.shape[:-1], *fields.shape[1:])


class _Convection(torch.autograd.Function):
    """The convection term, with its transposed derivative. Autograd's `ctx` takes any attribute."""

    @staticmethod
    def forward(
        ctx: Any,
        fields: torch.Tensor,
        first_carried: int,
        gradients: torch.Tensor,
        tables: tuple[torch.Tensor, ...],
    ) -> torch.Tensor:
        ctx.save_for_backward(fields, gradients, *tables)
        ctx.first_carried = first_carried
        components = fields.shape[1]
        result = fields.new_empty(fields[:, first_carried:].shape)
        _launch(_convection, fields, gradients, *tables, result, first_carried, components)
        return result

    @staticmethod
    def backward(ctx: Any, to_result: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        fields, gradients, *tables = ctx.saved_tensors
        to_fields = torch.empty_like(fields)
        arguments = (to_result.contiguous(), to_fields, ctx.first_carried, fields.shape[1])
        _launch(_convection_transposed, fields, gradients, *tables, *arguments)
        return to_fields, None, None, None


def _launch(kernel: triton.JITFunction, fields: torch.Tensor, *arguments: object) -> None:
    """Run a kernel on every item of `fields[node, component, cell, lane]`."""
    *_, cells, lanes = fields.shape
    blocks = triton.cdiv(cells * lanes, _ITEMS_IN_BLOCK)
    # Left to itself, the compiler fuses other products with their sums in each of a thread's items.
    # A lane's rounding would then depend on its position.
    options = {"ITEMS": _ITEMS_IN_BLOCK, "num_warps": 1, "enable_fp_fusion": False}
    kernel[(blocks,)](cells, lanes, fields, *arguments, **options)


@triton.jit
def _convection(
    num_cells: int,
    num_lanes: int,
    fields: tl.tensor,
    gradients: tl.tensor,
    basis: tl.tensor,
    slopes: tl.tensor,
    weights: tl.tensor,
    result: tl.tensor,
    FIRST: tl.constexpr,
    COMPONENTS: tl.constexpr,
    ITEMS: tl.constexpr,
) -> None:
    """Write the convection of the components from `FIRST` on, as `Cells.convection` does."""
    item, count, is_item = _items(num_cells, num_lanes, ITEMS)
    x1, y1 = _gradient(gradients, 1, item // num_lanes, num_cells, is_item)
    x2, y2 = _gradient(gradients, 2, item // num_lanes, num_cells, is_item)
    stride = COMPONENTS * count  # From one node to the next.
    for component in tl.static_range(FIRST, COMPONENTS):
        carried = fields + component * count + item
        total = tl.zeros([_PADDED_NODES, ITEMS], result.dtype.element_ty)
        for point in tl.static_range(_POINTS):
            basis_row = basis + point * _NODES
            u = _interpolate(basis_row, fields + item, stride, is_item)
            v = _interpolate(basis_row, fields + count + item, stride, is_item)
            slope1 = _interpolate(slopes + point * _NODES, carried, stride, is_item)
            slope2 = _interpolate(slopes + (_POINTS + point) * _NODES, carried, stride, is_item)
            term = (u * x1 + v * y1) * slope1 + (u * x2 + v * y2) * slope2
            total = _spread(basis_row, tl.load(weights + point) * term, total)
        results = result + (component - FIRST) * count + item
        _store_nodes(results, (COMPONENTS - FIRST) * count, total, is_item)


@triton.jit
def _convection_transposed(
    num_cells: int,
    num_lanes: int,
    fields: tl.tensor,
    gradients: tl.tensor,
    basis: tl.tensor,
    slopes: tl.tensor,
    weights: tl.tensor,
    to_result: tl.tensor,
    to_fields: tl.tensor,
    FIRST: tl.constexpr,
    COMPONENTS: tl.constexpr,
    ITEMS: tl.constexpr,
) -> None:
    """Write the sensitivities to the fields, from those to the result of `_convection`."""
    item, count, is_item = _items(num_cells, num_lanes, ITEMS)
    x1, y1 = _gradient(gradients, 1, item // num_lanes, num_cells, is_item)
    x2, y2 = _gradient(gradients, 2, item // num_lanes, num_cells, is_item)
    stride = COMPONENTS * count
    result_stride = (COMPONENTS - FIRST) * count
    to_u = tl.zeros([_PADDED_NODES, ITEMS], to_fields.dtype.element_ty)
    to_v = tl.zeros_like(to_u)
    for component in tl.static_range(FIRST, COMPONENTS):
        carried = fields + component * count + item
        to_total = to_result + (component - FIRST) * count + item
        to_carried = tl.zeros_like(to_u)
        for point in tl.static_range(_POINTS):
            basis_row = basis + point * _NODES
            slopes_row1 = slopes + point * _NODES
            slopes_row2 = slopes + (_POINTS + point) * _NODES
            u = _interpolate(basis_row, fields + item, stride, is_item)
            v = _interpolate(basis_row, fields + count + item, stride, is_item)
            slope1 = _interpolate(slopes_row1, carried, stride, is_item)
            slope2 = _interpolate(slopes_row2, carried, stride, is_item)
            to_term = _interpolate(basis_row, to_total, result_stride, is_item)
            to_term *= tl.load(weights + point)
            to_u = _spread(basis_row, to_term * (x1 * slope1 + x2 * slope2), to_u)
            to_v = _spread(basis_row, to_term * (y1 * slope1 + y2 * slope2), to_v)
            to_carried = _spread(slopes_row1, to_term * (u * x1 + v * y1), to_carried)
            to_carried = _spread(slopes_row2, to_term * (u * x2 + v * y2), to_carried)
        if component == 0:
            to_u += to_carried
        elif component == 1:
            to_v += to_carried
        else:
            _store_nodes(to_fields + component * count + item, stride, to_carried, is_item)
    _store_nodes(to_fields + item, stride, to_u, is_item)
    _store_nodes(to_fields + count + item, stride, to_v, is_item)


@triton.jit
def _crossing_rates(
    num_cells: int,
    num_lanes: int,
    velocity: tl.tensor,
    gradients: tl.tensor,
    base_flow: tl.tensor,
    rates: tl.tensor,
    ITEMS: tl.constexpr,
) -> None:
    """Write each item's greatest rate of change of a barycentric coordinate. A NaN is kept."""
    item, count, is_item = _items(num_cells, num_lanes, ITEMS)
    cell = item // num_lanes
    greatest = tl.zeros([ITEMS], rates.dtype.element_ty)
    for node in tl.static_range(_NODES):
        u = tl.load(velocity + 2 * node * count + item, is_item)
        v = tl.load(velocity + (2 * node + 1) * count + item, is_item)
        u -= tl.load(base_flow + 2 * node * num_cells + cell, is_item)
        v -= tl.load(base_flow + (2 * node + 1) * num_cells + cell, is_item)
        for coordinate in tl.static_range(3):
            x, y = _gradient(gradients, coordinate, cell, num_cells, is_item)
            greatest = tl.maximum(greatest, tl.abs(u * x + v * y), tl.PropagateNan.ALL)
    tl.store(rates + item, greatest, is_item)


@triton.jit
def _items(num_cells: int, num_lanes: int, ITEMS: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Return this block's items, the number of all items, and which of the block's exist."""
    item = tl.program_id(0) * ITEMS + tl.arange(0, ITEMS)
    count = tl.cast(num_cells, tl.int64) * num_lanes
    return item, count, item < count


@triton.jit
def _gradient(
    gradients: tl.tensor, coordinate: int, cell: tl.tensor, num_cells: int, is_item: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Return a barycentric coordinate's derivatives along x and along y."""
    along_x = tl.load(gradients + coordinate * num_cells + cell, is_item)
    along_y = tl.load(gradients + (3 + coordinate) * num_cells + cell, is_item)
    return along_x, along_y


@triton.jit
def _interpolate(row: tl.tensor, field: tl.tensor, stride: int, is_item: tl.tensor) -> tl.tensor:
    """Return [item] the sum over the nodes of a row's entries times a field's values."""
    total = tl.load(row) * tl.load(field, is_item)
    for node in tl.static_range(1, _NODES):
        values = tl.load(field + node * stride, is_item)
        total = multiply_add(tl.load(row + node), values, total)
    return total


@triton.jit
def _spread(row: tl.tensor, values: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Return `total[node, item]` plus a row's entries times `values[item]`."""
    node = tl.arange(0, _PADDED_NODES)[:, None]
    return multiply_add(tl.load(row + node, node < _NODES, 0), values[None, :], total)


@triton.jit
def _store_nodes(field: tl.tensor, stride: int, values: tl.tensor, is_item: tl.tensor) -> None:
    """Write `values[node, item]` into a field."""
    node = tl.arange(0, _PADDED_NODES)[:, None]
    tl.store(field[None, :] + node * stride, values, (node < _NODES) & is_item[None, :])
