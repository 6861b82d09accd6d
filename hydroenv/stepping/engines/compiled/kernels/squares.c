/* The sum of squares that ends the reading Misfit of fem/quadratics.py, and its adjoint. */

#include "lanes.h"

/* Short runs are summed first, which keeps the round-off of single precision small. */
enum { RUN = 64, PARTIAL_SUMS = 4 };

KERNEL(sum_of_squares, extent) {
    const lanes *x = work + a->source;
    lanes total = zero;
    int64_t i = 0;
    for (; i + RUN <= a->count; i += RUN) {
        lanes sum[PARTIAL_SUMS] = {0};
        for (int64_t j = i; j < i + RUN; j += PARTIAL_SUMS)
            EACH(k, PARTIAL_SUMS) sum[k] += x[j + k] * x[j + k];
        total += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
    for (; i < a->count; i++) total += x[i] * x[i];
    work[a->target] = total;
}

KERNEL(sum_of_squares_transposed, extent) {
    const lanes *x = (const lanes *)saved;
    const lanes twice_reading_bar = 2 * work[a->target];
    work[a->target] = zero;
    for (int64_t i = 0; i < a->count; i++) work[a->source + i] += twice_reading_bar * x[i];
}
