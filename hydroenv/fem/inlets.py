"""The straight duct that lies upstream of a pressure inlet.

A given pressure alone does not fix the profile of the entering fluid. The pressure of a body
downstream then distorts that profile, and the distortion feeds itself. So the profile is made to
obey the equation of developed flow in a straight duct,

    du/dt - nu d2u/ds2 = G n

where s runs along the inlet and n is its normal. The duct's pressure gradient G is whatever the
flow rate needs. The momentum equation gains the residual of that equation, times a great length.

The term vanishes on any developed flow, whether steady or not. It also exerts no net force along n.
So the given pressure is the mean over the inlet, and the duct adds neither inertia nor resistance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.edges import Edges
from hydroenv.fem.inputs import Input

# The term's length, in widths of the inlet. A profile's distortion is inversely proportional to it.
_LENGTH_IN_WIDTHS = 1e4
_STRAIGHTNESS = 1e-3  # The greatest difference between the unit normals of a straight side.
_NEGLIGIBLE = 1e-3  # A variation along an inlet that is under this share of a field's peak.


class Section:
    """One side of the open boundary, as the cross-section of a duct.

    Attributes:
        facets: The side's facets.
        nodes: The side's nodes. The other arrays are in their order.
        is_free: [node] whether the node is off the walls that prescribe the whole velocity.
        normals: [node, 2] the unit normals out of the fluid.
        weights: [node] the weights that integrate a field along the side.
        mass, stiffness: [node, node] the matrices of u and of -d2u/ds2 along the side.
    """

    def __init__(self, boundary: Boundary, facets: np.ndarray) -> None:
        mesh = boundary.mesh
        self.facets = facets
        self.nodes = np.unique(mesh.facets[facets])
        self.is_free = ~np.isin(self.nodes, mesh.facets[boundary.given])
        self.normals = boundary.normals(facets)[self.nodes]

        edges = Edges(mesh, facets)
        value = edges.value[:, self.nodes].toarray()
        slope = edges.along[:, self.nodes].toarray()
        self.weights = edges.weight @ value
        self.mass = value.T @ (edges.weight[:, None] * value)
        self.stiffness = slope.T @ (edges.weight[:, None] * slope)

    @property
    def duct_length(self) -> float:
        """The length by which the residual of the duct's equation is multiplied."""
        return _LENGTH_IN_WIDTHS * float(self.weights.sum())


class Ducts:
    """The term of the ducts upstream of some inlets: `inertia @ du/dt + nu * friction @ u`.

    All matrices act on the velocity's values u0, v0, u1, v1, ... Each of `inertia` and `friction`
    is `loads` times a matrix along the inlets, whose entries are not large.

    Attributes:
        sections: The inlets.
        facets: The facets of all the inlets.
        mass, stiffness: Those of the `sections`, on both components.
        loads: The matrix that turns the nodal values of du/dt - nu d2u/ds2 into the term. It takes
            away the part G n, and multiplies the rest by the duct's length.
    """

    def __init__(self, sections: Sequence[Section], num_nodes: int) -> None:
        self.sections = list(sections)
        facet_sets = [section.facets for section in sections]
        self.facets = np.concatenate([np.empty(0, dtype=int), *facet_sets])

        shape = (2 * num_nodes, 2 * num_nodes)
        self.mass = csr_array(shape)
        self.stiffness = csr_array(shape)
        self.loads = csr_array(shape)
        for section in sections:
            free_nodes = diags_array(1.0 * section.is_free)
            from_all_nodes = eye_array(num_nodes, format="csr")[section.nodes]
            pick = kron(from_all_nodes, eye_array(2), format="csr")
            self.mass += pick.T @ kron(free_nodes @ section.mass, eye_array(2), "csr") @ pick
            self.stiffness += (
                pick.T @ kron(free_nodes @ section.stiffness, eye_array(2), "csr") @ pick
            )
            self.loads += pick.T @ (section.duct_length * _without_gradient(section)) @ pick
        self.inertia = csr_array(self.loads @ self.mass)
        self.friction = csr_array(self.loads @ self.stiffness)

    def __len__(self) -> int:
        return len(self.sections)


def ducts_of(
    boundary: Boundary,
    pressure: np.ndarray,
    inflow: np.ndarray,
    force: np.ndarray,
    buoyancies: Sequence[np.ndarray],
    inputs: Sequence[Input],
) -> Ducts:
    """Return the ducts of the sides through which a given pressure drives a developed flow in.

    Such a side has the highest steady pressure, and runs straight from wall to wall. If only inputs
    give pressures, every side has the highest. Nothing but pressures may drive the flow, which
    could otherwise leave there for good. Nor may anything push unevenly across the side.

    Args:
        pressure: [node] the steady given pressure.
        inflow: [node, 2] the prescribed velocity.
        force: [node, 2] the steady body force.
        buoyancies: Each scalar's force on the fluid, for a value of 1.
    """
    mesh = boundary.mesh
    midpoints = mesh.facets[:, 2]
    open_pressures = pressure[midpoints[boundary.outlet]]
    has_difference = len(set(open_pressures)) > 1
    has_input = any(flow_input.variable == "pressure" for flow_input in inputs)
    inflow_volumes = boundary.fluxes(inflow)[boundary.inflows]
    has_other_drive = force.any() or not np.allclose(inflow_volumes, 0)
    if not (has_difference or has_input) or has_other_drive:
        return Ducts([], len(mesh.nodes))

    sections = []
    for facets in boundary.outlet_sides:
        section = Section(boundary, facets)
        is_highest = (pressure[midpoints[facets]] == open_pressures.max()).all()
        is_even = _is_pushed_evenly(section, buoyancies, inputs)
        if is_highest and is_even and _ends_a_duct(boundary, section):
            sections.append(section)
    return Ducts(sections, len(mesh.nodes))


def _ends_a_duct(boundary: Boundary, section: Section) -> bool:
    """Return whether a side is straight, and has a wall at each end."""
    is_straight = np.ptp(section.normals, axis=0).max() < _STRAIGHTNESS
    return bool(is_straight and np.isin(section.nodes, boundary.nodes).sum() == 2)


def _is_pushed_evenly(
    section: Section, buoyancies: Sequence[np.ndarray], inputs: Sequence[Input]
) -> bool:
    """Return whether every force and pressure across a side is the same all along it."""
    normal = section.normals[0]
    for buoyancy in buoyancies:
        if abs(buoyancy @ normal) > _NEGLIGIBLE * np.hypot(*buoyancy):
            return False
    for flow_input in inputs:
        pressure, _ = flow_input.on("pressure")
        for push in (pressure, flow_input.force @ normal):
            if np.ptp(push[section.nodes]) > _NEGLIGIBLE * np.abs(push).max():
                return False
    return True


def _without_gradient(section: Section) -> csr_array:
    """Return the matrix that takes from a load the uniform G n that has the same net force."""
    free_normals = section.is_free[:, None] * section.normals
    net_force = free_normals.ravel()
    uniform_load = (section.weights[:, None] * free_normals).ravel()
    uniform_part = np.outer(uniform_load, net_force) / (net_force @ uniform_load)
    return csr_array(np.diag(1.0 * section.is_free.repeat(2)) - uniform_part)
