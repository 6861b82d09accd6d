"""The terms of the Navier-Stokes equations in weak form, each as it stands in the residual."""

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
    """(u, v)"""
    return inner(u, v) * dx


def lumped_mass(p: Expr, q: Expr) -> Form:
    """(p, q) by the rule whose points are the vertices."""
    return p * q * dx(scheme="KMV", degree=1)


def diffusion(u: Expr, v: Expr) -> Form:
    """(grad u, grad v)"""
    return inner(grad(u), grad(v)) * dx


def divergence(u: Expr, q: Expr) -> Form:
    """(div u, q)"""
    return div(u) * q * dx


def convection(base_flow: Expr, u: Expr, v: Expr) -> Form:
    """(wind . grad u, v)"""
    return inner(dot(grad(u), base_flow), v) * dx


def stress(u: Expr, p: Expr, v: Expr, nu: Expr) -> Form:
    """nu (grad u, grad v) - (p, div v), whose natural condition is nu du/dn - p n = 0."""
    return diffusion(nu * u, v) - divergence(v, p)


def outward_speed(u: Expr, boundary: Measure) -> Expr:
    """u . n"""
    return dot(u, FacetNormal(boundary.ufl_domain()))


def crossing(speed: Expr, term: Expr | float, boundary: Measure) -> Form:
    """(max(speed, 0), term) on a boundary, by the rule of `Opening`: three points a facet."""
    return max_value(speed, 0) * term * boundary(degree=5)


def backflow(u: Expr, base_flow: Expr, v: Expr, counterflow: Expr, side: Measure) -> Form:
    """The term for fluid that enters through one side of an outlet: see `openings.py`."""
    n = FacetNormal(side.ufl_domain())
    slope = dot(grad(u), n)
    ratio = inner(slope, slope) / (inner(slope, slope) + inner(u, u) + STILL)
    roughness = ratio**2 * (3 - 2 * ratio)
    sliding = u - base_flow - dot(u - base_flow, n) * n
    bracket = _damped_slope(u, side) + counterflow * roughness * u / 2 + sliding / 2
    return crossing(-outward_speed(u, side), inner(bracket, v), side)


def implicit_backflow(base_flow: Expr, u: Expr, v: Expr, outlet: Measure) -> Form:
    """The form of `Opening.implicit_damping`."""
    n = FacetNormal(outlet.ufl_domain())
    term = inner(_damped_slope(u, outlet) + (u - dot(u, n) * n) / 2, v)
    return crossing(-outward_speed(base_flow, outlet), term, outlet)


def _damped_slope(u: Expr, outlet: Measure) -> Expr:
    mesh = outlet.ufl_domain()
    height = 2 * CellVolume(mesh) / FacetArea(mesh)
    return SLOPE_DAMPING * height * dot(grad(u), FacetNormal(mesh))


def scalar_inflow(carrier: Expr, f: Expr, g: Expr, opening: Measure) -> Form:
    """(a f, g), where a is the speed at which the carrier enters."""
    return crossing(-outward_speed(carrier, opening), f * g, opening)


def poisson(psi: Expr, q: Expr, anchor: Measure | None) -> Form:
    """(grad psi, grad q) + a/h (psi, q) on the anchor, which is the outlet if there is one.

    The textbook's psi = 0 on the outlet leaves the pressure there uncorrected, and the scheme of
    first order. With twice the constant of the trace inequality for a, this bounds the true Schur
    complement within 3/2, which is stable.
    """
    if anchor is None:
        return diffusion(psi, q)
    mesh = anchor.ufl_domain()
    penalty = 12 * FacetArea(mesh) / CellVolume(mesh)
    return diffusion(psi, q) + penalty * psi * q * anchor
