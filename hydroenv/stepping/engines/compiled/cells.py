"""A mesh's cells, in the order and in the groups in which the kernels take them."""

from typing import Any

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.stepping.engines.compiled.structs import Build, array_of
from hydroenv.stepping.program.regions import runs_of


class Cells:
    """Attributes:
    all, regions: The arguments for every cell; and for each region's, with the joining ones last.
    """

    def __init__(self, physics: Physics, regions: np.ndarray, build: Build) -> None:
        mesh, operators, self._build = physics.mesh, physics.operators, build
        self._cells, nodes = mesh.cells, np.argsort(operators.node_order)[mesh.cells]
        owners = regions[nodes.max(axis=1)]
        order = np.lexsort([nodes.min(axis=1), owners, owners < 0])  # Walk memory in order.
        # Each region is filled up to whole vectors with its last cell, at no weight.
        parts = [order[run] for run in runs_of(owners[order])]
        filled = [np.pad(part, (0, -len(part) % build.cells), "edge") for part in parts]
        self._order = np.concatenate(filled)
        structs = array_of(
            "cell",
            build,
            node=self.side_by_side(nodes),
            vertex=self.side_by_side(np.argsort(operators.vertex_order)[mesh.cells[:, :3]]),
            gradient=self._shared(mesh.gradients),
            area=self._shared(mesh.areas, weights=np.diff(self._order, prepend=-1) != 0),
        )
        ends = np.cumsum([len(part) // build.cells for part in filled])
        self.all, *self.regions = map(_arguments, [structs, *np.split(structs, ends[:-1])])

    def side_by_side(self, values: np.ndarray, weights: Any = 1) -> np.ndarray:
        """[vector, ..., cell] from [cell, ...]."""
        ordered = (values[self._order].T * weights).T
        return np.moveaxis(ordered.reshape(-1, self._build.cells, *values.shape[1:]), 1, -1)

    def nodal(self, velocity: np.ndarray) -> np.ndarray:
        return array_of("nodal", self._build, value=self._shared(velocity[self._cells]))

    def _shared(self, values: np.ndarray, weights: Any = 1) -> np.ndarray:
        return self._build.spread(self.side_by_side(values, weights))


def _arguments(structs: np.ndarray) -> dict[str, Any]:
    return {"num_cells": len(structs), "cells": structs}
