/* Convection and diffusion of one quadratic field f in a cell: a component of the velocity, or a
 * scalar. */

#pragma once
#include "triangle.h"

INLINE void velocity_at_points(const cell *c, const pair *u, wide nodal[2][6], wide out[2][7]) {
    EACH(n, 6) gather_pair(u, c->node[n], &nodal[0][n], &nodal[1][n]);
    EACH(e, 2) quadratic_at_points(nodal[e], out[e]);
}

/* Sets `residual` to the means of (df/dt + u . grad f) times each basis function. Adds the moments
 * of nu grad f to `flux`, which the caller passes to add_flux. */
INLINE void transport(const cell *c, wide velocity[2][7], const wide f[6], const wide change[6],
                      real nu, wide residual[6], wide flux[2][3]) {
    wide inertia[7], gradient[2][3], slope[7];
    quadratic_at_points(change, inertia);
    gradient_at_vertices(c, f, gradient);
    EACH(d, 2) {
        linear_at_points(gradient[d], slope);
        EACH(q, 7) inertia[q] += velocity[d][q] * slope[q];
    }
    test_at_points(inertia, residual);
    EACH(d, 2) add_moments_of_linear(nu, gradient[d], flux[d]);
}

/* The adjoint of transport followed by add_flux. The sensitivity v acts as the test function.
 * Sets v's gradient and the sensitivity to df/dt. Adds to the sensitivity to f, and to the
 * sensitivity to the velocity at the quadrature points. */
INLINE void transport_transposed(const cell *c, wide velocity[2][7], const wide f[6],
                                 const wide v[6], real nu, wide v_gradient[2][3],
                                 wide change_bar[6], wide f_bar[6], wide velocity_bar[2][7]) {
    wide v_at[7], gradient[2][3], flux[2][3];
    quadratic_at_points(v, v_at);
    test_at_points(v_at, change_bar);
    gradient_at_vertices(c, v, v_gradient);
    gradient_at_vertices(c, f, gradient);
    EACH(d, 2) {
        wide slope[7], carried[7];
        linear_at_points(gradient[d], slope);
        EACH(q, 7) velocity_bar[d][q] += v_at[q] * slope[q], carried[q] = v_at[q] * velocity[d][q];
        moments_at_points(carried, flux[d]);
        add_moments_of_linear(nu, v_gradient[d], flux[d]);
    }
    add_flux(c, flux, f_bar);
}
