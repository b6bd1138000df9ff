/* SPDX-License-Identifier: MIT */
/*
 * Breakpoints are few and not free, so they go to the newest waits and the threads that ran last,
 * and each thread has an allowance for what they cost it.
 */
#include "observe/waits/watches.h"

#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "observe/waits/peers.h"

enum {
    WATCHED_WAITS_MAX = 16,
    WATCHED_THREADS_MAX = 32,
    RANKS = 5,
    /* A watched thread loses about this much, and at most one part in THREAD_SHARE of its time. */
    SWITCH_COST_NS = 2500,
    HIT_COST_NS = 7000,
    SETTING_COST_NS = 10000,
    THREAD_SHARE = 400
};

#define THREAD_ALLOWANCE_NS (4 * PZ_MS)
#define YOUNGEST_WATCHED_NS (1 * PZ_MS)
#define LINGER_NS (100 * PZ_MS) /* the same wait is likely to come again */

/* clang-format off */
enum { NO_FUNCTION, WRITE, WRITEV, SEND, SENDTO, SENDMSG, READ, READV, RECV, RECVFROM, RECVMSG,
       CLOSE, FLOCK, FCNTL, CONNECT, SENDTO_PORT, KILL, FUNCTION_COUNT };
static const char *const function_names[FUNCTION_COUNT] = {
    "", "write", "writev", "send", "sendto", "sendmsg", "read", "readv", "recv", "recvfrom",
    "recvmsg", "close", "flock", "fcntl", "connect", "sendto", "kill"};
/* The argument that says whom a call is for; for most, the first. */
static const int telling_arguments[FUNCTION_COUNT] = {[CONNECT] = 1, [SENDTO_PORT] = 4};
/* clang-format on */

/* What would end a wait on a descriptor, the likeliest first. */
static const uint8_t *functions_that_end(const pz_observed_wait *wait)
{
    static const uint8_t of_way[][RANKS] = {
        [PZ_BY_CONNECTING] = {CONNECT}, [PZ_BY_DATAGRAM] = {SENDTO_PORT}, [PZ_BY_SIGNAL] = {KILL}};
    static const uint8_t unlocking[RANKS] = {FLOCK, FCNTL, CLOSE};
    static const uint8_t of_pipe[2][RANKS] = {{WRITE, CLOSE, WRITEV}, {READ, CLOSE, READV}};
    static const uint8_t of_socket[2][RANKS] = {{WRITE, SEND, SENDMSG, SENDTO, WRITEV},
                                                {READ, RECV, RECVMSG, RECVFROM, READV}};
    static const uint8_t of_eventfd[2][RANKS] = {{WRITE}, {READ}};
    const pz_blocked_call *call = &wait->call;

    if (wait->peers.way != PZ_BY_HOLDING_THE_OTHER_END)
        return of_way[wait->peers.way];
    if (call->kind == PZ_WAIT_FILE_LOCK)
        return unlocking;
    if (call->kind == PZ_WAIT_EVENT && call->descriptor_count == 1)
        return of_eventfd[call->wants_room];
    return (call->kind == PZ_WAIT_PIPE ? of_pipe : of_socket)[call->wants_room];
}

static void find_functions(pz_watches *watches)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    watches->has_sought_functions = true;
    if (!libc)
        return;
    for (int i = WRITE; i < FUNCTION_COUNT; i++)
        watches->functions[i] = (uintptr_t)dlsym(libc, function_names[i]);
    dlclose(libc);
    pz_proc_place_of((uint32_t)gettid(), watches->functions[WRITE], &watches->libc_place);
}

