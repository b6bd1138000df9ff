/* SPDX-License-Identifier: MIT */
/*
 * Tells glibc's locks, conditions, semaphores and joins apart, by how each calls futex(2) and by
 * the memory around the word. What fits none of them stays a plain futex, whose waker is found too.
 */
#include <linux/futex.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "observe/observer.h"
#include "observe/waits/blocked_call.h"

enum {
    WORDS_BEFORE = 12,
    WORDS_AFTER = 8,
    WAITERS_MAX = 1 << 16,
    CONTENDED = 2,   /* a mutex's word while threads wait */
    MUTEX_OWNER = 2, /* the rest are indexes of words */
    MUTEX_USERS = 3,
    RWLOCK_PHASE = 2,   /* a futex, on which readers and the next writer wait */
    RWLOCK_WRITERS = 3, /* a futex, on which the other writers wait */
    RWLOCK_PADDING = 4, /* two words */
    RWLOCK_OWNER = 6,
    CONDITION_SIGNALS = 10, /* two futexes, which follow the count of waiters */
    CONDITION_SIGNALS_2_41 = 8
};

typedef struct futex_call {
    const pz_mappings *memory;
    const uint32_t *word; /* within a copy of the memory around it */
    uint32_t expected;
    int command;
} futex_call;

static bool is_thread_of(const pz_mappings *memory, uint32_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/task/%u", memory->pid, tid);
    return tid && access(path, F_OK) == 0;
}

static bool name_call(pz_blocked_call *call, pz_wait_kind kind, const char *name, int words_before)
{
    call->kind = kind;
    call->variable = call->futex - (uint64_t)words_before * sizeof(uint32_t);
    snprintf(call->name, sizeof call->name, "%s", name);
    return true;
}

static bool is_mutex(const futex_call *futex, pz_blocked_call *call)
{
    const uint32_t *word = futex->word;
    /* A robust or priority-inheriting mutex has its owner in the word itself. */
    if (futex->command == FUTEX_LOCK_PI ||
        (futex->expected & FUTEX_WAITERS && word[MUTEX_OWNER] &&
         word[MUTEX_OWNER] == (futex->expected & FUTEX_TID_MASK)))
        call->owner_word = call->futex;
    else if (futex->expected == CONTENDED && call->futex % 8 == 0 &&
             word[MUTEX_USERS] - 1 < WAITERS_MAX &&
             (call->is_shared ? word[MUTEX_OWNER] != 0
                              : is_thread_of(futex->memory, word[MUTEX_OWNER])))
        call->owner_word = call->futex + MUTEX_OWNER * sizeof *word;
    return call->owner_word && name_call(call, PZ_WAIT_LOCK, "pthread_mutex_lock", 0);
}

/* The kernel clears the word, which holds the thread's tid, when the thread has ended. */
static bool is_join(const futex_call *futex, pz_blocked_call *call)
{
    if (!call->is_shared || futex->expected <= 3 || !is_thread_of(futex->memory, futex->expected))
        return false;
    name_call(call, PZ_WAIT_THREAD, "pthread_join", 0);
    call->awaited = futex->expected;
    call->futex = call->variable = 0;
    return true;
}

static bool is_rwlock(const futex_call *futex, pz_blocked_call *call)
{
    int index = call->futex % 8 ? RWLOCK_WRITERS : RWLOCK_PHASE;
    const uint32_t *lock = futex->word - index;
    bool has_writer = lock[0] & 2; /* that holds it, or is next */
    if (futex->expected - 2 > 1 || !has_writer || lock[RWLOCK_PADDING] ||
        lock[RWLOCK_PADDING + 1] || lock[RWLOCK_PHASE] > 3 || lock[RWLOCK_WRITERS] > 3)
        return false;
    bool reads = index == RWLOCK_PHASE && futex->expected == 3;
    name_call(call, PZ_WAIT_LOCK, reads ? "pthread_rwlock_rdlock" : "pthread_rwlock_wrlock", index);
    call->owner_word = call->variable + RWLOCK_OWNER * sizeof *lock;
    return true;
}

