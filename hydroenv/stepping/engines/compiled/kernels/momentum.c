/* The residual of the momentum equation, and its adjoint. */

#include "transport.h"

/* r -= (du/dt + u . grad u, v) + nu (grad u, grad v) - (p, div v) */
INLINE void cell_residual(const cell *c, pair *restrict r, const pair *u, const pair *dudt,
                           const lanes *p, real nu) {
    lanes nodal[2][6], velocity[2][7];
    velocity_at_points(c, u, nodal, velocity);
    EACH(e, 2) {
        lanes change[6], residual[6], stress[2][3] = {0}, pressure[3];
        EACH(n, 6) change[n] = dudt[c->node[n]][e];
        transport(c, velocity, nodal[e], change, nu, residual, stress);
        EACH(k, 3) pressure[k] = p[c->vertex[k]];
        add_moments_of_linear(-1, pressure, stress[e]);
        add_flux(c, stress, residual);
        EACH(n, 6) r[c->node[n]][e] -= c->area * residual[n];
    }
}

/* r += 1/2 (min(u . n, 0) u, v) */
INLINE void backflow_residual(const facet *f, pair *restrict r, const pair *u) {
    EACH(q, 3) {
        pair here;
        on_facet(f, q, u, here);
        lanes inflow = larger(-f->normal[0] * here[0] - f->normal[1] * here[1], zero);
        EACH(n, 3) EACH(e, 2) r[f->node[n]][e] -=
            gauss_weights[q] / 2 * gauss_basis[q][n] * inflow * here[e];
    }
}

KERNEL(residual, equation) {
    pair *r = (pair *)(work + a->target);
    const pair *u = (pair *)(work + a->velocity), *dudt = (pair *)(work + a->acceleration);
    const real nu = a->nu;
    for (long i = 0; i < a->count; i++) work[a->target + i] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u), prefetch_nodes(c, end, dudt), prefetch_nodes(c, end, r);
        prefetch_vertices(c, end, work + a->pressure);
        cell_residual(c, r, u, dudt, work + a->pressure, nu);
    }
    for (long i = 0; i < a->num_facets; i++) backflow_residual(&a->outlet[i], r, u);
}

/* ---- The adjoint about the velocity u. Sensitivities end in _bar. ---- */

INLINE void cell_residual_transposed(const cell *c, const pair *r_bar, const pair *u, pair *u_bar,
                                      pair *dudt_bar, lanes *p_bar, real nu) {
    lanes nodal[2][6], velocity[2][7], by_wind[2][7] = {0}, by_flux[2][6] = {0}, by_pressure[3] = {0};
    velocity_at_points(c, u, nodal, velocity);
    EACH(e, 2) {
        lanes v[6], v_gradient[2][3], change_bar[6];
        EACH(n, 6) v[n] = -c->area * r_bar[c->node[n]][e];
        transport_transposed(c, velocity, nodal[e], v, nu, v_gradient, change_bar, by_flux[e], by_wind);
        EACH(n, 6) dudt_bar[c->node[n]][e] += change_bar[n];
        add_moments_of_linear(-1, v_gradient[e], by_pressure);
    }
    EACH(e, 2) {
        lanes tested[6];
        test_at_points(by_wind[e], tested);
        EACH(n, 6) u_bar[c->node[n]][e] += tested[n] + by_flux[e][n];
    }
    EACH(k, 3) p_bar[c->vertex[k]] += by_pressure[k];
}

INLINE void backflow_transposed(const facet *f, const pair *r_bar, const pair *u, pair *u_bar) {
    EACH(q, 3) {
        pair here, v;
        on_facet(f, q, u, here), on_facet(f, q, r_bar, v);
        lanes inflow = larger(-f->normal[0] * here[0] - f->normal[1] * here[1], zero);
        lanes along = where_positive(inflow, v[0] * here[0] + v[1] * here[1], zero);
        EACH(n, 3) EACH(e, 2) u_bar[f->node[n]][e] -=
            gauss_weights[q] / 2 * gauss_basis[q][n] * (inflow * v[e] - f->normal[e] * along);
    }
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
    for (long i = 0; i < a->num_facets; i++) backflow_transposed(&a->outlet[i], r_bar, u, u_bar);
    for (long i = 0; i < a->count; i++) work[a->target + i] = zero;
}
