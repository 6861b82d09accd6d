"""A product's rows, in small dense blocks.

Neighbouring rows have mostly the same columns. Taken together, they fetch each of those once, and
fill a vector even for one environment.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array

from hydroenv.stepping.engines.compiled.structs import PACK, Build, array_of
from hydroenv.stepping.program.factors import passed_on
from hydroenv.stepping.program.operations import Rows

FILLING = -1
"""The row of a block that only fills it up."""


def in_blocks(
    numbers: np.ndarray, matrix: csr_array, shift: int | None, build: Build
) -> tuple[np.ndarray, np.ndarray]:
    """The structures `block` and `column` of some rows. A block's targets are the rows' numbers.

    Args:
        shift: From the source to the target, if the two overlap.
    """
    height, missing = build.rows, -len(numbers) % (2 * build.rows)
    targets = numbers + (matrix.shape[1] if shift is None else shift)
    beyond = max(targets.max() + 1, matrix.shape[1])
    targets = np.pad(targets, (0, missing), constant_values=beyond)
    matrix.resize(len(targets), beyond + 1)
    rows, widths = _blocks(targets, matrix, height)
    entries = _all_at_once(targets[rows], matrix[rows], height).tocoo()
    numbers = np.pad(numbers, (0, missing), constant_values=FILLING)[rows]

    block, row = np.divmod(entries.row.astype(np.long), height)
    keys, column = np.unique(block * matrix.shape[1] + entries.col, return_inverse=True)
    counts = np.bincount(keys // matrix.shape[1], minlength=len(widths))
    # A block is filled up with its last column, as any other slot might hold a NaN.
    filling = -counts % PACK
    copies = np.ones(len(keys), dtype=int)
    copies[counts.cumsum()[counts > 0] - 1] += filling[counts > 0]
    values = np.zeros((copies.sum(), height), build.real)
    values[(copies.cumsum() - copies)[column], row] = entries.data
    blocks = {"target": numbers.reshape(len(widths), -1, build.cells), "width": widths}
    return (
        array_of("block", build, **blocks, columns=counts + filling),
        array_of(
            "column",
            build,
            offset=build.lanes * (keys % matrix.shape[1]).repeat(copies),
            value=build.spread(values.reshape(-1, height // build.cells, build.cells)),
        ),
    )


def lane_by_lane(modes: Sequence[Rows], build: Build) -> dict[str, np.ndarray]:
    """The arrays of a `modal`: each lane's rows, on the pattern of them all."""
    numbers, sizes = (
        modes[0].numbers,
        coo_array(sum(abs(rows.matrix) for rows in dict.fromkeys(modes))),
    )
    # The factors of short waves decay fast, and most of their entries are below round-off.
    kept = (sizes.data > np.finfo(build.real).eps / 16) | (numbers[sizes.row] == sizes.col)
    row, column = sizes.row[kept], sizes.col[kept]
    counts = np.bincount(row, minlength=len(numbers))
    filling = -counts % PACK
    places = np.arange(len(row)) + (filling.cumsum() - filling)[row]
    columns, ends = numbers.repeat(counts + filling), (counts + filling).cumsum()
    columns[places], values = column, np.zeros((len(columns), len(modes)), build.real)
    for lane, rows in enumerate(modes):
        values[places, lane] = rows.matrix[row, column]
    indices = {"rows": numbers, "ends": ends, "columns": columns}
    return {name: array.astype(np.intc) for name, array in indices.items()} | {"values": values}


def _blocks(targets: np.ndarray, matrix: csr_array, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows, block by block, and each block's width. Rows of u and of v go into blocks of their
    own. Away from slip walls those are equal, and one of width 2 serves for both."""
    u = np.arange(0, len(targets), 2)
    u += targets[u] > targets[u + 1]
    v, lengths = u ^ 1, np.diff(matrix.indptr)
    row = np.arange(len(targets)).repeat(lengths)
    is_mixed = np.bincount(row // 2, (matrix.indices - targets[row]) % 2, len(u)) > 0
    is_apart = (~is_mixed & (targets[v] == targets[u] + 1)).reshape(-1, height).all(axis=1)

    shifted = matrix[u]
    shifted.indices += 1
    is_equal = np.diff((shifted != matrix[v]).indptr) == 0
    is_twin = is_apart & is_equal.reshape(-1, height).all(axis=1)

    apart = np.stack([u.reshape(-1, height), v.reshape(-1, height)], axis=1)
    rows = np.where(is_apart[:, None, None], apart, np.arange(len(targets)).reshape(apart.shape))
    widths = np.column_stack([1 + is_twin, ~is_twin])
    return rows[widths > 0].ravel(), widths[widths > 0]


def _all_at_once(targets: np.ndarray, matrix: csr_array, height: int) -> csr_array:
    """The same product, with no row reading the result of an earlier one of its own block."""
    entries, writers = matrix.tocoo(), np.full(matrix.shape[1], -1)
    writers[targets] = np.arange(len(targets))
    writer = writers[entries.col]
    waits = (writer < entries.row) & (writer // height == entries.row // height)
    on_results = entries.data[waits], (entries.row[waits], writer[waits])
    earlier = csr_array(on_results, shape=(len(targets), len(targets)))
    others = csr_array((entries.data * ~waits, matrix.indices, matrix.indptr), shape=matrix.shape)
    return passed_on(earlier) @ others
