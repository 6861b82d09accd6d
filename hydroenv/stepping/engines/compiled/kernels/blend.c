/* Blends, and their adjoint.
 *
 * Each kernel picks a copy of its loop in which the small counts are constants, and so unrolled.
 */

#include "lanes.h"

INLINE void mix(const int targets, const int terms, const int transposed, lanes *work, mixture m) {
    lanes weight[2][3], *in[3], *out[2];
    EACH(k, terms) in[k] = work + m.term[k].source;
    EACH(o, targets) {
        out[o] = work + m.target[o];
        EACH(k, terms) weight[o][k] = m.term[k].fixed[o] + m.term[k].timed[o] * work[m.per_dt];
    }
    INDEPENDENT /* A target may be a source, but only slot for slot. */
    for (int64_t i = 0; i < m.count; i++) {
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
