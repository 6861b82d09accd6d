/* The residual of the momentum equation, and its adjoint. */

#include "opening.h"
#include "transport.h"

/* r -= (du/dt + u . grad u, v) + nu (grad u, grad v) - (p, div v) */
INLINE void cell_residual(const cell *c, pair *restrict r, const pair *u, const pair *dudt,
                           const lanes *p, real nu) {
    wide nodal[2][6], velocity[2][7], change[2][6], pressure[3], residual[2][6];
    velocity_at_points(c, u, nodal, velocity);
    EACH(n, 6) gather_pair(dudt, c->node[n], &change[0][n], &change[1][n]);
    EACH(k, 3) pressure[k] = gather(p, c->vertex[k]);
    EACH(e, 2) {
        wide stress[2][3] = {0};
        transport(c, velocity, nodal[e], change[e], nu, residual[e], stress);
        add_moments_of_linear(-1, pressure, stress[e]);
        add_flux(c, stress, residual[e]);
    }
    EACH(n, 6) scatter_pair(r, c->node[n], -c->area * residual[0][n], -c->area * residual[1][n]);
}

KERNEL(residual, equation) {
    pair *r = (pair *)(work + a->target);
    const pair *u = (pair *)(work + a->velocity), *dudt = (pair *)(work + a->acceleration);
    const real nu = a->nu;
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u), prefetch_nodes(c, end, dudt), prefetch_nodes(c, end, r);
        prefetch_vertices(c, end, work + a->pressure);
        cell_residual(c, r, u, dudt, work + a->pressure, nu);
    }
    for (int64_t i = 0; i < a->num_points; i += a->points[i].on_side)
        outlet_side(&a->points[i], r, u, a->still);
}

/* ---- The adjoint about the velocity u. Sensitivities end in _bar. ---- */

INLINE void cell_residual_transposed(const cell *c, const pair *r_bar, const pair *u, pair *u_bar,
                                      pair *dudt_bar, lanes *p_bar, real nu) {
    wide nodal[2][6], velocity[2][7], v[2][6], change_bar[2][6], tested[2][6];
    wide by_velocity[2][7] = {0}, by_flux[2][6] = {0}, by_pressure[3] = {0};
    velocity_at_points(c, u, nodal, velocity);
    EACH(n, 6) gather_pair(r_bar, c->node[n], &v[0][n], &v[1][n]);
    EACH(e, 2) {
        wide v_gradient[2][3];
        EACH(n, 6) v[e][n] *= -c->area;
        transport_transposed(c, velocity, nodal[e], v[e], nu, v_gradient, change_bar[e], by_flux[e],
                             by_velocity);
        add_moments_of_linear(-1, v_gradient[e], by_pressure);
    }
    EACH(e, 2) test_at_points(by_velocity[e], tested[e]);
    EACH(n, 6) {
        scatter_pair(dudt_bar, c->node[n], change_bar[0][n], change_bar[1][n]);
        scatter_pair(u_bar, c->node[n], tested[0][n] + by_flux[0][n], tested[1][n] + by_flux[1][n]);
    }
    EACH(k, 3) scatter(p_bar, c->vertex[k], by_pressure[k]);
}

KERNEL(residual_transposed, equation) {
    const pair *r_bar = (pair *)(work + a->target), *u = saved;
    pair *u_bar = (pair *)(work + a->velocity), *dudt_bar = (pair *)(work + a->acceleration);
    const real nu = a->nu;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, r_bar), prefetch_nodes(c, end, u);
        prefetch_nodes(c, end, u_bar), prefetch_nodes(c, end, dudt_bar);
        prefetch_vertices(c, end, work + a->pressure);
        cell_residual_transposed(c, r_bar, u, u_bar, dudt_bar, work + a->pressure, nu);
    }
    for (int64_t i = 0; i < a->num_points; i += a->points[i].on_side)
        outlet_side_transposed(&a->points[i], r_bar, u, u_bar, a->still);
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
}
