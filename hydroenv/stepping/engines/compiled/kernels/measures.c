/* The fluctuation energy with its adjoint, and the rate that the guard watches. */

#include "triangle.h"

INLINE void fluctuation_at_points(const cell *c, const pair *u, const real (*steady)[2], int e,
                                  lanes out[7]) {
    lanes nodal[6];
    EACH(n, 6) nodal[n] = u[c->node[n]][e] - steady[c->node[n]][e];
    quadratic_at_points(nodal, out);
}

/* 1/2 |u - steady|^2, integrated */
void energy(lanes *work, int target, int velocity, const real (*steady)[2], int num_cells,
            const cell *cells) {
    FLUSH_DENORMALS;
    const pair *u = (pair *)(work + velocity);
    lanes total = zero;
    for (const cell *c = cells; c < cells + num_cells; c++) {
        lanes mean = zero;
        EACH(e, 2) {
            lanes f[7];
            fluctuation_at_points(c, u, steady, e, f);
            EACH(q, 7) mean += (q < 6 ? orbits[q / 3] : centroid).weight * f[q] * f[q];
        }
        total += c->area / 2 * mean;
    }
    work[target] = total;
}

void energy_transposed(lanes *work, const pair *u, int target, int velocity,
                       const real (*steady)[2], int num_cells, const cell *cells) {
    FLUSH_DENORMALS;
    pair *u_bar = (pair *)(work + velocity);
    lanes moved = work[target];
    work[target] = zero;
    for (const cell *c = cells; c < cells + num_cells; c++) EACH(e, 2) {
        lanes f[7], tested[6];
        fluctuation_at_points(c, u, steady, e, f);
        test_at_points(f, tested);
        EACH(n, 6) u_bar[c->node[n]][e] += c->area * moved * tested[n];
    }
}

/* As Mesh.crossing_rate, of u - wind. */
void crossing_rates(lanes *work, int target, int velocity, const real (*wind)[2], int num_cells,
                    const cell *cells) {
    FLUSH_DENORMALS;
    const pair *u = (pair *)(work + velocity);
    lanes fastest = zero, poison = zero; /* A comparison loses a NaN, but a sum keeps it. */
    for (const cell *c = cells; c < cells + num_cells; c++) {
        lanes high = zero, low = zero, sum = zero;
        EACH(n, 6) {
            int i = c->node[n];
            lanes x = u[i][0] - wind[i][0], y = u[i][1] - wind[i][1];
            lanes a = c->gradient[0][0] * x + c->gradient[0][1] * y;
            lanes b = c->gradient[1][0] * x + c->gradient[1][1] * y;
            /* The three rates add up to zero, so the largest in size is |a + b|, |a| or |b|. */
            high = larger(high, larger(a + b, larger(a, b)));
            low = larger(low, larger(-(a + b), larger(-a, -b)));
            sum += a + b;
        }
        fastest = larger(fastest, larger(high, low));
        poison += 0 * sum;
    }
    work[target] = fastest + poison;
}
