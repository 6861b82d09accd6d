"""One solve for lanes with different time steps.

Each time step has its own factors, and a product with them serves only the lanes with that time
step. The factors of neighbouring time steps have almost the same entries, though. So they are
merged into one matrix with several values in each entry, from which every lane picks its own.

A lane gets the same bits from the merged matrix as from its own, because the entries that it gains
are zeros. So an environment's result still does not depend on the others of its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from hydroenv.stepping.engines.compiled.calls import Call, Library
from hydroenv.stepping.engines.compiled.matrices import padded_to_packs
from hydroenv.stepping.engines.compiled.structs import MIXED, PACK, array_of


def mixed_calls(library: Library, calls_of_each_dt: Sequence[list[Call]]) -> list[Call]:
    """Return calls that do the work of the same stage at up to `MIXED` time steps.

    Calls that cannot be merged are made one after another.
    """
    calls: list[Call] = []
    for counterparts in zip(*calls_of_each_dt, strict=True):
        merged = _merged(library, counterparts)
        calls += [merged] if merged else counterparts
    if len(calls) == len(calls_of_each_dt[0]):
        return calls
    # Counterparts write to the same slots, so threads must not make them at once.
    return [call._replace(overlap=0) for call in calls]


class _Table(NamedTuple):
    """The arrays of a product's C structure `matrix`."""

    blocks: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, call: Call) -> "_Table":
        blocks = cast(np.ndarray, call.arguments["blocks"])
        columns = cast(np.ndarray, call.arguments["columns"])
        return cls(blocks, columns)

    @property
    def first_halves(self) -> np.ndarray:
        """[block] where each block would begin if those of width 2 were two blocks of width 1."""
        return self.blocks["width"].cumsum() - self.blocks["width"]

    @property
    def half_targets(self) -> np.ndarray:
        """The targets of the blocks, if those of width 2 were two blocks of width 1."""
        targets = self.blocks["target"].repeat(self.blocks["width"], axis=0)
        targets[self.is_second_half] += 1
        return targets

    @property
    def is_second_half(self) -> np.ndarray:
        """For each of `half_targets`, whether it is the second half of a block of width 2."""
        is_second = np.ones(self.blocks["width"].sum(), dtype=bool)
        is_second[self.first_halves] = False
        return is_second


def _merged(library: Library, counterparts: Sequence[Call]) -> Call | None:
    """Return one call in place of the same product at several time steps, if there is one.

    There is none for another kernel, or if the matrices' rows are grouped into different blocks.
    """
    first = counterparts[0]
    if first.name != "product":
        return None
    tables = [_Table.of(call) for call in counterparts]
    half_targets = tables[0].half_targets
    if not all(np.array_equal(table.half_targets, half_targets) for table in tables):
        return None

    # A block keeps the width 2 only if it has that width at every time step.
    is_second_half = np.all([table.is_second_half for table in tables], axis=0)
    block_of_half = (~is_second_half).cumsum() - 1
    widths = np.bincount(block_of_half)
    columns, columns_per_block = _merged_columns(library, tables, block_of_half)
    blocks = array_of(
        "block",
        library.build,
        target=half_targets[~is_second_half],
        columns=columns_per_block,
        width=widths,
    )
    per_dts = np.zeros(MIXED)  # No lane has a 1/dt of 0.
    per_dts[: len(counterparts)] = [call.arguments["only_per_dt"] for call in counterparts]
    merged = library.bind(
        "mixed_product",
        source=first.arguments["source"],
        num_blocks=len(blocks),
        per_dt=first.arguments["per_dt"],
        blocks=blocks,
        columns=columns,
        per_dts=per_dts,
    )
    return merged._replace(overlap=first.overlap)


def _merged_columns(
    library: Library, tables: Sequence[_Table], block_of_half: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the C structures `mixed_column` of all blocks, and the number of them in each block.

    Args:
        block_of_half: The merged block to which each of the tables' `half_targets` belongs.
    """
    build = library.build
    # A key stands for one column of one merged block.
    num_offsets = max(int(table.columns["offset"].max(initial=0)) for table in tables) + 1
    num_offsets += build.lanes
    keys_of_tables = []
    values_of_tables = []
    for table in tables:
        counts = table.blocks["columns"]
        values = table.columns["value"][..., 0]
        first_block = block_of_half[table.first_halves].repeat(counts)
        last_block = block_of_half[table.first_halves + table.blocks["width"] - 1].repeat(counts)
        first_keys = first_block * num_offsets + table.columns["offset"]
        # Where a block of width 2 is split, its second half reads the next slots.
        second_keys = first_keys + num_offsets + build.lanes
        is_entry = values.any(axis=1)  # The other columns only pad a block.
        is_split = is_entry & (last_block != first_block)
        keys_of_tables.append(np.append(first_keys[is_entry], second_keys[is_split]))
        values_of_tables.append(np.vstack([values[is_entry], values[is_split]]))

    keys = np.unique(np.concatenate(keys_of_tables))
    block_of_key, offsets = np.divmod(keys, num_offsets)
    copies, columns_per_block = padded_to_packs(block_of_key, block_of_half[-1] + 1)
    first_copy = copies.cumsum() - copies
    merged_values = np.zeros((copies.sum(), build.for_products.rows, MIXED), build.real)
    for k, (table_keys, values) in enumerate(zip(keys_of_tables, values_of_tables, strict=True)):
        merged_values[first_copy[keys.searchsorted(table_keys)], :, k] = values
    columns = array_of("mixed_column", build, offset=offsets.repeat(copies), value=merged_values)
    # The kernel loads whole vectors, so a pack of zeros follows the last block.
    return np.append(columns, np.zeros(PACK, columns.dtype)), columns_per_block