/* 0 unless the thread's program has the same C library as we have. */
static uint64_t address_of_function(pz_watches *watches, pz_observed_thread *thread, int function)
{
    pz_thread_waits *own = &thread->waits;
    if (!watches->has_sought_functions)
        find_functions(watches);
    if (!watches->functions[function])
        return 0;
    if (!own->has_our_libc && own->libc_sought_at != thread->process->mappings.count) {
        uint64_t address = pz_proc_address_of(thread->tid, &watches->libc_place);
        own->libc_sought_at = thread->process->mappings.count;
        own->has_our_libc = address != 0;
        own->libc_shift = address - watches->functions[WRITE];
    }
    return own->has_our_libc ? watches->functions[function] + own->libc_shift : 0;
}

static void charge_hits(pz_watch *watch)
{
    if (!watch->thread)
        return;
    uint32_t hits = pz_breakpoint_hit_count(&watch->breakpoint);
    watch->thread->waits.allowance.used_ns += (int64_t)(hits - watch->charged_hits) * HIT_COST_NS;
    watch->charged_hits = hits;
}

static void release(pz_watch *watch)
{
    charge_hits(watch);
    for (int i = 0; watch->thread && i < PZ_THREAD_WATCHES_MAX; i++)
        if (watch->thread->waits.watches[i] == watch)
            watch->thread->waits.watches[i] = NULL;
    pz_breakpoint_clear(&watch->breakpoint);
    *watch = (pz_watch){0};
}

static bool is_spent(const pz_watch *watch)
{
    return pz_breakpoint_hit_count(&watch->breakpoint) == PZ_BREAKPOINT_HITS_MAX;
}

/* The thread's place for a new watch: an empty one, or else the one that was wanted longest ago. */
static pz_watch **place_in_thread(pz_observed_thread *thread, uint64_t now_ns)
{
    pz_watch **best = NULL;
    for (int i = 0; i < PZ_THREAD_WATCHES_MAX; i++) {
        pz_watch **place = &thread->waits.watches[i];
        if (!*place)
            return place;
        if ((*place)->wanted_ns < (best ? (*best)->wanted_ns : now_ns))
            best = place;
    }
    return best;
}

/* Likewise among all. A free entry was never wanted. */
static pz_watch *place_in_all(pz_watches *watches, uint64_t now_ns)
{
    pz_watch *best = NULL;
    for (pz_watch *watch = watches->items; watch < watches->items + PZ_WATCHES_MAX; watch++)
        if (watch->wanted_ns < (best ? best->wanted_ns : now_ns))
            best = watch;
    return best;
}

static void set(pz_watches *watches, pz_watch wanted)
{
    pz_watch **place = place_in_thread(wanted.thread, wanted.wanted_ns);
    pz_watch *watch = !place ? NULL : *place ? *place : place_in_all(watches, wanted.wanted_ns);
    if (!watch)
        return;
    release(watch);
    wanted.thread->waits.allowance.used_ns += SETTING_COST_NS;
    int error = pz_breakpoint_set(&wanted.breakpoint, wanted.tid, wanted.address, wanted.function,
                                  telling_arguments[wanted.function]);
    if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
        watches->refusal = error;
    if (error)
        return;
    wanted.set_ns = pz_observer_now_ns();
    *watch = wanted;
    *place = watch;
}

/* Keeps the watch if the thread has it, and otherwise gives false. */
static bool keep(const pz_watch *wanted, uint64_t wait_age_ns)
{
    const pz_thread_waits *own = &wanted->thread->waits;
    for (int i = 0; i < PZ_THREAD_WATCHES_MAX; i++) {
        pz_watch *watch = own->watches[i];
        if (!watch || watch->address != wanted->address || watch->function != wanted->function)
            continue;
        /* A thread that calls write() all the time must not pay for each idle thread's wait. */
        if (is_spent(watch) && wait_age_ns < PZ_IDLE_NS &&
            pz_allowance_covers(&own->allowance, THREAD_ALLOWANCE_NS,
                                watch->function ? 0 : wait_age_ns)) {
            release(watch);
            return false;
        }
        watch->wanted_ns = wanted->wanted_ns;
        return true;
    }
    return false;
}

