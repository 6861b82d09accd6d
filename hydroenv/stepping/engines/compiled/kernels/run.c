/* Making a sequence of calls, on one thread or on several. */

#include "run.h"
#include "threads.h"

#if defined(__x86_64__)
enum { FLUSH_DENORMALS = 0x8040 };
INLINE uint64_t get_mode(void) { return __builtin_ia32_stmxcsr(); }
INLINE void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };
INLINE uint64_t get_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_DENORMALS = 0 };
INLINE uint64_t get_mode(void) { return 0; }
INLINE void set_mode(uint64_t mode) { (void)mode; }
#endif

typedef struct {
    lanes *work;
    const call *calls;
    const lanes *tape;
    int count;
    _Atomic int taken, done;
} job;

/* Denormals arise as corrections die away, and are very slow. They are flushed here only. */
static void *take_calls(void *argument) {
    job *j = argument;
    uint64_t callers_mode = get_mode();
    set_mode(callers_mode | FLUSH_DENORMALS);
    for (int i; (i = j->taken++) < j->count; j->done++) {
        while (j->done < j->calls[i].after) yield_processor();
        make_call(&j->calls[i], j->work, j->tape);
    }
    set_mode(callers_mode);
    return 0;
}

/* The threads end with this call, so a fork cannot lose them and nothing needs closing. A thread
 * that starts late, or not at all, only leaves more calls to the others. */
void run(lanes *work, const sequence *calls, lanes *tape) {
    job j = {work, calls->calls, tape, calls->count, 0, 0};
    const int threads = calls->threads;
    thread others[threads];
    int started = 0;
    while (started < threads - 1 && start_thread(&others[started], take_calls, &j)) started++;
    take_calls(&j);
    while (started--) join_thread(others[started]);
}
