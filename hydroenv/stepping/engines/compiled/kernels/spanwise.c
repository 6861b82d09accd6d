/* The terms of program/spanwise.py within a plane, and their adjoint.
 *
 * A stack has the velocity's pairs, and then each scalar. The adjoint has saved the velocity, w,
 * and the stacks of the departures and the slopes.
 */

#include "triangle.h"

#if SPANS

/* w, and u_x + v_y, each times half of the cell's area. */
typedef struct { wide w[7], divergence[7]; } halves;

INLINE void halves_at_points(const cell *c, const pair *u, const lanes *w, halves *h) {
    wide nodal[3][6], gradient[2][2][3], divergence[3];
    EACH(n, 6) gather_pair(u, c->node[n], &nodal[0][n], &nodal[1][n]);
    EACH(n, 6) nodal[2][n] = c->area / 2 * gather(w, c->node[n]);
    EACH(e, 2) gradient_at_vertices(c, nodal[e], gradient[e]);
    EACH(k, 3) divergence[k] = c->area / 2 * (gradient[0][0][k] + gradient[1][1][k]);
    quadratic_at_points(nodal[2], h->w), linear_at_points(divergence, h->divergence);
}

/* The velocity's two components, or a scalar's one, at a cell's nodes. */
INLINE void fetch(const lanes *field, const int width, const cell *c, wide out[2][6]) {
    EACH(n, 6)
        if (width == 2) gather_pair((const pair *)field, c->node[n], &out[0][n], &out[1][n]);
        else out[0][n] = gather(field, c->node[n]);
}

INLINE void deposit(lanes *field, const int width, const cell *c, wide values[2][6]) {
    EACH(n, 6)
        if (width == 2) scatter_pair((pair *)field, c->node[n], values[0][n], values[1][n]);
        else scatter(field, c->node[n], values[0][n]);
}

/* With so many fields in play, the processor's own guesses only crowd its cache. */
INLINE void foresee(const lanes *field, const int width, const cell *c, const cell *end) {
    if (CELLS == 1 && c + CELLS_AHEAD / 2 < end)
        EACH(n, 6) prefetch(field + width * *c[CELLS_AHEAD / 2].node[n], width);
}

/* Field k, which has so many components. */
INLINE void carry(const int width, lanes *work, const span_equations *a, long k) {
    const long at = (k + (k > 0)) * a->nodes;
    const lanes *in[2] = {work + a->departures + at, work + a->slopes + at};
    lanes *out[3] = {work + a->residuals[k], work + a->target + at, work + a->imbalances + at};
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        const shared diffusion = a->diffusivities[k] * c->area;
        wide f[2][2][6], tested[3][2][6];
        halves h;
        EACH(i, 2) foresee(in[i], width, c, end), fetch(in[i], width, c, f[i]);
        EACH(i, 3) foresee(out[i], width, c, end);
        halves_at_points(c, (pair *)(work + a->velocity), work + a->spanwise, &h);
        EACH(e, width) {
            wide departure[7], slope[7], terms[3][7];
            quadratic_at_points(f[0][e], departure), quadratic_at_points(f[1][e], slope);
            EACH(q, 7) {
                wide spread = h.divergence[q] * departure[q];
                terms[0][q] = -h.w[q] * slope[q] - spread;
                terms[1][q] = h.w[q] * departure[q] - diffusion * slope[q];
                terms[2][q] = h.w[q] * slope[q] - spread;
            }
            EACH(i, 3) test_at_points(terms[i], tested[i][e]);
        }
        EACH(i, 3) deposit(out[i], width, c, tested[i]);
    }
}

KERNEL(span_terms, span_equations) {
    for (long i = 0; i < a->count; i++) work[a->target + i] = zero;
    carry(2, work, a, 0);
    for (long k = 1; k < a->fields; k++) carry(1, work, a, k);
}

INLINE void carry_transposed(const int width, lanes *work, const span_equations *a, long k,
                             const pair *u) {
    const long at = (k + (k > 0)) * a->nodes;
    const lanes *w = (const lanes *)(u + a->nodes), *departures = w + a->nodes + at;
    const lanes *in[5] = {departures, departures + (a->fields + 1) * a->nodes,
                          work + a->residuals[k], work + a->target + at, work + a->imbalances + at};
    lanes *out[2] = {work + a->departures + at, work + a->slopes + at};
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        const shared diffusion = a->diffusivities[k] * c->area;
        wide f[5][2][6], tested[2][2][6], w_bar[2][6], u_bar[2][6] = {0};
        halves h, h_bar = {0};
        EACH(i, 5) foresee(in[i], width, c, end), fetch(in[i], width, c, f[i]);
        EACH(i, 2) foresee(out[i], width, c, end);
        foresee(work + a->velocity, 2, c, end), foresee(work + a->spanwise, 1, c, end);
        halves_at_points(c, u, w, &h);
        EACH(e, width) {
            wide at_points[5][7], terms[2][7];
            EACH(i, 5) quadratic_at_points(f[i][e], at_points[i]);
            EACH(q, 7) {
                wide departure = at_points[0][q], slope = at_points[1][q], flux = at_points[3][q];
                wide spread = -at_points[2][q] - at_points[4][q];
                wide carried = at_points[4][q] - at_points[2][q];
                terms[0][q] = spread * h.divergence[q] + flux * h.w[q];
                terms[1][q] = carried * h.w[q] - diffusion * flux;
                h_bar.w[q] += c->area / 2 * (carried * slope + flux * departure);
                h_bar.divergence[q] += c->area / 2 * spread * departure;
            }
            EACH(i, 2) test_at_points(terms[i], tested[i][e]);
        }
        test_at_points(h_bar.w, w_bar[0]);
        EACH(e, 2) {
            wide moments[2][3] = {0};
            moments_at_points(h_bar.divergence, moments[e]);
            add_flux(c, moments, u_bar[e]);
        }
        EACH(i, 2) deposit(out[i], width, c, tested[i]);
        deposit(work + a->spanwise, 1, c, w_bar), deposit(work + a->velocity, 2, c, u_bar);
    }
}

KERNEL(span_terms_transposed, span_equations) {
    carry_transposed(2, work, a, 0, saved);
    for (long k = 1; k < a->fields; k++) carry_transposed(1, work, a, k, saved);
    for (long i = 0; i < a->count; i++) work[a->target + i] = zero;
}

#endif
