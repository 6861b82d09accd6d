/* Quadratic functions on a triangle.
 *
 * Radon's rule is exact for degree 5. Its seven points are the centroid and two orbits of three,
 * whose point k has the barycentric coordinate 1 - 2b for vertex k, and b for the others. A value
 * there is a sum that the whole orbit shares plus two terms of its own, which halves the work.
 */

#pragma once
#include "gather.h"

/* A cell's arithmetic is too long for the processor to see the next cell's loads coming. */
enum { CELLS_AHEAD = 8 };

INLINE void prefetch_nodes(const cell *c, const cell *end, const pair *field) {
    if (CELLS == 1 && c + CELLS_AHEAD < end) EACH(n, 6) prefetch(field[*c[CELLS_AHEAD].node[n]], 2);
}

INLINE void prefetch_scalar(const cell *c, const cell *end, const lanes *field) {
    if (CELLS == 1 && c + CELLS_AHEAD < end) EACH(n, 6) prefetch(&field[*c[CELLS_AHEAD].node[n]], 1);
}

INLINE void prefetch_vertices(const cell *c, const cell *end, const lanes *field) {
    if (CELLS == 1 && c + CELLS_AHEAD < end) EACH(k, 3) prefetch(&field[*c[CELLS_AHEAD].vertex[k]], 1);
}

typedef struct {
    real weight;
    real all_corners, own_corner;                            /* Of a linear function. */
    real all_vertices, all_midpoints, own_vertex, own_midpoint; /* Of a quadratic one. */
} orbit;

#define ORBIT(weight, a, b)                                                                  \
    {weight, b, a - b, b * (2 * b - 1), 4 * a * b, a * (2 * a - 1) - b * (2 * b - 1), 4 * b * (b - a)}
#define ROOT_15 3.872983346207417
#define RADON(sign) \
    ORBIT((155 + sign * ROOT_15) / 1200, ((9 - 2 * sign * ROOT_15) / 21), ((6 + sign * ROOT_15) / 21))
static const orbit orbits[2] = {RADON(-1), RADON(1)};
static const orbit centroid = ORBIT(9.0 / 40, (1.0 / 3), (1.0 / 3));

INLINE void linear_at_points(const wide f[3], wide out[7]) {
    wide sum = f[0] + f[1] + f[2];
    EACH(o, 2) {
        wide common = orbits[o].all_corners * sum;
        EACH(k, 3) out[3 * o + k] = common + orbits[o].own_corner * f[k];
    }
    out[6] = centroid.all_corners * sum;
}

/* The mean over the cell of f times each barycentric coordinate. */
INLINE void moments_at_points(const wide f[7], wide out[3]) {
    wide common = centroid.weight * centroid.all_corners * f[6];
    EACH(o, 2) common += orbits[o].weight * orbits[o].all_corners * (f[3 * o] + f[3 * o + 1] + f[3 * o + 2]);
    EACH(k, 3) {
        out[k] = common;
        EACH(o, 2) out[k] += orbits[o].weight * orbits[o].own_corner * f[3 * o + k];
    }
}

/* Adds scale times the mean of f times each barycentric coordinate. Here f is linear, and is given
 * at the vertices. */
INLINE void add_moments_of_linear(real scale, const wide f[3], wide out[3]) {
    wide sum = f[0] + f[1] + f[2];
    EACH(k, 3) out[k] += scale / 12 * (f[k] + sum);
}

INLINE void quadratic_at_points(const wide f[6], wide out[7]) {
    wide vertices = f[0] + f[1] + f[2], midpoints = f[3] + f[4] + f[5];
    EACH(o, 2) {
        const orbit *r = &orbits[o];
        wide common = r->all_vertices * vertices + r->all_midpoints * midpoints;
        EACH(k, 3) out[3 * o + k] = common + r->own_vertex * f[k] + r->own_midpoint * f[3 + k];
    }
    out[6] = centroid.all_vertices * vertices + centroid.all_midpoints * midpoints;
}

/* The mean over the cell of f times each basis function. This is the transpose of
 * quadratic_at_points, with the rule's weights. */
INLINE void test_at_points(const wide f[7], wide out[6]) {
    wide vertices = centroid.weight * centroid.all_vertices * f[6];
    wide midpoints = centroid.weight * centroid.all_midpoints * f[6];
    EACH(o, 2) {
        wide sum = f[3 * o] + f[3 * o + 1] + f[3 * o + 2];
        vertices += orbits[o].weight * orbits[o].all_vertices * sum;
        midpoints += orbits[o].weight * orbits[o].all_midpoints * sum;
    }
    EACH(k, 3) {
        out[k] = vertices, out[3 + k] = midpoints;
        EACH(o, 2) {
            out[k] += orbits[o].weight * orbits[o].own_vertex * f[3 * o + k];
            out[3 + k] += orbits[o].weight * orbits[o].own_midpoint * f[3 * o + k];
        }
    }
}

/* Sets out[direction][vertex] to the gradient of f, which is linear in the cell. The gradient at a
 * vertex follows from the slopes along the two edges that meet there. */
INLINE void gradient_at_vertices(const cell *c, const wide f[6], wide out[2][3]) {
    EACH(k, 3) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        wide towards_i = 4 * f[3 + j] - f[i] - 3 * f[k], towards_j = 4 * f[3 + i] - f[j] - 3 * f[k];
        EACH(d, 2) out[d][k] = c->gradient[i][d] * towards_i + c->gradient[j][d] * towards_j;
    }
}

/* The transpose of gradient_at_vertices. Adds the mean of a flux dotted with each basis function's
 * gradient, given the moments of the flux's components. */
INLINE void add_flux(const cell *c, wide moments[2][3], wide out[6]) {
    EACH(k, 3) {
        int i = (k + 1) % 3, j = (k + 2) % 3;
        wide towards_i = c->gradient[i][0] * moments[0][k] + c->gradient[i][1] * moments[1][k];
        wide towards_j = c->gradient[j][0] * moments[0][k] + c->gradient[j][1] * moments[1][k];
        out[3 + j] += 4 * towards_i, out[i] -= towards_i;
        out[3 + i] += 4 * towards_j, out[j] -= towards_j;
        out[k] -= 3 * (towards_i + towards_j);
    }
}