typedef struct update {
    pz_watches *watches;
    uint64_t now_ns;
    const pz_allowance *allowance;
    pz_observed_thread *threads[WATCHED_THREADS_MAX]; /* the last to run comes first */
    uint32_t thread_count;
} update;

static void watch_for(update *u, const pz_observed_wait *wait, int rank)
{
    const pz_blocked_call *call = &wait->call;
    int function = call->futex ? NO_FUNCTION : functions_that_end(wait)[rank];
    uint64_t age_ns = u->now_ns - wait->start_ns;
    bool may_set =
        !u->watches->refusal && pz_allowance_covers(u->allowance, PZ_OBSERVER_ALLOWANCE_NS, age_ns);

    for (uint32_t i = 0; i < u->thread_count && (call->futex ? rank == 0 : function); i++) {
        pz_observed_thread *thread = u->threads[i];
        const pz_observed_wait *its_wait = thread->waits.wait;
        const pz_peer *peer = pz_wait_peer(wait, thread->process->pid);
        bool waits_too = its_wait && call->futex && its_wait->call.futex == call->futex;
        if (!peer || thread == wait->thread || waits_too ||
            !pz_allowance_covers(&thread->waits.allowance, THREAD_ALLOWANCE_NS, age_ns))
            continue;
        pz_watch wanted = {.thread = thread,
                           .tid = thread->tid,
                           .pid = peer->pid,
                           .address = function ? address_of_function(u->watches, thread, function)
                                               : peer->futex,
                           .function = function,
                           .wanted_ns = u->now_ns};
        if (wanted.address && !keep(&wanted, age_ns) && may_set)
            set(u->watches, wanted);
    }
}

static uint64_t last_ran_ns(const pz_observed_thread *thread)
{
    return thread->state.state == PZ_SWITCH_BLOCKED ? thread->state.monotonic_ns : UINT64_MAX;
}

static void choose_threads(update *u, const pz_tasks *tasks)
{
    for (pz_observed_thread *thread = tasks->first; thread; thread = thread->next) {
        if (thread->is_ours)
            continue;
        pz_allowance_refill(&thread->waits.allowance, u->now_ns, THREAD_SHARE);
        uint32_t at = u->thread_count;
        u->thread_count += at < WATCHED_THREADS_MAX;
        for (; at > 0 && last_ran_ns(u->threads[at - 1]) < last_ran_ns(thread); at--)
            if (at < WATCHED_THREADS_MAX)
                u->threads[at] = u->threads[at - 1];
        if (at < WATCHED_THREADS_MAX)
            u->threads[at] = thread;
    }
}

static void release_if_stale(pz_watch *watch, uint64_t now_ns)
{
    bool may_linger = !watch->thread ||
                      pz_allowance_covers(&watch->thread->waits.allowance, THREAD_ALLOWANCE_NS, 0);
    if (now_ns - watch->wanted_ns > (may_linger ? LINGER_NS : 0))
        release(watch);
}

/* A lock that names its owner needs a watch only to tell its release from the end of a deadlock. */
static bool needs_watches(const pz_observed_wait *wait, uint64_t now_ns)
{
    return wait->peers.count > 0 && (!wait->owner || now_ns - wait->start_ns >= PZ_LONG_WAIT_NS) &&
           (wait->is_presumed || now_ns - wait->start_ns >= YOUNGEST_WATCHED_NS);
}

/* Each wait gets its likeliest watch before any gets its second. */
static void watch_for_newest(update *u, const pz_tasks *tasks, const pz_observed_wait *wait,
                             bool stalls)
{
    const pz_observed_wait *chosen[WATCHED_WAITS_MAX];
    uint32_t count = 0;

    for (; wait && count < WATCHED_WAITS_MAX; wait = wait->next)
        if (needs_watches(wait, u->now_ns) && pz_is_stall(u->now_ns - wait->start_ns) == stalls)
            chosen[count++] = wait;
    if (count > 0 && u->thread_count == 0)
        choose_threads(u, tasks);
    for (int rank = 0; rank < RANKS; rank++)
        for (uint32_t i = 0; i < count; i++)
            watch_for(u, chosen[i], rank);
}

