/* The compiled engine's kernels, built with -DREAL=float|double and -DLANES=1|2|4|8|16.
 *
 * Each acts on one work array, at slots given as offsets into it. A slot holds one value for
 * each environment, so every entry of a matrix is read once for all of them, and no lane ever
 * sees another. The meaning of the operations is in operations.py.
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

INLINE lanes larger(lanes a, lanes b) {
    slot x = {a}, y = {b};
    _Pragma("GCC unroll 1") /* Left as a loop, it becomes one vector instruction. */
    for (int l = 0; l < LANES; l++) x.lane[l] = x.lane[l] > y.lane[l] ? x.lane[l] : y.lane[l];
    return x.all;
}

INLINE lanes where_positive(lanes test, lanes value) {
    slot x = {test}, y = {value};
    EACH(l, LANES) y.lane[l] = x.lane[l] > 0 ? y.lane[l] : 0;
    return y.all;
}

/* Denormals arise as corrections die away, and are very slow. They are flushed to zero inside
 * the kernels only: the caller's mode comes back when FLUSH_DENORMALS goes out of scope. */
#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 };
INLINE unsigned long get_mode(void) { return __builtin_ia32_stmxcsr(); }
INLINE void set_mode(unsigned long mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 };
INLINE unsigned long get_mode(void) {
    unsigned long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void set_mode(unsigned long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_BITS = 0 };
INLINE unsigned long get_mode(void) { return 0; }
INLINE void set_mode(unsigned long mode) { (void)mode; }
#endif
static inline void restore_mode(unsigned long *mode) { set_mode(*mode); }
#define FLUSH_DENORMALS                                                              \
    unsigned long callers_mode __attribute__((cleanup(restore_mode))) = get_mode(); \
    set_mode(callers_mode | FLUSH_BITS)
