"""The memory layouts of sparse matrices, for the kernels "product" and "modal_product".

A product's rows are grouped into small dense blocks. Neighbouring rows have mostly the same
columns. Taken together, they fetch each column's value once, and fill a vector even for a single
environment.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array

from hydroenv.stepping.engines.compiled.structs import PACK, Build, array_of
from hydroenv.stepping.program.factors import triangular_inverse
from hydroenv.stepping.program.operations import Rows

FILLING = -1
"""The row number that marks a row which only pads its block."""


def in_blocks(
    numbers: np.ndarray, matrix: csr_array, shift: int | None, build: Build
) -> tuple[np.ndarray, np.ndarray]:
    """Return some rows as an array of C structures `block`, and an array of their `column`s.

    A block is `build.rows` rows of the matrix, and has nothing to do with a block of the work
    array. Its member "target" holds the numbers of its rows, or `FILLING`. The caller must turn
    those numbers into slots.

    Args:
        numbers: The number of each row.
        matrix: The rows. This array is resized in place.
        shift: The target's first slot minus the source's, or None if the two do not overlap.
    """
    height = build.rows
    num_padding_rows = -len(numbers) % (2 * height)
    # The column that each row writes to. A separate target lies beyond the source's columns.
    targets = numbers + (matrix.shape[1] if shift is None else shift)
    unused_column = max(targets.max() + 1, matrix.shape[1])
    targets = np.pad(targets, (0, num_padding_rows), constant_values=unused_column)
    matrix.resize(len(targets), unused_column + 1)

    rows, widths = _group_rows(targets, matrix, height)
    block_matrix = _without_waits_in_blocks(targets[rows], matrix[rows], height)
    columns, columns_per_block = _dense_columns(block_matrix, len(widths), build)
    numbers = np.pad(numbers, (0, num_padding_rows), constant_values=FILLING)[rows]
    blocks = array_of(
        "block",
        build,
        target=numbers.reshape(len(widths), -1, build.cells),
        columns=columns_per_block,
        width=widths,
    )
    return blocks, columns


def lane_by_lane(modes: Sequence[Rows], build: Build) -> dict[str, np.ndarray]:
    """Return the arrays of the C structure `modal`, from the rows of each lane.

    All lanes share one sparsity pattern, which is the union of their patterns.
    """
    numbers = modes[0].numbers
    distinct_modes = dict.fromkeys(modes)
    magnitudes = coo_array(sum(abs(rows.matrix) for rows in distinct_modes))
    # The factors of short waves decay fast, and most of their entries are below round-off.
    is_significant = magnitudes.data > np.finfo(build.real).eps / 16
    is_kept = is_significant | (numbers[magnitudes.row] == magnitudes.col)
    row = magnitudes.row[is_kept]
    column = magnitudes.col[is_kept]

    # Each row is padded to whole packs, with zeros in its diagonal's column.
    counts = np.bincount(row, minlength=len(numbers))
    padding = -counts % PACK
    padded_counts = counts + padding
    positions = np.arange(len(row)) + (padding.cumsum() - padding)[row]
    columns = numbers.repeat(padded_counts)
    columns[positions] = column
    values = np.zeros((len(columns), len(modes)), build.real)
    for lane, rows in enumerate(modes):
        values[positions, lane] = rows.matrix[row, column]
    return {
        "rows": numbers.astype(np.intc),
        "ends": padded_counts.cumsum().astype(np.intc),
        "columns": columns.astype(np.intc),
        "values": values,
    }


def padded_to_packs(block_of_column: np.ndarray, num_blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how often each column appears, and how many columns each block then has.

    Zeros pad a block to whole packs. They repeat its last column, as any other slot might hold a
    NaN.

    Args:
        block_of_column: The block of each column, in ascending order.
    """
    counts = np.bincount(block_of_column, minlength=num_blocks)
    padding = -counts % PACK
    last_columns = counts.cumsum()[counts > 0] - 1
    copies = np.ones(len(block_of_column), dtype=int)
    copies[last_columns] += padding[counts > 0]
    return copies, counts + padding


def _dense_columns(
    matrix: csr_array, num_blocks: int, build: Build
) -> tuple[np.ndarray, np.ndarray]:
    """Return the C structures `column` of all blocks, and the number of them in each block."""
    height = build.rows
    num_columns = matrix.shape[1]
    entries = matrix.tocoo()
    block, row_in_block = np.divmod(entries.row.astype(np.int64), height)
    # A key stands for one column of one block.
    keys, key_of_entry = np.unique(block * num_columns + entries.col, return_inverse=True)
    copies, columns_per_block = padded_to_packs(keys // num_columns, num_blocks)
    first_copy = copies.cumsum() - copies
    values = np.zeros((copies.sum(), height), build.real)
    values[first_copy[key_of_entry], row_in_block] = entries.data
    columns = array_of(
        "column",
        build,
        offset=build.lanes * (keys % num_columns).repeat(copies),
        value=build.spread(values.reshape(-1, height // build.cells, build.cells)),
    )
    return columns, columns_per_block


def _group_rows(
    targets: np.ndarray, matrix: csr_array, height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the rows, block by block, and the width of each block.

    Every `2 * height` consecutive rows make up to two blocks. Where the velocity's components do
    not mix, the rows of u go into one block and the rows of v into the other. Away from slip walls
    those two blocks are equal, and one block of width 2 serves for both.
    """
    # In each pair of rows, the row of u is the one with the lower target.
    u_rows = np.arange(0, len(targets), 2)
    u_rows += targets[u_rows] > targets[u_rows + 1]
    v_rows = u_rows ^ 1

    # A pair mixes the components if it reads a column at an odd distance from a row's target.
    row_of_entry = np.arange(len(targets)).repeat(np.diff(matrix.indptr))
    reads_other_component = (matrix.indices - targets[row_of_entry]) % 2
    is_mixed = np.bincount(row_of_entry // 2, reads_other_component, len(u_rows)) > 0
    is_adjacent = targets[v_rows] == targets[u_rows] + 1
    is_separable = (~is_mixed & is_adjacent).reshape(-1, height).all(axis=1)

    shifted_u = matrix[u_rows]
    shifted_u.indices += 1
    is_equal = np.diff((shifted_u != matrix[v_rows]).indptr) == 0
    is_twin = is_separable & is_equal.reshape(-1, height).all(axis=1)

    separated = np.stack([u_rows.reshape(-1, height), v_rows.reshape(-1, height)], axis=1)
    consecutive = np.arange(len(targets)).reshape(separated.shape)
    rows = np.where(is_separable[:, None, None], separated, consecutive)
    # Twin blocks have the widths (2, 0), and all others (1, 1).
    widths = np.column_stack([1 + is_twin, ~is_twin])
    return rows[widths > 0].ravel(), widths[widths > 0]


def _without_waits_in_blocks(targets: np.ndarray, matrix: csr_array, height: int) -> csr_array:
    """Return an equivalent matrix, in which no row reads the result of an earlier row of its block.

    Such a result is replaced by the earlier row itself, so a block's rows can be applied at once.
    """
    entries = matrix.tocoo()
    writer_of_column = np.full(matrix.shape[1], -1)
    writer_of_column[targets] = np.arange(len(targets))
    writer = writer_of_column[entries.col]
    waits = (writer < entries.row) & (writer // height == entries.row // height)
    on_earlier_rows = csr_array(
        (entries.data[waits], (entries.row[waits], writer[waits])),
        shape=(len(targets), len(targets)),
    )
    others = csr_array((entries.data * ~waits, matrix.indices, matrix.indptr), shape=matrix.shape)
    return triangular_inverse(on_earlier_rows) @ others
