/* The fluctuation energy with its adjoint, and the rates that the guard watches. */

#include "opening.h"
#include "triangle.h"

INLINE void departure(const cell *c, const pair *u, const nodal *reference, wide out[2][6]) {
    EACH(n, 6) {
        gather_pair(u, c->node[n], &out[0][n], &out[1][n]);
        EACH(e, 2) out[e][n] -= reference->value[n][e];
    }
}

/* 1/2 |u - reference|^2, integrated */
KERNEL(energy, measure) {
    const pair *u = (pair *)(work + a->velocity);
    wide total = zeros;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u);
        wide f[2][6], at[7], mean[2] = {zeros, zeros};
        departure(c, u, &a->reference[c - a->cells], f);
        EACH(e, 2) {
            quadratic_at_points(f[e], at);
            EACH(q, 7) mean[e] += (q < 6 ? orbits[q / 3] : centroid).weight * at[q] * at[q];
        }
        total += c->area * (mean[0] + mean[1]);
    }
    work[a->target] = sum_of_cells(total) / 2;
}

KERNEL(energy_transposed, measure) {
    const wide moved = gather(work + a->target, (places){0});
    work[a->target] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide f[2][6], at[7], tested[2][6], scale = c->area * moved;
        departure(c, saved, &a->reference[c - a->cells], f);
        EACH(e, 2) quadratic_at_points(f[e], at), test_at_points(at, tested[e]);
        EACH(n, 6)
            scatter_pair((pair *)(work + a->velocity), c->node[n], scale * tested[0][n], scale * tested[1][n]);
    }
}

/* Triangulation.crossing_rate of the velocity minus the base flow. */
KERNEL(crossing_rates, measure) {
    const pair *u = (pair *)(work + a->velocity);
    wide fastest = zeros, poison = zeros;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u);
        wide f[2][6], high = zeros, low = zeros, sum = zeros;
        departure(c, u, &a->reference[c - a->cells], f);
        EACH(n, 6) {
            wide r0 = c->gradient[0][0] * f[0][n] + c->gradient[0][1] * f[1][n];
            wide r1 = c->gradient[1][0] * f[0][n] + c->gradient[1][1] * f[1][n];
            /* The three rates add up to zero, so the largest in size is |r0 + r1|, |r0| or |r1|. */
            high = larger(high, larger(r0 + r1, larger(r0, r1)));
            low = larger(low, larger(-(r0 + r1), larger(-r0, -r1)));
            sum += r0 + r1;
        }
        fastest = larger(fastest, larger(high, low));
        poison += 0 * sum;
    }
    work[a->target] = largest_of_cells(fastest, poison);
}

/* Opening.explicit_rate */
KERNEL(entering_rate, entrance) {
    lanes fastest = zero;
    for (const point *p = a->points; p < a->points + a->num_points; p++) {
        const lanes entering = positive_part(-outward_speed(p, (pair *)(work + a->velocity)));
        const lanes rate = p->weight * (entering - p->ambient);
        const lanes size = where_positive(rate, rate, -rate);
        fastest = where_positive(size - fastest, size, fastest);
    }
    work[a->target] = fastest;
}
