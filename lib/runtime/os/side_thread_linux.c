/* SPDX-License-Identifier: MIT */
/* The caller sets `is_busy`, and the thread clears it. Each waits on that word for the other. */
#include "runtime/os/side_thread_linux.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "runtime/os/sanitizer.h"

enum {
    CLOSE_RANGE_CALL = 436, /* on all architectures */
    INTO_OWN_TABLE = 2,     /* CLOSE_RANGE_UNSHARE */
    LONGEST_WAIT_MS = 60000,
    FORK_NAP_US = 200,
    FORK_NAPS = 5000
};

static struct {
    pz_os_thread thread;
    void (*job)(void); /* NULL ends the thread */
    uint32_t is_busy;
    uint32_t is_in_job, forkers;
    uint64_t cpu_ns;
} own;

static void await(uint32_t is_busy)
{
    while (pz_load(&own.is_busy) != is_busy)
        pz_os_wait(&own.is_busy, !is_busy, LONGEST_WAIT_MS);
}

static void announce(uint32_t is_busy)
{
    pz_store(&own.is_busy, is_busy);
    pz_os_wake(&own.is_busy);
}

static void do_job_between_forks(void)
{
    pz_add(&own.is_in_job, 1U);
    for (int naps = 0; naps < FORK_NAPS && pz_add(&own.forkers, 0U) != 0; naps++) {
        pz_add(&own.is_in_job, -1U);
        pz_os_sleep_us(FORK_NAP_US);
        pz_add(&own.is_in_job, 1U);
    }
    own.job();
    pz_add(&own.is_in_job, -1U);
}

static void serve(void *unused)
{
    (void)unused;
    /* With the whole range the kernel copies nothing, so no file of the host's is held open. */
    syscall(CLOSE_RANGE_CALL, 0U, ~0U, INTO_OWN_TABLE);
    /* ThreadSanitizer would take our descriptors for the host's that have the same numbers. */
    pz_sanitizer_look_away();
    for (await(true); own.job; await(true)) {
        do_job_between_forks();
        pz_poke(&own.cpu_ns, pz_os_thread_cpu_ns());
        announce(false);
    }
    pz_sanitizer_look_back();
}

bool pz_side_thread_start(void)
{
    if (own.thread.handle)
        return true;
    own.thread.run = serve;
    return pz_os_thread_start(&own.thread);
}

void pz_side_thread_offer(void (*job)(void))
{
    if (pz_load(&own.is_busy))
        return;
    if (!pz_side_thread_start()) {
        job();
        return;
    }
    own.job = job;
    announce(true);
}

void pz_side_thread_run(void (*job)(void))
{
    await(false);
    pz_side_thread_offer(job);
    await(false);
}

bool pz_side_thread_exists(void)
{
    return own.thread.handle != 0;
}

bool pz_side_thread_is_busy(void)
{
    return pz_load(&own.is_busy);
}

uint64_t pz_side_thread_cpu_ns(void)
{
    return pz_peek(&own.cpu_ns);
}

void pz_side_thread_end(void)
{
    if (!own.thread.handle)
        return;
    await(false);
    own.job = NULL;
    announce(true);
    pz_os_thread_finish(&own.thread, true);
    own.thread.handle = 0;
    own.is_busy = false;
}

/* Jobs allocate, and the sanitizers' allocator would stay locked in the child. */
void pz_side_thread_before_fork(void)
{
    if (!__lsan_ignore_object)
        return;
    pz_add(&own.forkers, 1U);
    for (int naps = 0; naps < FORK_NAPS && pz_add(&own.is_in_job, 0U) != 0; naps++)
        pz_os_sleep_us(FORK_NAP_US);
}

void pz_side_thread_after_fork(void)
{
    if (__lsan_ignore_object)
        pz_add(&own.forkers, -1U);
}

void pz_side_thread_forget(void)
{
    memset(&own, 0, sizeof own);
}
