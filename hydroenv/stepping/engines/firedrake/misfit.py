"""The reading `Misfit` of a Firedrake function, as an operation that pyadjoint can tape.

Its rows may read a point or a part of a cell, for which UFL has no measure. So NumPy evaluates it.
pyadjoint calls a block's methods with positional arguments, and those that a method does not need
are collected in `unused`.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

import pyadjoint  # isort: skip


class FunctionMisfit(NamedTuple):
    """The number |rows @ values - targets|^2, for the nodal values of one function."""

    function: fd.Function
    rows: csr_array
    targets: np.ndarray
    spaces: Spaces

    def read(self) -> float:
        """Return the misfit of the function's present values, taped if pyadjoint is recording."""
        value = self.of(self.function)
        if pyadjoint.annotate_tape():
            block = _MisfitBlock(self)
            pyadjoint.get_working_tape().add_block(block)
            block.add_output(value.create_block_variable())
        return value

    def of(self, function: fd.Function) -> pyadjoint.AdjFloat:
        """Return the misfit of any function of the same space."""
        residuals = self.residuals(function)
        return pyadjoint.AdjFloat(residuals @ residuals)

    def residuals(self, function: fd.Function) -> np.ndarray:
        """Return [row] the differences from the targets."""
        return self.times(function) - self.targets

    def times(self, function: fd.Function) -> np.ndarray:
        """Return [row] the product of the rows with a function's values."""
        return self.rows @ self.spaces.read(function).ravel()

    def transposed_times(self, by_row: np.ndarray) -> fd.Cofunction:
        """Return the product of the transposed rows with [row] some numbers."""
        space = self.function.function_space()
        values = (self.rows.T @ by_row).reshape(-1, *self.function.ufl_shape)
        return fd.Cofunction(space.dual(), val=self.spaces.function(space, values).dat)


class _MisfitBlock(pyadjoint.Block):
    """One reading of a `FunctionMisfit` on the tape."""

    def __init__(self, misfit: FunctionMisfit) -> None:
        super().__init__()
        self._misfit = misfit
        self.add_dependency(misfit.function)

    def recompute_component(self, inputs: list[fd.Function], *unused: object) -> float:
        return self._misfit.of(inputs[0])

    def evaluate_adj_component(
        self, inputs: list[fd.Function], adj_inputs: list[float], *unused: object
    ) -> fd.Cofunction:
        return self._misfit.transposed_times(2 * adj_inputs[0] * self._misfit.residuals(inputs[0]))

    def evaluate_tlm_component(self, inputs: list[fd.Function], *unused: object) -> float:
        return float(2 * self._misfit.residuals(inputs[0]) @ self._tangent_of_residuals())

    def evaluate_hessian_component(
        self,
        inputs: list[fd.Function],
        hessian_inputs: list[float],
        adj_inputs: list[float],
        *unused: object,
    ) -> fd.Cofunction:
        by_row = (hessian_inputs[0] or 0) * self._misfit.residuals(inputs[0])
        by_row += adj_inputs[0] * self._tangent_of_residuals()
        return self._misfit.transposed_times(2 * by_row)

    def _tangent_of_residuals(self) -> np.ndarray:
        (variable,) = self.get_dependencies()
        if variable.tlm_value is None:
            return np.zeros(len(self._misfit.targets))
        return self._misfit.times(variable.tlm_value)
