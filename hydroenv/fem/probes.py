"""The named fields at some points, in two dimensions or in a span."""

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
    """Rows on a variable within a plane; perhaps of its slope along z."""

    variable: str
    rows: Callable[[Points], csr_array]
    sloped: bool = False


Components = dict[str, list[Term]]
"""By their symbols, each as a sum."""

_U = Term("velocity", lambda points: points.velocity()[::2])
_V = Term("velocity", lambda points: points.velocity()[1::2])
_SPIN = Term("velocity", Points.vorticity)

FIELDS: dict[str, Components] = {
    "velocity": {"u": [_U], "v": [_V]},
    "pressure": {"p": [Term("pressure", Points.pressure)]},
    "vorticity": {"vorticity": [_SPIN]},
    "temperature": {"T": [Term("temperature", Points.quadratic)]},
}
_OF_SPAN: dict[str, Components] = FIELDS | {
    "velocity": {"u": [_U], "v": [_V], "w": [Term(SPANWISE, Points.quadratic)]},
    "vorticity": {
        "vorticity-x": [
            Term(SPANWISE, lambda points: points.slope(1)),
            Term("velocity", lambda points: -_V.rows(points), sloped=True),
        ],
        "vorticity-y": [_U._replace(sloped=True), Term(SPANWISE, lambda points: -points.slope(0))],
        "vorticity-z": [_SPIN],
    },
}


def fields_of(layout: Layout) -> list[str]:
    firsts = {name: next(iter(components.values()))[0] for name, components in FIELDS.items()}
    return [name for name, term in firsts.items() if term.variable in layout.shapes]


def check_field(name: str, layout: Layout) -> str:
    if choice("field", name, FIELDS) not in fields_of(layout):
        raise InputError(f"This flow has no {name}.")
    return name


def components_of(name: str, layout: Layout) -> Components:
    return (_OF_SPAN if layout.span else FIELDS)[check_field(name, layout)]


class Probe(NamedTuple):
    """Some entries as two products, so that points above each other share their rows.

    Attributes:
        rows: [row, value] on one plane of the fields.
        mix: [entry, row * plane]
    """

    rows: csr_array
    mix: csr_array

    @classmethod
    def of_means(cls, rows: csr_array, layout: Layout) -> "Probe":
        """An entry for each row: its mean over any span."""
        count = layout.span.count
        return cls(rows, csr_array(kron(eye_array(rows.shape[0]), np.full((1, count), 1 / count))))

    def read(self, values: np.ndarray) -> np.ndarray:
        return self.mix @ (self.rows @ values).ravel()


class Probes:
    """Args:
        points: [point, 2], or with a span [point, 3].
        noun: What to call one that is not in the fluid, to refuse it. Without, it reads 0.

    Attributes:
        in_fluid: Whether each point is.
    """

    def __init__(self, layout: Layout, points: np.ndarray, noun: str | None) -> None:
        self._layout, self._z, flat = layout, points[:, -1], points
        self._of_flat = np.arange(len(points))
        if layout.span:
            if not np.isfinite(self._z).all():
                raise InputError(f"The z of every {noun or 'point'} must be finite.")
            flat, of_flat = np.unique(points[:, :2], axis=0, return_inverse=True)
            self._of_flat = of_flat.ravel()
        self._points = in_fluid(layout.mesh, flat, noun) if noun else Points(layout.mesh, flat)
        self.in_fluid = self._points.in_fluid[self._of_flat]

    def of(self, components: Components) -> Probe:
        """The entries go point by point, with all the components at each."""
        terms = [(k, term) for k, terms in enumerate(components.values()) for term in terms]
        rows = [self._layout.rows(**{t.variable: t.rows(self._points)}) for _, t in terms]
        unit = np.eye(len(components))[..., None]
        mixes = [kron(self._along(term.sloped), unit[k], format="csr") for k, term in terms]
        mix = csr_array(hstack(mixes, format="csr"))
        mix.eliminate_zeros()
        return Probe(csr_array(vstack(rows)), mix)

    def _along(self, sloped: bool) -> csr_array:
        """[point, flat point * plane]"""
        span = self._layout.span
        if not span:
            return eye_array(self._points.count, format="csr")
        z, of_z = np.unique(self._z, return_inverse=True)
        weights = csr_array(span.at(z, sloped))[of_z].tocoo()
        where = weights.row, self._of_flat[weights.row] * span.count + weights.col
        return csr_array((weights.data, where), (len(of_z), self._points.count * span.count))


class Grid:
    """A field at some points of the mesh, at each of some z. It needs no matrix along z."""

    def __init__(self, layout: Layout, points: Points, components: Components) -> None:
        self._span = layout.span
        self._components = [
            [(layout.rows(**{term.variable: term.rows(points)}), term.sloped) for term in terms]
            for terms in components.values()
        ]

    def read(self, values: np.ndarray, z: np.ndarray) -> np.ndarray:
        """[z, point, component]"""
        span = self._span
        sums = [
            sum(span.at(z, sloped) @ (rows @ values).T for rows, sloped in terms)
            for terms in self._components
        ]
        return np.stack(sums, axis=-1)
