/* The terms of program/spanwise.py within a plane, and their adjoint.
 *
 * A stack holds the velocity's pairs, and then each scalar. For the adjoint, `saved` holds the
 * velocity, w, the stack of the departures and the stack of the slopes.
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

INLINE void halves_transposed(const cell *c, const halves *h_bar, pair *u_bar, lanes *w_bar) {
    wide by_w[6], by_u[2][6] = {0};
    test_at_points(h_bar->w, by_w);
    EACH(e, 2) {
        wide moments[2][3] = {0};
        moments_at_points(h_bar->divergence, moments[e]);
        add_flux(c, moments, by_u[e]);
    }
    EACH(n, 6) scatter(w_bar, c->node[n], c->area / 2 * by_w[n]);
    EACH(n, 6) scatter_pair(u_bar, c->node[n], c->area / 2 * by_u[0][n], c->area / 2 * by_u[1][n]);
}

/* One of u, v, w and the scalars, in one cell. `stacked` is its first slot in a stack, and
 * `residual` is the first slot of its residual in the work array. `nodes` has the offsets of the
 * cell's nodes from either, and `coming` has the offsets of a later cell's nodes. */
typedef struct { int64_t stacked, residual; real diffusivity; int nodes[6][CELLS], coming[6]; } component;

INLINE component component_in(const cell *c, const span_equations *a, int64_t e) {
    const int64_t is_paired = e < 2, k = is_paired ? 0 : e - 1;
    const cell *coming = c + 2 < a->cells + a->num_cells ? c + 2 : c;
    component f = {is_paired ? e : e * a->nodes, a->residuals[k] + is_paired * e, a->diffusivities[k], {{0}}, {0}};
    EACH(n, 6) EACH(i, CELLS) f.nodes[n][i] = c->node[n][i] << is_paired;
    EACH(n, 6) f.coming[n] = *coming->node[n] << is_paired;
    return f;
}

/* With so many fields in use, the processor's automatic prefetching only crowds its cache. */
INLINE void prefetch_coming(const lanes *field, const component *f) {
    if (CELLS == 1) EACH(n, 6) prefetch(field + f->coming[n], 1);
}

INLINE void at_points(const lanes *field, const component *f, wide out[7]) {
    wide nodal[6];
    prefetch_coming(field, f);
    EACH(n, 6) nodal[n] = gather(field, f->nodes[n]);
    quadratic_at_points(nodal, out);
}

INLINE void add_tested(lanes *field, const component *f, const wide terms[7]) {
    wide tested[6];
    prefetch_coming(field, f);
    test_at_points(terms, tested);
    EACH(n, 6) scatter(field, f->nodes[n], tested[n]);
}

/* In this order, few values are alive at once, and fewer spill from the registers. */
KERNEL(span_terms, span_equations) {
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        halves h;
        prefetch_nodes(c, end, (pair *)(work + a->velocity));
        halves_at_points(c, (pair *)(work + a->velocity), work + a->spanwise, &h);
        _Pragma("GCC unroll 1")
        for (int64_t e = 0; e <= a->fields; e++) {
            const component f = component_in(c, a, e);
            lanes *stack = work + f.stacked, *residual = work + f.residual, *imbalance = stack + a->imbalances;
            wide departure[7], slope[7], terms[7], spread[6], carried[6];
            at_points(stack + a->departures, &f, departure);
            EACH(q, 7) terms[q] = h.divergence[q] * departure[q];
            test_at_points(terms, spread);
            at_points(stack + a->slopes, &f, slope);
            EACH(q, 7) terms[q] = h.w[q] * departure[q] - f.diffusivity * c->area * slope[q];
            add_tested(stack + a->target, &f, terms);
            EACH(q, 7) terms[q] = h.w[q] * slope[q];
            test_at_points(terms, carried);
            prefetch_coming(residual, &f), prefetch_coming(imbalance, &f);
            EACH(n, 6) scatter(residual, f.nodes[n], -carried[n] - spread[n]);
            EACH(n, 6) scatter(imbalance, f.nodes[n], carried[n] - spread[n]);
        }
    }
}

KERNEL(span_terms_transposed, span_equations) {
    const lanes *w = (const lanes *)(saved + a->nodes), *departures = w + a->nodes;
    const lanes *slopes = departures + (a->fields + 1) * a->nodes;
    for (const cell *c = a->cells, *end = c + a->num_cells; c < end; c++) {
        halves h, h_bar = {0};
        halves_at_points(c, saved, w, &h);
        for (int64_t e = 0; e <= a->fields; e++) {
            const component f = component_in(c, a, e);
            lanes *stack = work + f.stacked;
            wide departure[7], slope[7], residual[7], flux[7], imbalance[7], terms[2][7];
            at_points(departures + f.stacked, &f, departure), at_points(slopes + f.stacked, &f, slope);
            at_points(work + f.residual, &f, residual), at_points(stack + a->target, &f, flux);
            at_points(stack + a->imbalances, &f, imbalance);
            EACH(q, 7) {
                wide spread = -residual[q] - imbalance[q], carried = imbalance[q] - residual[q];
                terms[0][q] = spread * h.divergence[q] + flux[q] * h.w[q];
                terms[1][q] = carried * h.w[q] - f.diffusivity * c->area * flux[q];
                h_bar.w[q] += carried * slope[q] + flux[q] * departure[q];
                h_bar.divergence[q] += spread * departure[q];
            }
            add_tested(stack + a->departures, &f, terms[0]), add_tested(stack + a->slopes, &f, terms[1]);
        }
        halves_transposed(c, &h_bar, (pair *)(work + a->velocity), work + a->spanwise);
    }
    for (int64_t i = 0; i < a->count; i++) work[a->target + i] = zero;
}

#endif
