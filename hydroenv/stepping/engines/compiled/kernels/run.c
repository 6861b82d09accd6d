/* The one entry point: a whole step in one call, so that threads seldom meet at Python's lock. */

#include "lanes.h"

#if defined(__x86_64__)
enum { FLUSH_DENORMALS = 0x8040 };
INLINE unsigned long get_mode(void) { return __builtin_ia32_stmxcsr(); }
INLINE void set_mode(unsigned long mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };
INLINE unsigned long get_mode(void) {
    unsigned long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void set_mode(unsigned long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_DENORMALS = 0 };
INLINE unsigned long get_mode(void) { return 0; }
INLINE void set_mode(unsigned long mode) { (void)mode; }
#endif

typedef KERNEL(kernel, void);

/* Denormals arise as corrections die away, and are very slow. They are flushed here only. */
void run(lanes *work, int count, const call *calls, const pair *saved) {
    unsigned long callers_mode = get_mode();
    set_mode(callers_mode | FLUSH_DENORMALS);
    for (int i = 0; i < count; i++) ((kernel *)calls[i].kernel)(work, (void *)calls[i].arguments, saved);
    set_mode(callers_mode);
}
