"""A user's `Measure` on one mesh, as a linear or a quadratic form of the fields."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.averages import Average, at_point, over_facets, over_pieces
from hydroenv.fem.fields import Layout
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.probes import FIELDS, Components, Probes, Term
from hydroenv.fem.profiles import sample_scalar
from hydroenv.fem.quadratics import Misfit
from hydroenv.fem.sampling import Points
from hydroenv.geometry.clipping import clipped
from hydroenv.runtime.cache import digest, rounded
from hydroenv.runtime.checks import is_in_region
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import labels
from hydroenv.spec.measure import Measure


class MeasureForm(NamedTuple):
    """The readings of a measure in one plane. It has either `rows` or a `misfit`.

    Attributes:
        rows: [component, value] the means of the field's components, if there is no target.
        misfit: The mean squared distance from the target, if there is one.
        symbols: The symbol of each of the field's components.
        key: The digest of what is measured, whatever the measure's name.
    """

    rows: csr_array
    misfit: Misfit | None
    symbols: list[str]
    key: str


def measure_form(name: str, measure: Measure, layout: Layout) -> MeasureForm:
    """Return the form of a measure, on the layout of one plane.

    Raises:
        InputError: If the point or the region is not in the fluid, or a function of it fails.
    """
    average = _average(name, measure, layout)
    components = _components(measure.field, layout)
    probe = Probes(layout, average.sites, f"point of the measure {name!r}").of(components)
    at_sites = csr_array(probe.mix @ probe.rows)
    by_component = [at_sites[k :: len(components)] for k in range(len(components))]
    key_parts = [rounded(average.points), rounded(average.weights / average.weights.max())]

    rows = csr_array((0, layout.size))
    misfit = None
    if measure.target is None:
        rows = csr_array(vstack([average.mean(component) for component in by_component]))
    else:
        targets = _targets(name, measure, average.points, len(components))
        parts = list(map(average.misfit, by_component, targets))
        misfit = Misfit(
            rows=csr_array(vstack([part_rows for part_rows, _ in parts])),
            targets=np.concatenate([part_targets for _, part_targets in parts]),
        )
        key_parts.append(rounded(targets))
    return MeasureForm(rows, misfit, list(components), digest(measure.field, *key_parts))


def _components(field: str, layout: Layout) -> Components:
    """Return the components of a field within one plane, which in a span has w too."""
    velocity = dict(FIELDS["velocity"])
    if SPANWISE in layout.shapes:
        velocity["w"] = [Term(SPANWISE, Points.quadratic)]
    if field in velocity:
        return {field: velocity[field]}
    return velocity if field == "velocity" else FIELDS[field]


def _average(name: str, measure: Measure, layout: Layout) -> Average:
    mesh = layout.mesh
    if measure.at is not None:
        return at_point(np.array(measure.at, dtype=float))
    if not callable(measure.over):
        # A periodic side has facets only in the mesh as it lies in the plane.
        facets = [mesh.cut.boundaries[label] for label in labels(measure.over)]
        return over_facets(mesh.cut, np.unique(np.concatenate(facets)))

    subject = f"The region of the measure {name!r}"
    pieces = clipped(mesh.corners, partial(is_in_region, subject, measure.over))
    if not pieces.areas.sum() > 0:
        low, high = layout.scales.length * np.percentile(mesh.cut.nodes, [0, 100], axis=0)
        raise InputError(
            f"{subject} holds no fluid, or is far narrower than a cell. "
            f"The mesh reaches from x = {low[0]:g} to {high[0]:g}, and from y = {low[1]:g} to "
            f"{high[1]:g}. For a boundary, give its name as `over`."
        )
    return over_pieces(mesh, pieces)


def _targets(name: str, measure: Measure, points: np.ndarray, components: int) -> np.ndarray:
    """Return [component, point] a measure's target. A velocity's w is 0 unless it is given."""
    subject = f"The target of the measure {name!r}"
    target: Any = measure.target
    if callable(target):
        try:
            target = target(*points.T.copy())
        except Exception as error:
            raise InputError(
                f"{subject} must be a function of the arrays x and y, but raised {error!r}."
            ) from error
    elif components > 1 and np.ndim(target) == 0:
        target = [target] * components

    if components == 1:
        target = [target]
    elif not np.iterable(target) or not 2 <= len(list(target)) <= components:
        raise InputError(f"{subject} must give the velocity's {components} components.")
    values = np.zeros((components, len(points)))
    for row, component in zip(values, target, strict=False):
        row[:] = sample_scalar(component, points, subject)
    return values
