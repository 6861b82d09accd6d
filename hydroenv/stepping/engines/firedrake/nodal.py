"""The state's variables as Firedrake's functions, and a readout as forms on them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.fields import LEVELS, Fields, Variable
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Quadratic
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

from ufl import as_vector, dot, grad, inner  # isort: skip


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
            "domain": np.arange(1),
        }
        own_spaces = {"vertices": spaces.Q, "domain": spaces.R}
        self.levels = {
            variable.name: [
                fd.Function(own_spaces.get(variable.lives_on, self._space(variable)))
                for _ in range(LEVELS if variable.has_history else 1)
            ]
            for variable in self._layout.variables
        }

    def load(self, fields: Fields) -> None:
        for variable, function, values in self._levels_of(fields):
            self._spaces.write(function, self._at_all_nodes(variable, values))

    def unload(self) -> Fields:
        arrays = {}
        for variable in self._layout.variables:
            nodes = self._nodes[variable.lives_on]
            levels = [self._spaces.read(level)[nodes] for level in self.levels[variable.name]]
            arrays[variable.name] = np.array(levels)
        return self._layout.fields(**arrays)

    def forms(self, readout: Readout) -> list[fd.Form | None]:
        """A form for each reading; None for one that is always 0."""
        rows = [self.dot(Fields(row, self._layout)) for row in readout.rows.toarray()]
        return [*rows, *(form for each in readout.quadratics for form in self._quadratic(each))]

    def dot(self, row: Fields) -> fd.Form | None:
        """The dot product of the present values with a row's; None if those are all 0."""
        terms = [
            inner(self._spaces.function(self._space(v), self._at_all_nodes(v, values)), function)
            for v, function, values in self._levels_of(row)
            if values.any()
        ]
        return self._spaces.at_nodes(sum(terms)) if terms else None

    def paired_with(self, fields: Fields) -> list[tuple[fd.Function, Any]]:
        """Each function in which some fields are not 0, and their values in it."""
        return [
            (
                function,
                values.item()
                if v.lives_on == "domain"
                else self._spaces.function(
                    function.function_space(), self._at_all_nodes(v, values)
                ),
            )
            for v, function, values in self._levels_of(fields)
            if values.any()
        ]

    def _levels_of(self, fields: Fields) -> Iterator[tuple[Variable, fd.Function, np.ndarray]]:
        for variable in self._layout.variables:
            functions = self.levels[variable.name]
            shape = len(functions), *self._layout.shapes[variable.name]
            levels = self._layout.view(fields.values, variable).reshape(shape)
            for function, values in zip(functions, levels, strict=True):
                yield variable, function, values

    def _quadratic(self, form: Quadratic) -> list[fd.Form]:
        spaces, u = self._spaces, self.levels["velocity"][0]
        if isinstance(form, Distance):
            change = u - spaces.function(spaces.V, form.reference)
            return [forms.mass(change, change / 2)]
        if isinstance(form, GradientForm):
            g = as_vector([grad(u)[0, 0], grad(u)[0, 1], grad(u)[1, 0], grad(u)[1, 1]])
            return [forms.mass(g, dot(fd.Constant(form.weights), g) / 2)]
        assert isinstance(form, Flux)  # Only a span has a `Square`.
        carried = self.levels[form.scalar][0] * fd.Constant(form.direction)
        masks = (spaces.on_cells(form.groups == group) for group in range(form.size))
        return [forms.mass(mask * carried, u) for mask in masks]

    def _space(self, variable: Variable) -> fd.FunctionSpace:
        return self._spaces.V if variable.components else self._spaces.S

    def _at_all_nodes(self, variable: Variable, values: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(self._nodes["nodes"]), *variable.components))
        padded[self._nodes[variable.lives_on]] = values
        return padded


def driven(
    physics: Physics, name: str, space: fd.FunctionSpace, spaces: Spaces, inputs: Sequence[Any]
) -> tuple[Any, list[Any]]:
    """A variable's boundary values and its sources, in terms of the inputs' coefficients.

    The former are lifted into the forms. As Dirichlet data, a control would silently get a wrong
    gradient from pyadjoint.
    """
    lifting, sources = spaces.function(space, physics.prescribed(name)), []
    for value, each in zip(inputs, physics.inputs, strict=True):
        if each.variable == name and each.prescribed.any():
            lifting = lifting + value * spaces.function(space, each.prescribed)
        if each.variable == name and each.source.any():
            sources.append(value * spaces.function(space, each.source))
    return lifting, sources


def combine(weights: Sequence[Any], terms: Sequence[Any]) -> Any:
    return sum(weight * term for weight, term in zip(weights, terms, strict=True))
