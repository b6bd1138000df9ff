/* SPDX-License-Identifier: MIT */
/* Finds the event of another thread that the next one must follow, and moves the next behind it. */
#include "ingest/handover.h"

#include <string.h>

#include "ingest/kinds/async.h"
#include "ingest/kinds/locks.h"
#include "ingest/kinds/memory.h"

enum {
    CLOCK_SKEW_NS = 1000, /* a release that is later than this was not what freed the lock */
    /* These keep the work for each event constant, even if the stream makes no sense. */
    LOOK_AHEAD = 256,
    MOVES_MAX = 16
};

/*
 * A lock that is held must be released first. If it is free, another thread's whole hold may still
 * lie in this tick, and that goes first unless this one ends there too.
 */
static size_t find_release(pz_stream *stream, const pz_merged_event *events, size_t count)
{
    const pz_merged_event *taking = events;
    uint32_t rival = pz_locks_rival(stream, taking);
    int64_t until = taking->time + (rival ? CLOCK_SKEW_NS : 0);
    for (size_t i = 1; i < count && events[i].time <= until; i++) {
        if (events[i].op != PZ_OP_LOCK_RELEASE || events[i].subject != taking->subject)
            continue;
        if (!rival)
            return events[i].thread == taking->thread ? 0 : i;
        if (events[i].thread == rival)
            return i;
    }
    return 0;
}

/*
 * An event that opens what is already open, or closes what is not, must follow its opposite. Only
 * from the same tick: a free of an unknown address is common, and then so is its reuse.
 */
static size_t find_opposite(pz_stream *stream, const pz_merged_event *events, size_t count,
                            pz_op open, pz_op close,
                            bool (*is_open)(pz_stream *, const pz_merged_event *))
{
    bool opens = events->op == open;
    for (size_t i = 1; i < count && events[i].ticks == events->ticks; i++) {
        if (events[i].op == (opens ? close : open) && events[i].subject == events->subject &&
            events[i].thread != events->thread)
            return is_open(stream, events) == opens ? i : 0;
    }
    return 0;
}

/* 0 if the first event need not wait. */
static size_t find_cause(pz_stream *stream, const pz_merged_event *events, size_t count)
{
    switch (events->op) {
    case PZ_OP_LOCK_ACQUIRE:
    case PZ_OP_LOCK_DESTROY:
        return find_release(stream, events, count);
    case PZ_OP_ALLOC:
    case PZ_OP_FREE:
        return find_opposite(stream, events, count, PZ_OP_ALLOC, PZ_OP_FREE, pz_memory_is_live);
    case PZ_OP_ASYNC_BEGIN:
    case PZ_OP_ASYNC_END:
        return find_opposite(stream, events, count, PZ_OP_ASYNC_BEGIN, PZ_OP_ASYNC_END,
                             pz_async_is_open);
    default:
        return 0;
    }
}

static void move_thread_behind(pz_merged_event *events, size_t cause)
{
    pz_merged_event moved[LOOK_AHEAD];
    uint32_t thread = events->thread;
    size_t moved_count = 0;
    for (size_t i = 0; i <= cause; i++) {
        if (events[i].thread == thread)
            moved[moved_count++] = events[i];
        else
            events[i - moved_count] = events[i];
    }
    memcpy(events + cause + 1 - moved_count, moved, moved_count * sizeof *moved);
}

void pz_handover_order(pz_stream *stream, pz_merged_event *events, size_t count)
{
    for (int moves = 0; moves < MOVES_MAX; moves++) {
        size_t cause = find_cause(stream, events, MIN(count, LOOK_AHEAD));
        if (cause == 0)
            return;
        move_thread_behind(events, cause);
    }
}
