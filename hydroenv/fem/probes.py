"""The values of named fields at points, in two dimensions or in a span."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, kron, vstack

from hydroenv.fem.fields import Layout
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.sampling import Points, in_fluid
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError


class Term(NamedTuple):
    """One linear term of a field's component.

    Attributes:
        variable: The name of the variable on which the term acts.
        rows: A function that returns the term's matrix for some points within a plane.
        z_derivative: Whether the term is also differentiated along z.
    """

    variable: str
    rows: Callable[[Points], csr_array]
    z_derivative: bool = False


Components = dict[str, list[Term]]
"""A field's components by their symbols. Each component is the sum of its terms."""

_U = Term("velocity", lambda points: points.velocity()[::2])
_V = Term("velocity", lambda points: points.velocity()[1::2])
_VORTICITY_Z = Term("velocity", Points.vorticity)

FIELDS: dict[str, Components] = {
    "velocity": {"u": [_U], "v": [_V]},
    "pressure": {"p": [Term("pressure", Points.pressure)]},
    "vorticity": {"vorticity": [_VORTICITY_Z]},
    "temperature": {"T": [Term("temperature", Points.quadratic)]},
}
"""The fields that can be probed in two dimensions."""

_SPAN_FIELDS: dict[str, Components] = FIELDS | {
    "velocity": {"u": [_U], "v": [_V], "w": [Term(SPANWISE, Points.quadratic)]},
    "vorticity": {
        "vorticity-x": [  # dw/dy - dv/dz
            Term(SPANWISE, lambda points: points.slope(1)),
            Term("velocity", lambda points: -_V.rows(points), z_derivative=True),
        ],
        "vorticity-y": [  # du/dz - dw/dx
            Term("velocity", _U.rows, z_derivative=True),
            Term(SPANWISE, lambda points: -points.slope(0)),
        ],
        "vorticity-z": [_VORTICITY_Z],
    },
}


def fields_of(layout: Layout) -> list[str]:
    """Return the names of the fields that a flow with this layout has."""
    names = []
    for name, components in FIELDS.items():
        first_component = next(iter(components.values()))
        if first_component[0].variable in layout.shapes:
            names.append(name)
    return names


def check_field(name: str, layout: Layout) -> str:
    """Return a field's name, or raise an `InputError` if the flow has no such field."""
    if choice("field", name, FIELDS) not in fields_of(layout):
        raise InputError(f"This flow has no {name}.")
    return name


def components_of(name: str, layout: Layout) -> Components:
    """Return the components of a named field, in two or three dimensions as the layout has."""
    fields = _SPAN_FIELDS if layout.span else FIELDS
    return fields[check_field(name, layout)]


class Probe(NamedTuple):
    """A linear measurement in two stages: first within each plane, and then along z.

    Points that differ only in z share their rows of the first stage.

    Attributes:
        rows: [row, value] the matrix on one plane of the fields.
        mix: [entry, row * plane] the matrix that combines the planes' results into the entries.
    """

    rows: csr_array
    mix: csr_array

    @classmethod
    def of_means(cls, rows: csr_array, layout: Layout) -> "Probe":
        """Return the probe with one entry for each row: the row's mean over the planes."""
        num_planes = layout.span.count
        mean_weights = np.full((1, num_planes), 1 / num_planes)
        mix = kron(eye_array(rows.shape[0]), mean_weights)
        return cls(rows, csr_array(mix))

    def read(self, values: np.ndarray) -> np.ndarray:
        """Return [entry] the measurement, from the values of `Fields`."""
        return self.mix @ (self.rows @ values).ravel()


class Probes:
    """Points located in a mesh, at which any field can be probed.

    Args:
        points: [point, 2] coordinates, or [point, 3] with a span.
        noun: The word for a point in the error that refuses one outside the fluid. With None, such
            a point is accepted and reads 0.

    Attributes:
        in_fluid: [point] whether each point is in the fluid.
    """

    def __init__(self, layout: Layout, points: np.ndarray, noun: str | None) -> None:
        self._layout = layout
        self._z = points[:, -1]
        if layout.span:
            if not np.isfinite(self._z).all():
                raise InputError(f"The z of every {noun or 'point'} must be finite.")
            xy, xy_of_point = np.unique(points[:, :2], axis=0, return_inverse=True)
        else:
            xy = points
            xy_of_point = np.arange(len(points))
        self._xy_of_point = xy_of_point.ravel()
        if noun:
            self._points = in_fluid(layout.mesh, xy, noun, layout.scales.length)
        else:
            self._points = Points(layout.mesh, xy)
        self.in_fluid = self._points.in_fluid[self._xy_of_point]

    def of(self, components: Components) -> Probe:
        """Return the probe of a field. Its entries go point by point, with every component."""
        unit_columns = np.eye(len(components))[..., None]
        row_blocks = []
        mix_blocks = []
        for unit_column, terms in zip(unit_columns, components.values(), strict=True):
            for term in terms:
                row_blocks.append(_term_matrix(term, self._layout, self._points))
                along_z = self._interpolation_along_z(term.z_derivative)
                mix_blocks.append(kron(along_z, unit_column, format="csr"))
        mix = csr_array(hstack(mix_blocks, format="csr"))
        mix.eliminate_zeros()
        return Probe(csr_array(vstack(row_blocks)), mix)

    def _interpolation_along_z(self, z_derivative: bool) -> csr_array:
        """Return the [point, xy * plane] matrix of the value, or of d/dz, at each point's z."""
        span = self._layout.span
        if not span:
            return eye_array(self._points.count, format="csr")
        z, z_of_point = np.unique(self._z, return_inverse=True)
        weights = csr_array(span.at(z, z_derivative))[z_of_point].tocoo()
        columns = self._xy_of_point[weights.row] * span.count + weights.col
        shape = (len(z_of_point), self._points.count * span.count)
        return csr_array((weights.data, (weights.row, columns)), shape)


class Grid:
    """A field at some points of the mesh, repeated at any z. It stores no matrix along z."""

    def __init__(self, layout: Layout, points: Points, components: Components) -> None:
        self._span = layout.span
        self._components: list[list[tuple[csr_array, bool]]] = []
        for terms in components.values():
            matrices = [(_term_matrix(term, layout, points), term.z_derivative) for term in terms]
            self._components.append(matrices)

    def read(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return [z, point, component] the field, from the values of `Fields`."""
        components = []
        for terms in self._components:
            component = sum(
                self._span.at(z, z_derivative) @ (rows @ values).T for rows, z_derivative in terms
            )
            components.append(component)
        return np.stack(components, axis=-1)


def _term_matrix(term: Term, layout: Layout, points: Points) -> csr_array:
    """Return [point, value] a term's matrix on one plane of the fields."""
    return layout.rows(**{term.variable: term.rows(points)})
