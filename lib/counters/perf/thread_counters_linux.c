/* SPDX-License-Identifier: MIT */
/* Gives each thread a slot in each set, and takes it back at exit, at close and after fork. */
#include "counters/perf/thread_counters.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    CACHE_LINE_BYTES = 64,
    LOCK_NAP_NS = 50000
};

_Thread_local pz_counter_thread pz_this_counter_thread __attribute__((tls_model("initial-exec")));

static pz_counters_backend *open_sets;
static atomic_flag open_sets_lock = ATOMIC_FLAG_INIT;
static _Atomic uint64_t last_id;
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

/* Not a pthread mutex, which `record --locks` would show as one of the program's. */
static void lock_sets(void)
{
    pz_this_counter_thread.busy = true;
    while (atomic_flag_test_and_set_explicit(&open_sets_lock, memory_order_acquire))
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = LOCK_NAP_NS}, NULL);
}

static void unlock_sets(void)
{
    atomic_flag_clear_explicit(&open_sets_lock, memory_order_release);
    pz_this_counter_thread.busy = false;
}

static pz_thread_counters *slot_at(const pz_counters_backend *backend, size_t slot)
{
    return (pz_thread_counters *)(backend->slots + slot * backend->slot_bytes);
}

static void open_events(const pz_counter_plan *plan, pz_thread_counters *counters)
{
    for (unsigned i = 0; i < plan->group_count; i++) {
        pz_counter_group_start(&plan->groups[i], &counters->groups[i].events);
        counters->groups[i].idle_since_switches = PZ_COUNT_NONE;
    }
    for (unsigned i = 0; i < plan->ring_count; i++)
        pz_fault_ring_open(&plan->ring_codes[i], &counters->rings[i]);
    pz_switch_watch_open(plan, &counters->watch);
    counters->generation = ++last_id;
}

static void free_slot(pz_counters_backend *backend, size_t slot, bool unmap)
{
    pz_thread_counters *counters = slot_at(backend, slot);

    for (unsigned i = 0; i < backend->plan.group_count; i++)
        pz_counter_group_close(&counters->groups[i].events, unmap);
    for (unsigned i = 0; i < backend->plan.ring_count; i++)
        pz_fault_ring_close(&counters->rings[i], unmap);
    pz_switch_watch_close(&counters->watch, unmap);
    backend->owners[slot] = 0;
}

/* The slots of the thread `owner`, or of every thread if that is 0. */
static void free_slots(pz_counters_backend *backend, uint64_t owner, bool unmap)
{
    for (size_t slot = 0; slot < PZ_COUNTER_THREADS_MAX; slot++) {
        uint64_t holder = backend->owners[slot];
        if (holder && (!owner || holder == owner))
            free_slot(backend, slot, unmap);
    }
}

static void free_in_all_sets(uint64_t owner, bool unmap)
{
    memset(pz_this_counter_thread.cache, 0, sizeof pz_this_counter_thread.cache);
    for (pz_counters_backend *backend = open_sets; backend; backend = backend->next)
        free_slots(backend, owner, unmap);
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    lock_sets();
    free_in_all_sets(pz_this_counter_thread.id, true);
    unlock_sets();
}

/* The descriptors would go on counting the parent, and the pages are not mapped here. */
static void in_forked_child(void)
{
    free_in_all_sets(0, false);
    unlock_sets();
}

static void install_handlers(void)
{
    has_exit_key = pthread_key_create(&exit_key, at_thread_exit) == 0;
    pthread_atfork(lock_sets, unlock_sets, in_forked_child);
}

/* A plug-in that holds the static library may be unloaded before the threads that used it exit. */
__attribute__((destructor)) static void remove_exit_handler(void)
{
    if (atomic_exchange(&has_exit_key, false))
        pthread_key_delete(exit_key);
}

bool pz_thread_counters_register(pz_counters_backend *backend)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);

    size_t bytes = sizeof(pz_thread_counters) + backend->plan.group_count * sizeof(pz_thread_group);
    backend->slot_bytes = (bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
    backend->slots =
        mmap(NULL, backend->slot_bytes * PZ_COUNTER_THREADS_MAX, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (backend->slots == MAP_FAILED)
        return false;
    madvise(backend->slots, backend->slot_bytes * PZ_COUNTER_THREADS_MAX, MADV_NOHUGEPAGE);

    lock_sets();
    backend->next = open_sets;
    open_sets = backend;
    unlock_sets();
    return true;
}

void pz_thread_counters_unregister(pz_counters_backend *backend)
{
    lock_sets();
    pz_counters_backend **link = &open_sets;
    while (*link != backend)
        link = &(*link)->next;
    *link = backend->next;
    free_slots(backend, 0, true);
    unlock_sets();
    munmap(backend->slots, backend->slot_bytes * PZ_COUNTER_THREADS_MAX);
}

static pz_thread_counters *find_or_open(pz_counters_backend *backend, uint64_t thread_id)
{
    for (size_t slot = 0; slot < PZ_COUNTER_THREADS_MAX; slot++)
        if (atomic_load_explicit(&backend->owners[slot], memory_order_relaxed) == thread_id)
            return slot_at(backend, slot);

    for (size_t slot = 0; slot < PZ_COUNTER_THREADS_MAX; slot++) {
        uint64_t nobody = 0;
        if (backend->owners[slot] ||
            !atomic_compare_exchange_strong(&backend->owners[slot], &nobody, thread_id))
            continue;
        if (has_exit_key)
            pthread_setspecific(exit_key, &pz_this_counter_thread);
        /* Writing all of it also takes the slot's page faults now, and not inside a region. */
        memset(slot_at(backend, slot), 0, backend->slot_bytes);
        open_events(&backend->plan, slot_at(backend, slot));
        return slot_at(backend, slot);
    }
    pz_counters_log("more than %d threads use one set", PZ_COUNTER_THREADS_MAX);
    return NULL;
}

pz_thread_counters *pz_thread_counters_find(pz_counters *set)
{
    pz_counter_thread *thread = &pz_this_counter_thread;
    if (thread->busy)
        return NULL;
    thread->busy = true;
    atomic_signal_fence(memory_order_seq_cst);

    int saved_errno = errno;
    if (!thread->id)
        thread->id = ++last_id;
    pz_thread_counters *counters = find_or_open(set->backend, thread->id);
    errno = saved_errno;

    size_t entry = set->serial % PZ_THREAD_CACHE_ENTRIES;
    thread->cache[entry].serial = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread->cache[entry].counters = counters;
    atomic_signal_fence(memory_order_seq_cst);
    thread->cache[entry].serial = set->serial;
    thread->busy = false;
    return counters;
}
