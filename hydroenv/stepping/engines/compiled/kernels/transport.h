/* What the flow does to one quadratic field in a cell: a component of the velocity, or a scalar. */

#pragma once
#include "triangle.h"

INLINE void velocity_at_points(const cell *c, const pair *u, lanes nodal[2][6], lanes out[2][7]) {
    EACH(e, 2) {
        EACH(n, 6) nodal[e][n] = u[c->node[n]][e];
        quadratic_at_points(nodal[e], out[e]);
    }
}

/* The means of (df/dt + u . grad f) times each basis function; and the moments of nu grad f, which
 * are left for add_flux. */
INLINE void transport(const cell *c, lanes velocity[2][7], const lanes f[6], const lanes change[6],
                      real nu, lanes residual[6], lanes flux[2][3]) {
    lanes inertia[7], gradient[2][3], slope[7];
    quadratic_at_points(change, inertia);
    gradient_at_vertices(c, f, gradient);
    EACH(d, 2) {
        linear_at_points(gradient[d], slope);
        EACH(q, 7) inertia[q] += velocity[d][q] * slope[q];
    }
    test_at_points(inertia, residual);
    EACH(d, 2) add_moments_of_linear(nu, gradient[d], flux[d]);
}

/* The adjoint of that and of add_flux, in which the sensitivity v acts as the test function. It
 * sets v's gradient and the sensitivity to df/dt, and adds to those to f and to u at the points. */
INLINE void transport_transposed(const cell *c, lanes velocity[2][7], const lanes f[6],
                                 const lanes v[6], real nu, lanes v_gradient[2][3],
                                 lanes change_bar[6], lanes f_bar[6], lanes wind_bar[2][7]) {
    lanes v_at[7], gradient[2][3], flux[2][3];
    quadratic_at_points(v, v_at);
    test_at_points(v_at, change_bar);
    gradient_at_vertices(c, v, v_gradient);
    gradient_at_vertices(c, f, gradient);
    EACH(d, 2) {
        lanes slope[7], carried[7];
        linear_at_points(gradient[d], slope);
        EACH(q, 7) wind_bar[d][q] += v_at[q] * slope[q], carried[q] = v_at[q] * velocity[d][q];
        moments_at_points(carried, flux[d]);
        add_moments_of_linear(nu, v_gradient[d], flux[d]);
    }
    add_flux(c, flux, f_bar);
}
