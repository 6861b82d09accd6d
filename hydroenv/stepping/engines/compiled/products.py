"""The calls of a sparse product, and of its adjoint."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array, diags_array

from hydroenv.stepping.engines.compiled.calls import Call, Library, Stages
from hydroenv.stepping.engines.compiled.matrices import FILLING, in_blocks
from hydroenv.stepping.engines.compiled.structs import Arguments
from hydroenv.stepping.program.operations import Product, Rows
from hydroenv.stepping.program.regions import JOINING, region_runs
from hydroenv.stepping.program.slots import Slots


class _RegionRows(NamedTuple):
    """Consecutive rows of a product that belong to one region, as `in_blocks` lays them out."""

    first_row: int
    blocks: np.ndarray
    columns: np.ndarray


class Products:
    """The binder of a program's products.

    Each matrix is laid out once. All turns of the history's ring share its columns, which then
    stay in the processor's cache.
    """

    def __init__(self, library: Library, slots: Slots) -> None:
        self._library = library
        self._slots = slots
        self._layouts = WeakKeyDictionary[Rows, dict[int | None, list[_RegionRows]]]()
        self._adjoint_sweeps = WeakKeyDictionary[Rows, Rows]()

    def calls(self, product: Product) -> list[Call]:
        """Return the calls that perform a product."""
        return self._library.bind_stages("product", self._stages(product))

    def adjoint_calls(self, product: Product) -> list[Call]:
        """Return the calls that perform a product's transpose.

        The transposed kernel is slow, since it adds to a slot for every column. So the sweeps of a
        solve, which are most of a step, get a transposed matrix for the forward kernel instead.
        """
        is_sweep = product.target == product.source
        if not is_sweep:
            return self._library.bind_stages("product_transposed", self._stages(product)[::-1])
        if product.rows not in self._adjoint_sweeps:
            self._adjoint_sweeps[product.rows] = _adjoint_sweep(product.rows)
        return self.calls(replace(product, rows=self._adjoint_sweeps[product.rows]))

    def _stages(self, product: Product) -> Stages:
        """Return a call for each region's rows. Rows that join regions get a stage of their own."""
        regions = product.rows.regions
        stages: Stages = []
        for first_row, numbered_blocks, columns in self._layout(product):
            if not stages or JOINING in regions[[first_row - 1, first_row]]:
                stages.append([])
            row_numbers = numbered_blocks["target"]
            blocks = numbered_blocks.copy()
            blocks["target"] = np.where(
                row_numbers == FILLING, self._slots.spare.start, product.target.start + row_numbers
            )
            arguments: Arguments = {
                "source": product.source,
                "num_blocks": len(blocks),
                "blocks": blocks,
                "num_columns": len(columns),
                "columns": columns,
                "per_dt": self._slots.per_dt,
                "only_per_dt": 1 / product.dt if product.dt else 0,
            }
            stages[-1].append(arguments)
        return stages

    def _layout(self, product: Product) -> list[_RegionRows]:
        """Return a product's rows in dense blocks, region by region."""
        rows = product.rows
        target = product.target
        source = product.source
        overlaps = source.start < target.stop and target.start < source.stop
        shift = target.start - source.start if overlaps else None
        layouts = self._layouts.setdefault(rows, {})
        if shift not in layouts:
            build = self._library.build.for_products
            layout = []
            for run in region_runs(rows.regions):
                blocks, columns = in_blocks(rows.numbers[run], rows.matrix[run], shift, build)
                layout.append(_RegionRows(run.start, blocks, columns))
            layouts[shift] = layout
        return layouts[shift]


def _adjoint_sweep(sweep: Rows) -> Rows:
    """Return the sweep whose product in place is the transpose of this sweep's.

    A sweep D + E, with the diagonal D, computes (I - E)^-1 D. The transpose of that is
    (I - D E^T D^-1)^-1 D, which is the sweep D + D E^T D^-1 with its rows in reverse order.
    """
    by_row_number = np.argsort(sweep.numbers)
    matrix = sweep.matrix[by_row_number]
    diagonal = matrix.diagonal()
    transposed = csr_array(diags_array(diagonal) @ matrix.T @ diags_array(1 / diagonal))
    return Rows.of(transposed, sweep.numbers[::-1], sweep.regions[by_row_number])
