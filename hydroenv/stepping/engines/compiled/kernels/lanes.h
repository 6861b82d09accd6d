/* The compiled engine's kernels, built with -DREAL=float|double, -DLANES and -DCELLS.
 *
 * A kernel acts on one work array, at slots given as offsets into it. A slot holds one value for
 * each of LANES environments, so every entry of a matrix is read once for all of them. No lane ever
 * reads another. If the lanes do not fill a vector, CELLS cells lie side by side in it.
 * program/operations.py defines the operations.
 *
 * A kernel named *_transposed is an operation's adjoint. It acts on an array of sensitivities with
 * the same slots, and moves the sensitivities of the operation's target onto its sources.
 *
 * No kernel includes a header of the C library, since a machine without a compiler has none.
 */

#pragma once

typedef __INT64_TYPE__ int64_t;
typedef __UINT64_TYPE__ uint64_t;

#define VECTOR(count) __attribute__((vector_size((count) * sizeof(real)), aligned(sizeof(real))))
#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

/* The iterations of the next loop do not depend on each other, whatever its pointers are. */
#if defined(__clang__) && LANES > 1
#define INDEPENDENT /* A loop over vectors needs no vectorising. */
#elif defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef REAL real;
#if LANES == 1
typedef real lanes;
#else
typedef real lanes VECTOR(LANES);
#endif
typedef union { lanes all; real lane[LANES]; } by_lane;
typedef lanes pair[2];
typedef real duo VECTOR(2 * LANES); /* A pair as one vector, where that fits. */

/* A `wide` has a value for each environment and cell. A `shared` is a number of the geometry, which
 * is the same in all environments. */
typedef real wide VECTOR(CELLS * LANES);
#if CELLS == 1
typedef real shared;
#else
typedef wide shared;
#endif

static const lanes zero;
static const wide zeros;

enum { LINE = 64 }; /* Bytes in a line of the cache. */

INLINE void prefetch(const lanes *slots, const int count) {
    const int lines = (count * sizeof(lanes) + LINE - 1) / LINE;
    EACH(line, lines) __builtin_prefetch((char *)slots + LINE * line);
}

INLINE wide larger(wide a, wide b) {
    union { wide all; real each[CELLS * LANES]; } x = {a}, y = {b};
    _Pragma("GCC unroll 1") /* Left as a loop, it becomes one vector instruction. */
    for (int l = 0; l < CELLS * LANES; l++) x.each[l] = x.each[l] > y.each[l] ? x.each[l] : y.each[l];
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

/* Every kernel has this form. For the adjoint of a nonlinear operation, `saved` holds the fields
 * of the forward run, which mostly begin with the velocity. */
#define KERNEL(name, arguments) \
    void name(lanes *work, const arguments *a, __attribute__((unused)) const pair *saved)
typedef KERNEL(kernel, void);

#include "structs.h" /* Written by structs.py, for both C and NumPy. */
