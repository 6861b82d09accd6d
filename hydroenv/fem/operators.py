"""A mesh's assembled operators, shipped or cached: using them needs no Firedrake."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, triu

from hydroenv.fem.problem import Problem
from hydroenv.runtime.cache import digest
from hydroenv.runtime.progress import announce
from hydroenv.runtime.records import find_record
from hydroenv.runtime.worker import call_in_worker

_RECIPE = 2


class Operators:
    """Matrices with no Dirichlet condition, for quadratic f and g and linear p and q.

    Attributes:
        mass: (f, g)
        stiffness: (grad f, grad g)
        divergence: (div u, q), for a velocity in the order u0, v0, u1, v1, ...
        poisson: (grad p, grad q), with the term that anchors it.
        lumped_mass: (1, q), a vector.
        node_order, vertex_order: Orders of elimination, by nested dissection.
    """

    def __init__(self, problem: Problem) -> None:
        self._mesh = problem.mesh
        record = find_record(operators_name(problem), partial(assemble, problem))
        uppers = [matrix_in(record, name) for name in ("mass", "stiffness", "poisson")]
        self.mass, self.stiffness, self.poisson = (u + triu(u, 1, format="csr").T for u in uppers)
        self.divergence = matrix_in(record, "divergence")
        self.lumped_mass = record["lumped_mass"]
        self.node_order, self.vertex_order = record["node_order"], record["vertex_order"]
        self._transport = record["transport"]

    def convection(self, wind: np.ndarray) -> csr_array:
        """(wind . grad f, g)"""
        cells, gradients = self._mesh.cells, self._mesh.gradients[:, 1:]
        rates = np.einsum("c,ckx,cdx->ckd", self._mesh.areas, wind[cells], gradients)
        values = np.einsum("ckd,ikjd->cij", rates, self._transport)
        where = np.repeat(cells, 6, axis=1).ravel(), np.tile(cells, 6).ravel()
        return csr_array((values.ravel(), where), shape=self.mass.shape)


def operators_name(problem: Problem) -> str:
    return f"operators-{digest(problem.mesh.key, problem.anchor, _RECIPE)}"


def assemble(problem: Problem) -> dict[str, Any]:
    announce(f"Assembling the operators of {len(problem.mesh.cells):,} cells, once.")
    return call_in_worker("hydroenv.fem.assembly:assemble_operators", problem)


def as_record(**matrices: csr_array) -> dict[str, np.ndarray]:
    parts = "data", "indices", "indptr", "shape"
    return {f"{name}.{part}": getattr(m, part) for name, m in matrices.items() for part in parts}


def matrix_in(record: dict[str, Any], name: str) -> csr_array:
    parts = tuple(record[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
    return csr_array(parts, shape=tuple(record[f"{name}.shape"]))
