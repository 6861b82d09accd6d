/* The operating system's threads. C's own <threads.h> is missing on macOS, and from MinGW. */

#pragma once
#include "lanes.h"

typedef void *thread; /* A HANDLE, or a pthread_t, which has the size of an address. */
typedef void *routine(void *argument);

#ifdef _WIN32

thread CreateThread(void *security, uint64_t stack_size, routine *, void *argument, unsigned flags,
                    unsigned *id);
unsigned WaitForSingleObject(thread, unsigned milliseconds);
int CloseHandle(thread);
int SwitchToThread(void);

/* Returns whether the thread has started. */
INLINE int start_thread(thread *t, routine *work, void *argument) {
    *t = CreateThread(0, 0, work, argument, 0, 0);
    return *t != 0;
}

INLINE void join_thread(thread t) {
    const unsigned forever = 0xFFFFFFFF;
    WaitForSingleObject(t, forever);
    CloseHandle(t);
}

INLINE void yield_processor(void) { SwitchToThread(); }

/* The library's entry point, if it is linked without the C library, which would bring one. */
int on_load(void) { return 1; }

#else

int pthread_create(thread *, const void *attributes, routine *, void *argument);
int pthread_join(thread, void **result);
int sched_yield(void);

/* Returns whether the thread has started. */
INLINE int start_thread(thread *t, routine *work, void *argument) {
    return pthread_create(t, 0, work, argument) == 0;
}

INLINE void join_thread(thread t) { pthread_join(t, 0); }

INLINE void yield_processor(void) { sched_yield(); }

#endif
