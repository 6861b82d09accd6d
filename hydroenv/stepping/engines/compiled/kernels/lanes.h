/* The compiled engine's kernels, built with -DREAL=float|double and -DLANES=1|2|4|8|16.
 *
 * Each acts on one work array, at slots given as offsets into it. A slot holds one value for
 * each environment, so every entry of a matrix is read once for all of them, and no lane ever
 * sees another. The meaning of the operations is in program/operations.py.
 *
 * A kernel named *_transposed is an operation's adjoint. It acts on an array of sensitivities with
 * the same slots: it moves those of the operation's target onto its sources.
 */

#pragma once

typedef REAL real;
#if LANES == 1
typedef real lanes;
#else
typedef real lanes __attribute__((vector_size(LANES * sizeof(real))));
#endif
typedef union { lanes all; real lane[LANES]; } slot;
typedef lanes pair[2];

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

static const lanes zero;

enum { LINE = 64 }; /* Bytes in a line of the cache. */

INLINE void prefetch(const lanes *slots, const int count) {
    const int lines = (count * sizeof(lanes) + LINE - 1) / LINE;
    EACH(line, lines) __builtin_prefetch((char *)slots + LINE * line);
}

INLINE lanes larger(lanes a, lanes b) {
    slot x = {a}, y = {b};
    _Pragma("GCC unroll 1") /* Left as a loop, it becomes one vector instruction. */
    for (int l = 0; l < LANES; l++) x.lane[l] = x.lane[l] > y.lane[l] ? x.lane[l] : y.lane[l];
    return x.all;
}

INLINE lanes where_positive(lanes test, lanes value, lanes otherwise) {
#if LANES == 1
    return test > 0 ? value : otherwise;
#else
    __typeof__(test > zero) mask = test > zero;
    return (lanes)((mask & (__typeof__(mask))value) | (~mask & (__typeof__(mask))otherwise));
#endif
}

/* Every kernel has this form. `saved` is the velocity of the forward run, for the adjoint of a
 * nonlinear operation. */
#define KERNEL(name, arguments) \
    void name(lanes *work, const arguments *a, __attribute__((unused)) const pair *saved)

#include "structs.h" /* Written by structs.py, which declares them for both languages. */
