/* Copies, blends and sparse products. */

#include "lanes.h"

/* ---- Between the environments' own arrays and the lanes ---- */

void load(slot *work, int count, const int *order, real *const *fields) {
    for (int i = 0; i < count; i++) {
        slot values;
        EACH(l, LANES) values.lane[l] = fields[l][order[i]];
        work[i] = values;
    }
}

/* A spare lane shares the array of a real one, which is written after it. */
void store(const slot *work, int count, const int *order, real *const *fields) {
    for (int i = 0; i < count; i++) {
        int entry = order[i];
        EACH(l, LANES) fields[LANES - 1 - l][entry] = work[i].lane[LANES - 1 - l];
    }
}

/* ---- Linear algebra ---- */

INLINE void blend_terms(lanes *work, int target, int count, const int terms, const real *weights,
                        const int *sources) {
    real weight[3];
    const lanes *source[3];
    EACH(t, terms) weight[t] = weights[t], source[t] = work + sources[t];
    for (int i = 0; i < count; i++) {
        lanes sum = zero;
        EACH(t, terms) sum += weight[t] * source[t][i];
        work[target + i] = sum;
    }
}

void blend(lanes *work, int target, int count, int terms, const real *weights, const int *sources) {
    FLUSH_DENORMALS;
    if (terms == 1) blend_terms(work, target, count, 1, weights, sources);
    if (terms == 2) blend_terms(work, target, count, 2, weights, sources);
    if (terms == 3) blend_terms(work, target, count, 3, weights, sources);
}

INLINE void multiply(const int parts, lanes *y, const lanes *x, int rows, const int *number,
                     const int *start, const int *column, const real *value) {
    for (int row = 0; row < rows; row++) {
        lanes even[2] = {zero, zero}, odd[2] = {zero, zero}; /* Two sums hide the latency. */
        long j = start[row], end = start[row + 1];
        for (; j + 1 < end; j += 2) {
            const lanes *a = x + (long)parts * column[j], *b = x + (long)parts * column[j + 1];
            EACH(c, parts) {
                even[c] += value[parts * j + c] * a[c];
                odd[c] += value[parts * (j + 1) + c] * b[c];
            }
        }
        if (j < end) EACH(c, parts) even[c] += value[parts * j + c] * x[parts * column[j] + c];
        EACH(c, parts) y[parts * number[row] + c] = even[c] + odd[c];
    }
}

void product(lanes *work, int target, int source, int rows, const int *number, const int *start,
             const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply(1, work + target, work + source, rows, number, start, column, value);
}

void product_of_pairs(lanes *work, int target, int source, int rows, const int *number,
                      const int *start, const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply(2, work + target, work + source, rows, number, start, column, value);
}

/* ---- Their adjoints ---- */

void blend_transposed(lanes *work, int target, int count, int terms, const real *weights,
                      const int *sources) {
    FLUSH_DENORMALS;
    for (int i = 0; i < count; i++) {
        lanes moved = work[target + i];
        work[target + i] = zero;
        for (int t = 0; t < terms; t++) work[sources[t] + i] += weights[t] * moved;
    }
}

INLINE void multiply_transposed(const int parts, lanes *y, lanes *x, int rows, const int *number,
                                const int *start, const int *column, const real *value) {
    for (int row = rows - 1; row >= 0; row--) {
        lanes moved[2], *result = y + (long)parts * number[row];
        EACH(c, parts) moved[c] = result[c], result[c] = zero;
        for (long j = start[row + 1] - 1, first = start[row]; j >= first; j--) {
            lanes *source = x + (long)parts * column[j], sum[2];
            EACH(c, parts) sum[c] = source[c] + value[parts * j + c] * moved[c];
            EACH(c, parts) source[c] = sum[c];
        }
    }
}

void product_transposed(lanes *work, int target, int source, int rows, const int *number,
                        const int *start, const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply_transposed(1, work + target, work + source, rows, number, start, column, value);
}

void product_of_pairs_transposed(lanes *work, int target, int source, int rows, const int *number,
                                 const int *start, const int *column, const real *value) {
    FLUSH_DENORMALS;
    multiply_transposed(2, work + target, work + source, rows, number, start, column, value);
}
