/* Blends and sparse products, and their adjoints.
 *
 * Each kernel picks a copy of its loop in which the small counts are constants, and so unrolled.
 */

#include "lanes.h"

/* ---- Blends ---- */

INLINE void mix(const int targets, const int terms, const int transposed, lanes *work, mixture m) {
    lanes weight[2][3], *in[3], *out[2];
    EACH(k, terms) in[k] = work + m.term[k].source;
    EACH(o, targets) {
        out[o] = work + m.target[o];
        EACH(k, terms) weight[o][k] = m.term[k].fixed[o] + m.term[k].timed[o] * work[m.per_dt];
    }
    for (long i = 0; i < m.count; i++) {
        lanes held[2] = {zero, zero};
        if (transposed) {
            EACH(o, targets) held[o] = out[o][i], out[o][i] = zero;
            EACH(k, terms) EACH(o, targets) in[k][i] += weight[o][k] * held[o];
        } else {
            EACH(k, terms) EACH(o, targets) held[o] += weight[o][k] * in[k][i];
            EACH(o, targets) out[o][i] = held[o];
        }
    }
}

KERNEL(blend, mixture) {
    EACH(o, 2) EACH(k, 3) if (a->targets == o + 1 && a->terms == k + 1) mix(o + 1, k + 1, 0, work, *a);
}

KERNEL(blend_transposed, mixture) {
    EACH(o, 2) EACH(k, 3) if (a->targets == o + 1 && a->terms == k + 1) mix(o + 1, k + 1, 1, work, *a);
}

/* ---- Products. With two parts, two matrices act on alternate slots. ---- */

enum { ENTRIES_AHEAD = 256 };

INLINE void multiply(const int parts, const int prefetches, lanes *work, matrix m) {
    slot chosen = {work[m.per_dt]};
    EACH(l, LANES) chosen.lane[l] = !m.only_per_dt || chosen.lane[l] == (real)m.only_per_dt;
    const lanes *x = work + m.source;
    const long last_prefetch = m.start[m.rows] - ENTRIES_AHEAD - 1;
    for (long row = 0; row < m.rows; row++) {
        lanes even[2] = {zero, zero}, odd[2] = {zero, zero}; /* Two sums hide the latency. */
        long j = m.start[row], end = m.start[row + 1];
        for (; j + 1 < end; j += 2) {
            if (prefetches && j < last_prefetch)
                EACH(k, 2) prefetch(x + (long)parts * m.column[j + ENTRIES_AHEAD + k], parts);
            const lanes *a = x + (long)parts * m.column[j], *b = x + (long)parts * m.column[j + 1];
            EACH(c, parts) {
                even[c] += m.value[parts * j + c] * a[c];
                odd[c] += m.value[parts * (j + 1) + c] * b[c];
            }
        }
        if (j < end) EACH(c, parts) even[c] += m.value[parts * j + c] * x[parts * m.column[j] + c];
        lanes *y = work + m.target + (long)parts * m.number[row];
        EACH(c, parts) y[c] = where_positive(chosen.all, even[c] + odd[c], y[c]);
    }
}

/* In every lane, as an adjoint run has one time step. */
INLINE void multiply_transposed(const int parts, lanes *work, matrix m) {
    for (long row = m.rows - 1; row >= 0; row--) {
        lanes moved[2], *y = work + m.target + (long)parts * m.number[row];
        EACH(c, parts) moved[c] = y[c], y[c] = zero;
        for (long j = m.start[row + 1] - 1, first = m.start[row]; j >= first; j--) {
            lanes *x = work + m.source + (long)parts * m.column[j], sum[2];
            EACH(c, parts) sum[c] = x[c] + m.value[parts * j + c] * moved[c];
            EACH(c, parts) x[c] = sum[c];
        }
    }
}

KERNEL(product, matrix) {
    /* A solve reads what it has just written, and narrow slots share their cache lines. */
    const int prefetches = a->source != a->target && sizeof(lanes) >= LINE;
    EACH(c, 2) EACH(p, 2) if (a->parts == c + 1 && prefetches == p) multiply(c + 1, p, work, *a);
}

KERNEL(product_transposed, matrix) {
    EACH(c, 2) if (a->parts == c + 1) multiply_transposed(c + 1, work, *a);
}
