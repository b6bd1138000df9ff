/* SPDX-License-Identifier: MIT */
/* Lets a test program wait until another thread really is blocked on a lock. C and C++. */
#ifndef PZ_TESTS_BLOCKING_H
#define PZ_TESTS_BLOCKING_H

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long announced_thread;

/** The calling thread is about to block. */
static inline void announce_thread(void)
{
    __atomic_store_n(&announced_thread, syscall(SYS_gettid), __ATOMIC_SEQ_CST);
}

/** Returns once that thread sleeps on a futex inside `lock`. It allocates nothing. */
static inline void await_blocked_thread(const void *lock)
{
    for (;; usleep(1000)) {
        char path[64], call[256] = "", *rest;
        snprintf(path, sizeof path, "/proc/self/task/%ld/syscall",
                 __atomic_load_n(&announced_thread, __ATOMIC_SEQ_CST));
        int fd = open(path, O_RDONLY);
        if (fd < 0)
            continue;
        ssize_t bytes = read(fd, call, sizeof call - 1);
        close(fd);
        if (bytes > 0 && strtol(call, &rest, 10) == SYS_futex &&
            strtoull(rest, NULL, 16) - (uintptr_t)lock < 32)
            return;
    }
}

#endif
