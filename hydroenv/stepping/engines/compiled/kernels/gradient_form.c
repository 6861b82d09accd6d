/* The reading GradientForm of fem/quadratics.py, and its adjoint.
 *
 * The velocity's gradient g is linear in a cell, and so is W g. Both are indexed by component,
 * direction and vertex.
 */

#include "triangle.h"

/* Sets g at the vertices, and the means of W g times each barycentric coordinate. */
INLINE void gradient_and_moments(const cell *c, const pair *u, const real weights[4][4],
                                 wide g[2][2][3], wide moments[2][2][3]) {
    wide nodal[2][6];
    EACH(n, 6) gather_pair(u, c->node[n], &nodal[0][n], &nodal[1][n]);
    EACH(e, 2) gradient_at_vertices(c, nodal[e], g[e]);
    EACH(i, 4) {
        wide weighted[3] = {0};
        EACH(j, 4) EACH(k, 3) weighted[k] += weights[i][j] * g[j / 2][j % 2][k];
        EACH(k, 3) moments[i / 2][i % 2][k] = zeros;
        add_moments_of_linear(1, weighted, moments[i / 2][i % 2]);
    }
}

/* 1/2 g^T W g, integrated */
KERNEL(gradient_form, gradient_measure) {
    const pair *u = (pair *)(work + a->velocity);
    wide total = zeros;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        wide g[2][2][3], moments[2][2][3], mean = zeros;
        prefetch_nodes(c, end, u);
        gradient_and_moments(c, u, a->weights, g, moments);
        EACH(e, 2) EACH(d, 2) EACH(k, 3) mean += g[e][d][k] * moments[e][d][k];
        total += c->area * mean;
    }
    work[a->target] = sum_of_cells(total) / 2;
}

/* W is symmetric, so the derivative by a nodal value is W g, tested with that node's gradient. */
KERNEL(gradient_form_transposed, gradient_measure) {
    pair *u_bar = (pair *)(work + a->velocity);
    const wide reading_bar = gather(work + a->target, (places){0});
    work[a->target] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        const wide scale = c->area * reading_bar;
        wide g[2][2][3], moments[2][2][3], tested[2][6] = {0};
        gradient_and_moments(c, saved, a->weights, g, moments);
        EACH(e, 2) add_flux(c, moments[e], tested[e]);
        EACH(n, 6) scatter_pair(u_bar, c->node[n], scale * tested[0][n], scale * tested[1][n]);
    }
}
