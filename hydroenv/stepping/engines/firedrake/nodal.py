"""The state's variables as Firedrake's functions, and a readout as forms on them."""

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.fields import LEVELS, Fields, Variable
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

from ufl import inner  # isort: skip


class NodalFields:
    """Attributes:
    levels: Each variable's functions, newest first. One on the boundary is given at all nodes.
    """

    def __init__(self, physics: Physics, spaces: Spaces) -> None:
        self._layout, self._spaces = physics.layout, spaces
        self._nodes = {
            "nodes": np.arange(len(physics.mesh.nodes)),
            "vertices": np.arange(physics.mesh.num_vertices),
            "boundary": physics.boundary.nodes,
        }
        self.levels = {
            variable.name: [
                fd.Function(spaces.Q if variable.lives_on == "vertices" else self._space(variable))
                for _ in range(LEVELS if variable.has_history else 1)
            ]
            for variable in self._layout.variables
        }

    def load(self, fields: Fields) -> None:
        for variable in self._layout.variables:
            functions, values = (
                self.levels[variable.name],
                self._layout.view(fields.values, variable),
            )
            for function, level in zip(
                functions, values if variable.has_history else [values], strict=True
            ):
                self._spaces.write(function, self._at_all_nodes(variable, level))

    def unload(self) -> Fields:
        arrays = {}
        for variable in self._layout.variables:
            nodes = self._nodes[variable.lives_on]
            levels = [self._spaces.read(level)[nodes] for level in self.levels[variable.name]]
            arrays[variable.name] = np.array(levels)
        return self._layout.fields(**arrays)

    def forms(self, readout: Readout) -> list[fd.Form | None]:
        """A form for each reading; None for one that is always 0."""
        spaces, u = self._spaces, self.levels["velocity"][0]
        changes = [u - spaces.function(spaces.V, reference) for reference in readout.references]
        rows = [self._linear(Fields(row, self._layout)) for row in readout.rows.toarray()]
        return [*rows, *(forms.mass(change, change / 2) for change in changes)]

    def _linear(self, row: Fields) -> fd.Form | None:
        terms = [
            inner(
                self._spaces.function(self._space(v), self._at_all_nodes(v, row[v.name])),
                self.levels[v.name][0],
            )
            for v in self._layout.variables
            if row[v.name].any()
        ]
        return self._spaces.at_nodes(sum(terms)) if terms else None

    def _space(self, variable: Variable) -> fd.FunctionSpace:
        return self._spaces.V if variable.components else self._spaces.S

    def _at_all_nodes(self, variable: Variable, values: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(self._nodes["nodes"]), *variable.components))
        padded[self._nodes[variable.lives_on]] = values
        return padded
