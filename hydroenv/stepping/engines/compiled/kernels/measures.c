/* The fluctuation energy with its adjoint, and the rate that the guard watches. */

#include "triangle.h"

INLINE void fluctuation_at_points(const cell *c, const pair *u, const real *reference, int e,
                                  lanes out[7]) {
    lanes nodal[6];
    EACH(n, 6) nodal[n] = u[c->node[n]][e] - reference[2 * c->node[n] + e];
    quadratic_at_points(nodal, out);
}

/* 1/2 |u - reference|^2, integrated */
KERNEL(energy, measure) {
    const pair *u = (pair *)(work + a->velocity);
    lanes total = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u);
        lanes mean = zero;
        EACH(e, 2) {
            lanes f[7];
            fluctuation_at_points(c, u, a->reference, e, f);
            EACH(q, 7) mean += (q < 6 ? orbits[q / 3] : centroid).weight * f[q] * f[q];
        }
        total += c->area / 2 * mean;
    }
    work[a->target] = total;
}

KERNEL(energy_transposed, measure) {
    pair *u_bar = (pair *)(work + a->velocity);
    lanes moved = work[a->target];
    work[a->target] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) EACH(e, 2) {
        lanes f[7], tested[6];
        fluctuation_at_points(c, saved, a->reference, e, f);
        test_at_points(f, tested);
        EACH(n, 6) u_bar[c->node[n]][e] += c->area * moved * tested[n];
    }
}

/* As Triangulation.crossing_rate, of u - wind. */
KERNEL(crossing_rates, measure) {
    const pair *u = (pair *)(work + a->velocity);
    const real *wind = a->reference;
    lanes fastest = zero, poison = zero; /* A comparison loses a NaN, but a sum keeps it. */
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        prefetch_nodes(c, end, u);
        lanes high = zero, low = zero, sum = zero;
        EACH(n, 6) {
            int i = c->node[n];
            lanes x = u[i][0] - wind[2 * i], y = u[i][1] - wind[2 * i + 1];
            lanes r0 = c->gradient[0][0] * x + c->gradient[0][1] * y;
            lanes r1 = c->gradient[1][0] * x + c->gradient[1][1] * y;
            /* The three rates add up to zero, so the largest in size is |r0 + r1|, |r0| or |r1|. */
            high = larger(high, larger(r0 + r1, larger(r0, r1)));
            low = larger(low, larger(-(r0 + r1), larger(-r0, -r1)));
            sum += r0 + r1;
        }
        fastest = larger(fastest, larger(high, low));
        poison += 0 * sum;
    }
    work[a->target] = fastest + poison;
}
