"""The state's variables as Firedrake's functions, and a readout as forms on them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from hydroenv.fem import forms
from hydroenv.fem.fields import LEVELS, Fields, Variable
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, GradientForm, Misfit, Quadratic
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.firedrake.misfit import FunctionMisfit

from ufl import as_vector, dot, grad, inner  # isort: skip
from ufl.core.expr import Expr  # isort: skip


class NodalFields:
    """The state of one environment, held in Firedrake functions.

    Attributes:
        levels: Each variable's functions by its name, with the newest level first. A variable that
            lives on the boundary has a function on all nodes.
    """

    def __init__(self, physics: Physics, spaces: Spaces) -> None:
        self._layout = physics.layout
        self._spaces = spaces
        # The nodes at which a variable has values, by the kind of place that it lives on.
        self._nodes = {
            "nodes": np.arange(len(physics.mesh.nodes)),
            "vertices": np.arange(physics.mesh.num_vertices),
            "boundary": physics.boundary.nodes,
            "domain": np.arange(1),
        }
        lower_order_spaces = {"vertices": spaces.Q, "domain": spaces.R}
        self.levels: dict[str, list[fd.Function]] = {}
        for variable in self._layout.variables:
            space = lower_order_spaces.get(variable.lives_on, self._quadratic_space(variable))
            num_levels = LEVELS if variable.has_history else 1
            self.levels[variable.name] = [fd.Function(space) for _ in range(num_levels)]

    def load(self, fields: Fields) -> None:
        """Write the values of some fields into the functions."""
        for variable, function, values in self._levels_of(fields):
            self._spaces.write(function, self._at_all_nodes(variable, values))

    def unload(self) -> Fields:
        """Return the values of the functions as fields."""
        arrays = {}
        for variable in self._layout.variables:
            nodes = self._nodes[variable.lives_on]
            levels = [self._spaces.read(level)[nodes] for level in self.levels[variable.name]]
            arrays[variable.name] = np.array(levels)
        return self._layout.fields(**arrays)

    def readers(self, readout: Readout) -> list[Callable[[], float]]:
        """Return for each reading a function that evaluates it on the present state."""
        linear_forms = [self.dot(Fields(row, self._layout)) for row in readout.rows.toarray()]
        readers: list[Callable[[], float]] = [partial(_assembled, form) for form in linear_forms]
        for quadratic in readout.quadratics:
            if isinstance(quadratic, Misfit):
                readers.append(self._misfit(quadratic).read)
            else:
                readers += [partial(_assembled, form) for form in self._quadratic_forms(quadratic)]
        return readers

    def dot(self, row: Fields) -> fd.Form | None:
        """Return the form of the state's dot product with a row, or None if the row is all 0."""
        terms = []
        for variable, function, values in self._levels_of(row):
            if values.any():
                space = self._quadratic_space(variable)
                weights = self._spaces.function(space, self._at_all_nodes(variable, values))
                terms.append(inner(weights, function))
        return self._spaces.at_nodes(sum(terms)) if terms else None

    def paired_with(self, fields: Fields) -> list[tuple[fd.Function, fd.Function | float]]:
        """Pair each function of the state with its part of some fields, unless that part is 0."""
        pairs = []
        for variable, function, values in self._levels_of(fields):
            if not values.any():
                continue
            if variable.lives_on == "domain":
                part = values.item()
            else:
                padded = self._at_all_nodes(variable, values)
                part = self._spaces.function(function.function_space(), padded)
            pairs.append((function, part))
        return pairs

    def _levels_of(self, fields: Fields) -> Iterator[tuple[Variable, fd.Function, np.ndarray]]:
        """Yield, for each level of each variable, the variable, its function and its values."""
        for variable in self._layout.variables:
            functions = self.levels[variable.name]
            shape = (len(functions), *self._layout.shapes[variable.name])
            levels = self._layout.view(fields.values, variable).reshape(shape)
            for function, values in zip(functions, levels, strict=True):
                yield variable, function, values

    def _misfit(self, misfit: Misfit) -> FunctionMisfit:
        """Return a misfit on the function of the one variable that it reads."""
        rows_by_name = {name: misfit.rows[:, part] for name, part in self._layout.slices.items()}
        (name,) = [name for name, rows in rows_by_name.items() if rows.nnz]
        return FunctionMisfit(
            self.levels[name][0], rows_by_name[name], misfit.targets, self._spaces
        )

    def _quadratic_forms(self, quadratic: Quadratic) -> list[fd.Form]:
        """Return a form for each of a quadratic's readings."""
        spaces = self._spaces
        u = self.levels["velocity"][0]
        if isinstance(quadratic, Distance):
            difference = u - spaces.function(spaces.V, quadratic.reference)
            return [forms.mass(difference, difference / 2)]
        if isinstance(quadratic, GradientForm):
            g = as_vector([grad(u)[0, 0], grad(u)[0, 1], grad(u)[1, 0], grad(u)[1, 1]])
            return [forms.mass(g, dot(fd.Constant(quadratic.weights), g) / 2)]
        assert isinstance(quadratic, Flux)  # Only a span has a `Square`.
        directed_scalar = self.levels[quadratic.scalar][0] * fd.Constant(quadratic.direction)
        masks = (spaces.on_cells(quadratic.groups == group) for group in range(quadratic.size))
        return [forms.mass(mask * directed_scalar, u) for mask in masks]

    def _quadratic_space(self, variable: Variable) -> fd.FunctionSpace:
        """Return the space on all nodes that has the variable's number of components."""
        return self._spaces.V if variable.components else self._spaces.S

    def _at_all_nodes(self, variable: Variable, values: np.ndarray) -> np.ndarray:
        """Return a variable's values, with zeros at the nodes where it does not live."""
        padded = np.zeros((len(self._nodes["nodes"]), *variable.components))
        padded[self._nodes[variable.lives_on]] = values
        return padded


def _assembled(form: fd.Form | None) -> float:
    """Return the value of a form. None stands for a form that is always 0."""
    return fd.assemble(form) if form else 0.0


def driven(
    physics: Physics,
    name: str,
    space: fd.FunctionSpace,
    spaces: Spaces,
    inputs: Sequence[fd.Function],
) -> tuple[Expr, list[Expr]]:
    """Return a variable's boundary values and its sources, as expressions of the inputs.

    The boundary values are to be lifted into the forms. As Dirichlet data, a control would
    silently get a wrong gradient from pyadjoint.

    Args:
        name: The variable's name.
        space: The variable's function space.
        inputs: The coefficient that holds the value of each of `physics.inputs`.
    """
    lifting = spaces.function(space, physics.prescribed(name))
    sources = []
    for value, effect in zip(inputs, physics.inputs, strict=True):
        if effect.variable != name:
            continue
        if effect.prescribed.any():
            lifting = lifting + value * spaces.function(space, effect.prescribed)
        if effect.source.any():
            sources.append(value * spaces.function(space, effect.source))
    return lifting, sources


def combine(weights: Sequence[float], terms: Sequence[Expr]) -> Expr:
    """Return the weighted sum of some expressions."""
    first, *others = [weight * term for weight, term in zip(weights, terms, strict=True)]
    return sum(others, first)
