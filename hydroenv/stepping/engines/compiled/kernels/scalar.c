/* A transported scalar: its residual and its flux, with their adjoints, and its buoyancy's rate.
 *
 * For an adjoint, `saved` holds the velocity and then the scalar.
 */

#include "opening.h"
#include "transport.h"

#define SAVED_SCALAR(a) ((const lanes *)(saved + (a)->nodes))

/* r = -(df/dt + u . grad f, v) - diffusivity (grad f, grad v) */
KERNEL(scalar_residual, scalar_equation) {
    lanes *restrict r = work + a->target;
    const lanes *f = work + a->scalar, *dfdt = work + a->change;
    const real diffusivity = a->diffusivity;
    for (int64_t i = 0; i < a->count; i++) r[i] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide nodal[2][6], velocity[2][7], f_nodal[6], change[6], residual[6], flux[2][3] = {0};
        prefetch_nodes(c, end, (pair *)(work + a->velocity));
        prefetch_scalar(c, end, f), prefetch_scalar(c, end, dfdt), prefetch_scalar(c, end, r);
        velocity_at_points(c, (pair *)(work + a->velocity), nodal, velocity);
        EACH(n, 6) f_nodal[n] = gather(f, c->node[n]), change[n] = gather(dfdt, c->node[n]);
        transport(c, velocity, f_nodal, change, diffusivity, residual, flux);
        add_flux(c, flux, residual);
        EACH(n, 6) scatter(r, c->node[n], -c->area * residual[n]);
    }
    for (int64_t i = 0; i < a->num_points; i++)
        scalar_opening(&a->points[i], r, (pair *)(work + a->velocity), f);
}

KERNEL(scalar_residual_transposed, scalar_equation) {
    lanes *r_bar = work + a->target;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide nodal[2][6], velocity[2][7], f_nodal[6], v[6], v_gradient[2][3], change_bar[6];
        wide f_bar[6] = {0}, velocity_bar[2][7] = {0}, tested[2][6];
        prefetch_nodes(c, end, saved), prefetch_nodes(c, end, (pair *)(work + a->velocity));
        prefetch_scalar(c, end, SAVED_SCALAR(a)), prefetch_scalar(c, end, r_bar);
        prefetch_scalar(c, end, work + a->scalar), prefetch_scalar(c, end, work + a->change);
        velocity_at_points(c, saved, nodal, velocity);
        EACH(n, 6) f_nodal[n] = gather(SAVED_SCALAR(a), c->node[n]);
        EACH(n, 6) v[n] = -c->area * gather(r_bar, c->node[n]);
        transport_transposed(c, velocity, f_nodal, v, a->diffusivity, v_gradient, change_bar,
                             f_bar, velocity_bar);
        EACH(e, 2) test_at_points(velocity_bar[e], tested[e]);
        EACH(n, 6) {
            scatter(work + a->scalar, c->node[n], f_bar[n]);
            scatter(work + a->change, c->node[n], change_bar[n]);
            scatter_pair((pair *)(work + a->velocity), c->node[n], tested[0][n], tested[1][n]);
        }
    }
    for (int64_t i = 0; i < a->num_points; i++)
        scalar_opening_transposed(&a->points[i], r_bar, saved, SAVED_SCALAR(a),
                                  (pair *)(work + a->velocity), work + a->scalar);
    for (int64_t i = 0; i < a->count; i++) r_bar[i] = zero;
}

INLINE void flux_factors(const cell *c, const scalar_measure *a, const pair *u, const lanes *f,
                         wide speed[7], wide scalar[7]) {
    const real x = a->x, y = a->y;
    wide along[6], f_nodal[6], here[2];
    EACH(n, 6) {
        gather_pair(u, c->node[n], &here[0], &here[1]);
        along[n] = x * here[0] + y * here[1], f_nodal[n] = gather(f, c->node[n]);
    }
    quadratic_at_points(along, speed), quadratic_at_points(f_nodal, scalar);
}

/* f (u . direction), integrated over each group of cells */
KERNEL(flux, scalar_measure) {
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
    for (int64_t i = 0; i < a->num_cells; i++) {
        wide speed[7], scalar[7], mean = zeros;
        flux_factors(&a->cells[i], a, (pair *)(work + a->velocity), work + a->scalar, speed, scalar);
        EACH(q, 7) mean += (q < 6 ? orbits[q / 3] : centroid).weight * speed[q] * scalar[q];
        scatter(work + a->target, a->group + CELLS * i, a->cells[i].area * mean);
    }
}

KERNEL(flux_transposed, scalar_measure) {
    const real x = a->x, y = a->y;
    for (int64_t i = 0; i < a->num_cells; i++) {
        const cell *c = &a->cells[i];
        wide speed[7], scalar[7], by_scalar[6], by_speed[6];
        wide moved = c->area * gather(work + a->target, a->group + CELLS * i);
        flux_factors(c, a, saved, SAVED_SCALAR(a), speed, scalar);
        test_at_points(speed, by_scalar), test_at_points(scalar, by_speed);
        EACH(n, 6) {
            wide along = moved * by_speed[n];
            scatter(work + a->scalar, c->node[n], moved * by_scalar[n]);
            scatter_pair((pair *)(work + a->velocity), c->node[n], x * along, y * along);
        }
    }
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
}

/* The greatest slope along the direction, between any cell's vertices, as in Scalar.rate. */
KERNEL(steepest_slope, scalar_measure) {
    const real x = a->x, y = a->y;
    wide steepest = zeros, poison = zeros;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide slope = zeros;
        EACH(k, 3)
            slope += (x * c->gradient[k][0] + y * c->gradient[k][1]) * gather(work + a->scalar, c->node[k]);
        steepest = larger(steepest, larger(slope, -slope));
        poison += 0 * slope;
    }
    work[a->target] = largest_of_cells(steepest, poison);
}

/* 1/2 f^2, integrated. For its adjoint, `saved` holds the scalar alone. */
KERNEL(scalar_energy, scalar_measure) {
    wide total = zeros;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide f_nodal[6], at[7], mean = zeros;
        EACH(n, 6) f_nodal[n] = gather(work + a->scalar, c->node[n]);
        quadratic_at_points(f_nodal, at);
        EACH(q, 7) mean += (q < 6 ? orbits[q / 3] : centroid).weight * at[q] * at[q];
        total += c->area * mean;
    }
    work[a->target] = sum_of_cells(total) / 2;
}

KERNEL(scalar_energy_transposed, scalar_measure) {
    const wide moved = gather(work + a->target, (places){0});
    work[a->target] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide f_nodal[6], at[7], tested[6];
        EACH(n, 6) f_nodal[n] = gather((const lanes *)saved, c->node[n]);
        quadratic_at_points(f_nodal, at), test_at_points(at, tested);
        EACH(n, 6) scatter(work + a->scalar, c->node[n], c->area * moved * tested[n]);
    }
}
