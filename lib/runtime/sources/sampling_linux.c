/* SPDX-License-Identifier: MIT */
/* The observer's records go into the process's own stream, among the definitions. */
#include "runtime/sources/sampling.h"

#include <unistd.h>

#include "observe/libdw.h"
#include "observe/observer.h"
#include "runtime/buffer/definitions.h"
#include "runtime/os/sanitizer.h"
#include "runtime/os/side_thread_linux.h"
#include "runtime/recording.h"
#include "runtime/ring/ring.h"
#include "runtime/send/sender.h"
#include "runtime/sources/modules.h"

/* Most fork children exec or exit sooner than this, and they pay nothing. */
#define FORK_DELAY_NS 20000000
/* The C library reserves this much address space for a thread that allocates. */
#define ARENA_BYTES ((size_t)128 << 20)

static struct {
    pz_observer *observer;
    pz_observer_options options;
    uint64_t due_ns; /* when the observer is to be opened; 0 if it is not */
    uint64_t start_ns, start_ticks;
    bool is_wanted, is_fork_child, has_told_of_libdw;
} own;

/* Sites and threads share the ring of definitions, and matter more than switches and waits. */
static bool definitions_are_crowded(void)
{
    const pz_buffer_header *header = pz_now.buffer.header;
    uint64_t freed = pz_load(&header->freed[PZ_SPACE_DEFINITIONS]);
    return pz_peek(&header->definitions_head) - freed > pz_now.buffer.definitions_bytes / 2;
}

/* The observer tells of threads late, and its times are in nanoseconds. */
static uint64_t ticks_at(uint64_t ns)
{
    uint64_t now_ticks = pz_ticks(), now_ns = pz_observer_now_ns();

    if (ns <= own.start_ns || ns >= now_ns)
        return ns <= own.start_ns ? own.start_ticks : now_ticks;
    return now_ticks - (uint64_t)((double)(now_ticks - own.start_ticks) * (double)(now_ns - ns) /
                                  (double)(now_ns - own.start_ns));
}

static bool send_record(void *context, uint64_t stream, pz_record *record)
{
    uint64_t *ticks = pz_record_ticks(record);

    (void)context, (void)stream;
    if (ticks)
        *ticks = ticks_at(*ticks);
    /* A thread that is left out now needs no room for its end, which must not be lost. */
    if ((record->kind == PZ_RECORD_SWITCHES || record->kind == PZ_RECORD_WAIT ||
         record->kind == PZ_RECORD_THREAD) &&
        definitions_are_crowded())
        return false;
    if (record->kind == PZ_RECORD_WAIT)
        pz_modules_refresh();
    if (record->kind == PZ_RECORD_SAMPLE) {
        if (pz_peek(&pz_now.paused))
            return true;
        if (!pz_libdw() && !own.has_told_of_libdw)
            pz_define_notice("sampled stacks are cut short, since libdw.so.1 cannot be loaded: "
                             "install it and link dynamically, or use `perfzone record`");
        own.has_told_of_libdw = true;
        pz_modules_refresh();
    }
    return pz_define(record);
}

static void open_observer(void)
{
    own.due_ns = 0;
    own.observer = pz_observer_open(&own.options);
}

static void observe(void)
{
    pz_sender_enlist_caller();
    if (own.due_ns && pz_os_monotonic_ns() >= own.due_ns)
        open_observer();
    if (own.observer)
        pz_observer_poll(own.observer);
}

void pz_sampling_start(const pz_settings *settings)
{
    bool omits_state = settings->flags & PZ_START_NO_THREAD_STATE;

    own.options = (pz_observer_options){
        PZ_OBSERVE_SELF, (uint32_t)getpid(),
        settings->flags & PZ_START_NO_SAMPLES ? 0 : settings->samples_per_second, send_record,
        .omits_thread_state = omits_state};
    own.has_told_of_libdw = false;
    own.start_ns = pz_observer_now_ns();
    own.start_ticks = pz_ticks();
    /* Starting a thread allocates, which is better done now than behind the program's back. */
    if (!own.is_fork_child)
        pz_side_thread_start();
    /* `record` observes from outside. */
    if (settings->output_kind == PZ_OUTPUT_RECORD && omits_state)
        pz_define(&(pz_record){PZ_RECORD_SWITCHES});
    if (settings->output_kind == PZ_OUTPUT_RECORD ||
        (own.options.samples_per_second == 0 && omits_state))
        return;
    if (!pz_os_can_spare(ARENA_BYTES)) {
        pz_define_notice("samples, waits and thread state are not recorded: the process's limit on "
                         "memory leaves no "
                         "room to unwind them; raise `ulimit -v`, or use `perfzone record`");
    } else if (own.is_fork_child) {
        own.due_ns = pz_os_monotonic_ns() + FORK_DELAY_NS;
        own.is_wanted = true;
    } else {
        /* Not on the sender: a dlclose() that waits for it holds the loader's lock. */
        pz_libdw_load();
        /* prctl(PR_TASK_PERF_EVENTS_DISABLE) stops the events that its caller has opened. */
        pz_side_thread_run(open_observer);
        own.is_wanted = own.observer != NULL;
    }
}

void pz_sampling_poll(void)
{
    /* A snapshot is to have the samples and waits of its last moments too. */
    if (own.is_wanted)
        (pz_history_is_wanted() ? pz_side_thread_run : pz_side_thread_offer)(observe);
}

bool pz_sampling_is_busy(void)
{
    return pz_side_thread_is_busy();
}

uint64_t pz_sampling_cpu_ns(void)
{
    return pz_side_thread_cpu_ns();
}

void pz_sampling_stop(void)
{
    pz_side_thread_end();
    own.is_wanted = false;
    pz_observer_close(own.observer);
    own.observer = NULL;
    own.due_ns = 0;
}

void pz_sampling_forget(void)
{
    own.is_wanted = false;
    /* It may be in mid-change, so it cannot be freed. That must not fail a host's leak check. */
    if (own.observer && __lsan_ignore_object)
        __lsan_ignore_object(own.observer);
    pz_observer_forget(own.observer);
    own.observer = NULL;
    own.due_ns = 0;
    own.is_fork_child = true;
}