void pz_watches_update(pz_watches *watches, const pz_tasks *tasks, const pz_observed_wait *first,
                       uint64_t now_ns, const pz_allowance *allowance)
{
    update u = {watches, now_ns, allowance};

    for (int i = 0; i < PZ_WATCHES_MAX; i++)
        charge_hits(&watches->items[i]);
    watch_for_newest(&u, tasks, first, true);
    watch_for_newest(&u, tasks, first, false);
    for (int i = 0; i < PZ_WATCHES_MAX; i++)
        if (watches->items[i].breakpoint.page)
            release_if_stale(&watches->items[i], now_ns);
}

void pz_watches_charge_switch(pz_observed_thread *thread)
{
    pz_watch *const *own = thread->waits.watches;
    if (own[0] || own[1] || own[2] || own[3])
        thread->waits.allowance.used_ns += SWITCH_COST_NS;
}

void pz_watches_end_thread(pz_observed_thread *thread)
{
    for (int i = 0; i < PZ_THREAD_WATCHES_MAX; i++)
        if (thread->waits.watches[i])
            thread->waits.watches[i]->thread = NULL;
}

void pz_watches_clear(pz_watches *watches)
{
    for (int i = 0; i < PZ_WATCHES_MAX; i++)
        pz_breakpoint_clear(&watches->items[i].breakpoint);
}

static bool is_for(const pz_watch *watch, const pz_observed_wait *wait)
{
    const pz_peer *peer = watch->breakpoint.page ? pz_wait_peer(wait, watch->pid) : NULL;
    if (!peer || wait->call.futex)
        return peer && peer->futex == watch->address;
    for (int rank = 0; watch->function && rank < RANKS; rank++)
        if (functions_that_end(wait)[rank] == watch->function)
            return true;
    return false;
}

/* By now the address may have been written over, which only loses a waker. */
static bool has_port(uint32_t tid, uint64_t address, uint32_t port)
{
    struct sockaddr_in start = {0};
    pz_mappings_read(&(pz_mappings){.reader = tid}, address, &start, sizeof start);
    return (start.sin_family == AF_INET || start.sin_family == AF_INET6) &&
           ntohs(start.sin_port) == port;
}

static bool is_aimed_at(const pz_observed_wait *wait, const pz_watch *watch, uint64_t argument)
{
    if (wait->peers.way == PZ_BY_SIGNAL)
        return (uint32_t)argument == wait->peers.target;
    if (wait->peers.way != PZ_BY_HOLDING_THE_OTHER_END)
        return has_port(watch->tid, argument, wait->peers.target);
    for (uint32_t i = 0; i < wait->peers.count; i++)
        if (wait->peers.items[i].pid == watch->pid && wait->peers.items[i].fd == (int)argument)
            return true;
    return false;
}

uint64_t pz_watch_last_act(const pz_watch *watch, const pz_observed_wait *wait, uint64_t from_ns,
                           uint64_t to_ns)
{
    if (watch->tid == wait->thread->tid || !is_for(watch, wait))
        return 0;
    for (uint32_t i = pz_breakpoint_hit_count(&watch->breakpoint); i-- > 0;) {
        pz_hit hit = pz_breakpoint_hit(&watch->breakpoint, i);
        if (from_ns <= hit.ns && hit.ns <= to_ns &&
            (!watch->function || is_aimed_at(wait, watch, hit.argument)))
            return hit.ns;
    }
    return 0;
}

bool pz_watches_cover(const pz_watches *watches, const pz_observed_wait *wait, uint32_t tid,
                      uint64_t from_ns)
{
    for (const pz_watch *watch = watches->items; watch < watches->items + PZ_WATCHES_MAX; watch++)
        if (watch->tid == tid && !watch->function && watch->set_ns < from_ns &&
            is_for(watch, wait) && !is_spent(watch))
            return true;
    return false;
}
