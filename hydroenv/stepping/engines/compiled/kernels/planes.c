/* The kernels that act across a span's planes, and their adjoints.
 *
 * The planes fill the lanes of one block of the work array after another. All other kernels see a
 * single block, and take its lanes for environments.
 */

#include "run.h"

#if SPANS

/* Makes consecutive calls on one block, which then stays in the cache. */
KERNEL(in_block, chain) {
    const lanes *tape = saved ? (const lanes *)saved + a->saved : 0;
    for (const call *c = a->calls; c < a->calls + a->count; c++) make_call(c, work + a->first, tape);
}

enum { TILE = 8 }; /* Slots that share each load of the matrix. */

INLINE void mix_planes(const dense *a, const real *matrix, lanes *from, lanes *to, int clears, int adds) {
    const int64_t blocks = a->blocks, planes = blocks * LANES, stride = a->stride;
    lanes held[TILE * blocks];
    __builtin_memset(held, 0, sizeof held);
    for (int64_t first = 0; first < a->count; first += TILE) {
        const int64_t count = a->count - first;
        for (int64_t b = 0; b < blocks; b++) EACH(t, TILE) if (t < count) {
            held[TILE * b + t] = from[stride * b + first + t];
            if (clears) from[stride * b + first + t] = zero;
        }
        for (int64_t o = 0; o < blocks; o++) {
            const lanes *column = (const lanes *)matrix + planes * o;
            lanes sum[TILE] = {0}, *out = to + stride * o + first;
            for (int64_t b = 0; b < blocks; b++) {
                const real *x = (const real *)(held + TILE * b);
                _Pragma("GCC unroll 1")
                for (int l = 0; l < LANES; l++, column++) EACH(t, TILE) sum[t] += *column * x[LANES * t + l];
            }
            EACH(t, TILE) if (t < count) out[t] = adds ? out[t] + sum[t] : sum[t];
        }
    }
}

KERNEL(across, dense) { mix_planes(a, a->matrix, work + a->source, work + a->target, 0, a->adds); }

KERNEL(across_transposed, dense) {
    mix_planes(a, a->transposed, work + a->target, work + a->source, !a->adds, 1);
}

/* Lane l takes the value of lane l ^ k. */
INLINE lanes swapped(lanes values, const int k) {
#if LANES > 1 && !defined(__clang__) /* GCC would move one lane at a time. */
    __typeof__(values > zero) order;
    EACH(l, LANES) order[l] = l ^ k;
    return __builtin_shuffle(values, order);
#else
    union { lanes all; real each[LANES]; } x = {values}, y;
    EACH(l, LANES) y.each[l] = x.each[l ^ k];
    return y.all;
#endif
}

/* Returns the sum of a slot's lanes, in every lane. */
INLINE lanes in_every_lane(lanes values) {
    EACH(step, 4) if (LANES >> step > 1) values += swapped(values, LANES >> (step + 1));
    return values;
}

INLINE void add_up_planes(const uniform *a, lanes *from, lanes *to, int clears, int adds) {
    const int64_t end = a->blocks * a->stride, stride = a->stride, count = a->count;
    const real own = a->own, all = a->all;
    for (int64_t i = 0; i < count; i++, from++, to++) {
        lanes sum = zero;
        for (int64_t at = 0; at < end; at += stride) sum += from[at];
        const lanes common = all * in_every_lane(sum);
        for (int64_t at = 0; at < end; at += stride) {
            const lanes result = own * from[at] + common;
            if (clears) from[at] = zero;
            to[at] = adds ? to[at] + result : result;
        }
    }
}

KERNEL(across_alike, uniform) { add_up_planes(a, work + a->source, work + a->target, 0, a->adds); }

KERNEL(across_alike_transposed, uniform) {
    add_up_planes(a, work + a->target, work + a->source, !a->adds, 1);
}

/* A sparse product in place, with a matrix for each lane. A row's entries come in packs. */
KERNEL(modal_product, modal) {
    lanes *x = work + a->target;
    const lanes *value = (const lanes *)a->values;
    for (int64_t i = 0, k = 0; i < a->count; i++) {
        lanes sum[PACK] = {0};
        for (; k < a->ends[i]; k += PACK) EACH(j, PACK) sum[j] += value[k + j] * x[a->columns[k + j]];
        EACH(j, PACK - 1) sum[0] += sum[j + 1];
        x[a->rows[i]] = sum[0];
    }
}

KERNEL(modal_product_transposed, modal) {
    lanes *x = work + a->target;
    const lanes *value = (const lanes *)a->values;
    for (int64_t i = a->count; i--;) {
        const lanes moved = x[a->rows[i]];
        x[a->rows[i]] = zero;
        for (int64_t k = i ? a->ends[i - 1] : 0; k < a->ends[i]; k++) x[a->columns[k]] += value[k] * moved;
    }
}

/* The greatest magnitude in some slots, or NaN if any of them is NaN. */
KERNEL(largest, extent) {
    lanes most = zero, poison = zero;
    for (const lanes *x = work + a->source, *end = x + a->count; x < end; x++) {
        lanes size = where_positive(*x, *x, -*x);
        most = where_positive(size - most, size, most), poison += 0 * size;
    }
    work[a->target] = most + poison;
}

#endif
