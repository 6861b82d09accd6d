"""The terms of the Navier-Stokes equations in weak form, each as it stands in the residual.

In the docstrings, (a, b) is the integral of the inner product of a and b.
"""

from ufl import (
    CellVolume,
    FacetArea,
    FacetNormal,
    Form,
    Measure,
    div,
    dot,
    dx,
    grad,
    inner,
    max_value,
)
from ufl.core.expr import Expr

from hydroenv.fem.openings import SLOPE_DAMPING, STILL


def mass(u: Expr, v: Expr) -> Form:
    """Return the mass term (u, v)."""
    return inner(u, v) * dx


def lumped_mass(p: Expr, q: Expr) -> Form:
    """Return the mass term (p, q), integrated by the rule whose points are the vertices."""
    return p * q * dx(scheme="KMV", degree=1)


def diffusion(u: Expr, v: Expr) -> Form:
    """Return the diffusion term (grad u, grad v)."""
    return inner(grad(u), grad(v)) * dx


def divergence(u: Expr, q: Expr) -> Form:
    """Return the divergence term (div u, q)."""
    return div(u) * q * dx


def convection(base_flow: Expr, u: Expr, v: Expr) -> Form:
    """Return the convection term (base_flow . grad u, v)."""
    return inner(dot(grad(u), base_flow), v) * dx


def stress(u: Expr, p: Expr, v: Expr, nu: Expr) -> Form:
    """Return the stress term nu (grad u, grad v) - (p, div v).

    Its natural boundary condition is nu du/dn - p n = 0.
    """
    return diffusion(nu * u, v) - divergence(v, p)


def outward_speed(u: Expr, boundary: Measure) -> Expr:
    """Return u . n, where n is the unit normal out of the fluid."""
    return dot(u, FacetNormal(boundary.ufl_domain()))


def crossing(speed: Expr, term: Expr | float, boundary: Measure) -> Form:
    """Return (max(speed, 0), term) on a boundary.

    The quadrature rule is the one that `Opening` uses, with three points on each facet.
    """
    return max_value(speed, 0) * term * boundary(degree=5)


def backflow(u: Expr, base_flow: Expr, v: Expr, counterflow: Expr, side: Measure) -> Form:
    """Return the term for fluid that enters through one side of an outlet.

    The docstring of `openings.py` gives the formula.
    """
    n = FacetNormal(side.ufl_domain())
    dudn = dot(grad(u), n)
    ratio = inner(dudn, dudn) / (inner(dudn, dudn) + inner(u, u) + STILL)
    roughness = ratio**2 * (3 - 2 * ratio)
    perturbation = u - base_flow
    tangential = perturbation - dot(perturbation, n) * n
    damping = _slope_damping(u, side) + counterflow * roughness * u / 2 + tangential / 2
    return crossing(-outward_speed(u, side), inner(damping, v), side)


def implicit_backflow(base_flow: Expr, u: Expr, v: Expr, outlet: Measure) -> Form:
    """Return the implicit part of `backflow`, whose matrix is `Opening.implicit_damping`."""
    n = FacetNormal(outlet.ufl_domain())
    tangential = u - dot(u, n) * n
    damping = _slope_damping(u, outlet) + tangential / 2
    return crossing(-outward_speed(base_flow, outlet), inner(damping, v), outlet)


def _slope_damping(u: Expr, outlet: Measure) -> Expr:
    """Return SLOPE_DAMPING h du/dn, where h is the height of the cell."""
    mesh = outlet.ufl_domain()
    height = 2 * CellVolume(mesh) / FacetArea(mesh)
    return SLOPE_DAMPING * height * dot(grad(u), FacetNormal(mesh))


def scalar_inflow(carrier: Expr, f: Expr, g: Expr, opening: Measure) -> Form:
    """Return (a f, g) on an opening, where a is the speed at which `carrier` enters."""
    return crossing(-outward_speed(carrier, opening), f * g, opening)


def poisson(psi: Expr, q: Expr, anchor: Measure | None) -> Form:
    """Return the potential's Poisson operator: (grad psi, grad q), plus a/h (psi, q) on the anchor.

    The anchor is the outlet, if the flow has one. The textbook condition psi = 0 would leave the
    outlet's pressure uncorrected, which makes the scheme first-order in time. Here a is twice the
    constant of the trace inequality. The operator then bounds the true Schur complement within a
    factor of 3/2, which is stable.
    """
    if anchor is None:
        return diffusion(psi, q)
    mesh = anchor.ufl_domain()
    penalty = 12 * FacetArea(mesh) / CellVolume(mesh)
    return diffusion(psi, q) + penalty * psi * q * anchor
