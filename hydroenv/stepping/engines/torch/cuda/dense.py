"""The product of a small dense matrix with a long tensor, as a Triton kernel.

cuBLAS is slower on such shapes. It also picks its kernel by the tensor's size, so a lane's rounding
could depend on the number of lanes.
"""

from typing import Any

import torch
import triton
import triton.language as tl

_ITEMS_IN_BLOCK = 128
_MOST_ROWS_IN_BLOCK = 16


def matmul(matrix: torch.Tensor, stack: torch.Tensor) -> torch.Tensor:
    """Return [layer, m, n] the products of a constant `matrix[m, k]` with `stack[layer, k, n]`."""
    return _Matmul.apply(matrix, stack)


class _Matmul(torch.autograd.Function):
    """`matmul`, with its transpose. Autograd's `ctx` takes any attribute."""

    @staticmethod
    def forward(ctx: Any, matrix: torch.Tensor, stack: torch.Tensor) -> torch.Tensor:
        ctx.matrix = matrix
        rows, columns = matrix.shape
        layers, _, length = stack.shape
        result = stack.new_empty(layers, rows, length)
        rows_in_block = min(_MOST_ROWS_IN_BLOCK, triton.next_power_of_2(rows))
        blocks = (triton.cdiv(layers * length, _ITEMS_IN_BLOCK), triton.cdiv(rows, rows_in_block))
        _matmul[blocks](
            matrix.contiguous(),
            stack.contiguous(),
            result,
            layers,
            rows,
            length,
            COLUMNS=columns,
            ROWS=rows_in_block,
            ITEMS=_ITEMS_IN_BLOCK,
            num_warps=1,
        )
        return result

    @staticmethod
    def backward(ctx: Any, to_result: torch.Tensor) -> tuple[None, torch.Tensor]:
        return None, matmul(ctx.matrix.T, to_result)


@triton.jit(do_not_specialize=["num_layers", "num_rows"])
def _matmul(
    matrix: tl.tensor,
    stack: tl.tensor,
    result: tl.tensor,
    num_layers: int,
    num_rows: int,
    length: int,
    COLUMNS: tl.constexpr,
    ROWS: tl.constexpr,
    ITEMS: tl.constexpr,
) -> None:
    """Compute a block of [row, item] results, where an item is one column of one layer."""
    row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    item = tl.program_id(0) * ITEMS + tl.arange(0, ITEMS)[None, :]
    layer = (item // length).to(tl.int64)
    position = item % length
    is_row = row < num_rows
    is_item = layer < num_layers
    total = tl.zeros([ROWS, ITEMS], result.dtype.element_ty)
    for column in tl.range(COLUMNS, loop_unroll_factor=8):
        entries = tl.load(matrix + row * COLUMNS + column, is_row)
        values = tl.load(stack + (layer * COLUMNS + column) * length + position, is_item)
        total = multiply_add(entries, values, total)
    tl.store(result + (layer * num_rows + row) * length + position, total, is_row & is_item)


@triton.jit
def multiply_add(first: tl.tensor, second: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Return first * second + total, rounded once. The factors broadcast to the total's shape."""
    return tl.fma(tl.broadcast_to(first, total.shape), tl.broadcast_to(second, total.shape), total)
