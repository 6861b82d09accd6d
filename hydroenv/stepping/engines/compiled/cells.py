"""A mesh's cells, in the order and in the groups in which the kernels take them."""

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.stepping.engines.compiled.structs import Arguments, Build, array_of
from hydroenv.stepping.program.regions import region_runs


class Cells:
    """The cells as C structures `cell`, each of which holds `build.cells` cells side by side.

    Args:
        regions: [node] the region of each node, with the nodes in their order of elimination.

    Attributes:
        all: The kernel arguments that select every cell.
        regions: The kernel arguments that select each region's cells. The last entry selects the
            cells that join the regions.
    """

    def __init__(self, physics: Physics, regions: np.ndarray, build: Build) -> None:
        mesh = physics.mesh
        self._build = build
        self._cell_nodes = mesh.cells
        # The kernels number the nodes and the vertices in their order of elimination.
        nodes = np.argsort(physics.operators.node_order)[mesh.cells]
        vertices = np.argsort(physics.operators.vertex_order)[mesh.cells[:, :3]]

        cells_by_region = _cells_by_region(nodes, regions, build.cells)
        self._order = np.concatenate(cells_by_region)
        # A repeated cell only pads a vector, and gets no area.
        is_original = np.diff(self._order, prepend=-1) != 0
        structs = array_of(
            "cell",
            build,
            node=self.side_by_side(nodes),
            vertex=self.side_by_side(vertices),
            gradient=self._as_shared(mesh.gradients),
            area=self._as_shared(mesh.areas, weights=is_original),
        )
        region_ends = np.cumsum([len(cells) // build.cells for cells in cells_by_region])
        self.all = _arguments(structs)
        self.regions = [_arguments(part) for part in np.split(structs, region_ends[:-1])]

    def side_by_side(self, values: np.ndarray, weights: np.ndarray | int = 1) -> np.ndarray:
        """Return `values[cell, ...]` as [vector, ..., cell in the vector], in the kernels' order.

        Args:
            weights: A factor for each cell, in the kernels' order.
        """
        ordered = (values[self._order].T * weights).T
        by_vector = ordered.reshape(-1, self._build.cells, *values.shape[1:])
        return np.moveaxis(by_vector, 1, -1)

    def nodal(self, velocity: np.ndarray) -> np.ndarray:
        """Return C structures `nodal` that hold `velocity[node, 2]` at the nodes of each cell."""
        return array_of("nodal", self._build, value=self._as_shared(velocity[self._cell_nodes]))

    def _as_shared(self, values: np.ndarray, weights: np.ndarray | int = 1) -> np.ndarray:
        """Return `values[cell, ...]` in the layout of the C type `shared`."""
        return self._build.spread(self.side_by_side(values, weights))


def _cells_by_region(nodes: np.ndarray, regions: np.ndarray, per_vector: int) -> list[np.ndarray]:
    """Return the cells of each region, padded to whole vectors with copies of its last cell."""
    cell_regions = regions[nodes.max(axis=1)]
    # The joining cells come last. Within a region, the cells walk through memory in order.
    order = np.lexsort([nodes.min(axis=1), cell_regions, cell_regions < 0])
    parts = [order[run] for run in region_runs(cell_regions[order])]
    return [np.pad(part, (0, -len(part) % per_vector), "edge") for part in parts]


def _arguments(structs: np.ndarray) -> Arguments:
    return {"num_cells": len(structs), "cells": structs}
