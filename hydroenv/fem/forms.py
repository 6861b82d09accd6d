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
    min_value,
)
from ufl.core.expr import Expr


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


def convection(wind: Expr, u: Expr, v: Expr) -> Form:
    """(wind . grad u, v)"""
    return inner(dot(grad(u), wind), v) * dx


def stress(u: Expr, p: Expr, v: Expr, nu: Expr) -> Form:
    """nu (grad u, grad v) - (p, div v), whose natural condition is nu du/dn - p n = 0."""
    return diffusion(nu * u, v) - divergence(v, p)


def backflow(u: Expr, v: Expr, outlet: Measure | None) -> Form:
    """-1/2 (min(u . n, 0) u, v) on the outlet: cancels the energy that backflow would carry in."""
    if outlet is None:
        return Form([])
    n = FacetNormal(outlet.ufl_domain())
    # No rule is exact across the kink, so every other form of it must use this one: three points.
    return -0.5 * min_value(dot(u, n), 0) * inner(u, v) * outlet(degree=5)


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