/* Its value, its count of waiters, and whether it is shared. */
static bool is_semaphore(const futex_call *futex, pz_blocked_call *call)
{
    return futex->expected == 0 && call->futex % 8 == 0 && futex->word[1] - 1 < WAITERS_MAX &&
           futex->word[2] == (call->is_shared ? FUTEX_PRIVATE_FLAG : 0) &&
           name_call(call, PZ_WAIT_SEMAPHORE, "sem_wait", 0);
}

/* A condition starts with two 64-bit counts of waiters: all so far, and those that have left. */
static bool starts_condition(const uint32_t *words)
{
    return words[0] >= 2 && words[1] == words[3] && words[0] - words[2] < 2 * WAITERS_MAX;
}

static bool is_condition(const futex_call *futex, pz_blocked_call *call)
{
    int group = call->futex % 8 != 0;
    const uint32_t *signals = futex->word - group;
    uint32_t waiters = signals[-1] >> 3;
    /* Before 2.41, glibc also counted each group's sleepers, in twos. */
    bool is_older = futex->expected == 0 && starts_condition(signals - CONDITION_SIGNALS) &&
                    signals[4 + group - CONDITION_SIGNALS] >= 2;
    if (waiters - 1 >= WAITERS_MAX ||
        !(is_older || starts_condition(signals - CONDITION_SIGNALS_2_41)))
        return false;
    return name_call(call, PZ_WAIT_CONDITION,
                     call->arguments[3] ? "pthread_cond_timedwait" : "pthread_cond_wait",
                     group + (is_older ? CONDITION_SIGNALS : CONDITION_SIGNALS_2_41));
}

static uint64_t deadline_of(const futex_call *futex, const pz_blocked_call *call, uint64_t since_ns)
{
    uint64_t time = pz_read_timespec(futex->memory, call->arguments[3]);
    if (!time || futex->command == FUTEX_WAIT)
        return time ? since_ns + time : 0;

    struct timespec now;
    bool is_wall = call->arguments[1] & FUTEX_CLOCK_REALTIME || futex->command == FUTEX_LOCK_PI;
    clock_gettime(is_wall ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
    return pz_observer_now_ns() + time -
           ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

void pz_futex_describe(const pz_mappings *memory, uint64_t since_ns, pz_blocked_call *call)
{
    uint32_t around[WORDS_BEFORE + WORDS_AFTER] = {0};
    int operation = (int)call->arguments[1];
    futex_call futex = {memory, around + WORDS_BEFORE, (uint32_t)call->arguments[2],
                        operation & FUTEX_CMD_MASK};

    call->kind = PZ_WAIT_FUTEX;
    call->futex = call->variable = call->arguments[0];
    call->is_shared = !(operation & FUTEX_PRIVATE_FLAG);
    call->deadline_ns = deadline_of(&futex, call, since_ns);

    size_t before_bytes = WORDS_BEFORE * sizeof *around;
    if (!pz_mappings_read(memory, call->futex - before_bytes, around, sizeof around))
        pz_mappings_read(memory, call->futex, around + WORDS_BEFORE, sizeof around - before_bytes);
    if (is_mutex(&futex, call) || is_join(&futex, call))
        return;
    bool is_as_glibc_calls = futex.command == FUTEX_WAIT_BITSET &&
                             (operation & FUTEX_CLOCK_REALTIME || call->arguments[3]);
    if (is_as_glibc_calls && !is_rwlock(&futex, call) && !is_semaphore(&futex, call))
        is_condition(&futex, call);
}

uint32_t pz_futex_owner(const pz_mappings *memory, const pz_blocked_call *call)
{
    uint32_t owner = 0;
    if (call->owner_word)
        pz_mappings_read(memory, call->owner_word, &owner, sizeof owner);
    return owner & FUTEX_TID_MASK;
}
