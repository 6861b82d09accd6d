/* Preloaded into a process, this gives the files under $MOUNT_POINT the locks of a cluster.
 *
 * With NO_LOCKS defined as an error number, every lock fails with it. Otherwise, as on NFS (see
 * flock(2)), an exclusive lock needs a file open for writing, and a shared one for reading. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#ifndef NO_LOCKS
#define NO_LOCKS 0
#endif

static int is_mounted(int file) {
    char link[32], path[PATH_MAX] = "", *top = getenv("MOUNT_POINT");
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return top && readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, top, strlen(top));
}

int flock(int file, int operation) {
    int mode = fcntl(file, F_GETFL) & O_ACCMODE;
    int is_wrong = operation & LOCK_EX ? mode == O_RDONLY : operation & LOCK_SH && mode == O_WRONLY;
    if (is_mounted(file) && (NO_LOCKS || is_wrong)) return errno = NO_LOCKS ? NO_LOCKS : EBADF, -1;
    int (*real)(int, int) = dlsym(RTLD_NEXT, "flock");
    return real(file, operation);
}

int fcntl(int file, int command, ...) {
    int is_lock = command == F_SETLK || command == F_SETLKW || command == F_GETLK;
    if (NO_LOCKS && is_lock && is_mounted(file)) return errno = NO_LOCKS, -1;
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int (*real)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl");
    return real(file, command, argument);
}

int fcntl64(int file, int command, ...) __attribute__((alias("fcntl")));
