/* SPDX-License-Identifier: MIT */
/* Turns a run of events into spans, by keeping the stack of open zones. */
#ifndef PZ_STORE_READ_WALK_H
#define PZ_STORE_READ_WALK_H

#include "store/format/events.h"

typedef struct pz_walk_frame {
    int64_t start, id;
    uint64_t child_time;
    const uint64_t *arguments;
    uint32_t site;
    /* A digest's own: the zone's call path, and the box that zones at this depth last went to. */
    uint32_t path;
    struct pz_box *box;
    int64_t box_until; /* it takes zones that end before this */
    uint64_t box_shorter_than;
} pz_walk_frame;

/** The counts of a zone's children so far. `sums` holds only the slots in `summed`. */
typedef struct pz_child_counts {
    uint32_t unmeasured, summed;
    uint64_t sums[PZ_TRACE_COUNTERS_MAX];
} pz_child_counts;

typedef struct pz_walk {
    const pz_events *events;
    const uint64_t *word;
    uint32_t at, depth, capacity;
    int64_t next_id;
    /* frames[0] stands for the track, so every zone has a parent; the innermost is at `depth`. */
    pz_walk_frame *frames;
    pz_child_counts *child_counts; /* beside `frames`; NULL in a run with no counters */
} pz_walk;

void pz_walk_start(pz_walk *walk, const pz_events *events);
void pz_walk_clear(pz_walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_walk, pz_walk_clear)

/** Empties `events`, the run that was walked to its end, so that it starts from there. */
void pz_walk_carry_over(const pz_walk *walk, pz_events *events);

/** Call it right after the step that gave a span with counters. */
static inline const pz_child_counts *pz_walk_child_counts(const pz_walk *walk)
{
    static const pz_child_counts none;
    return walk->events->ops[walk->at - 1] & PZ_RUN_SPAN ? &none
                                                         : &walk->child_counts[walk->depth + 1];
}

void pz_walk_grow(pz_walk *walk);
void pz_walk_amend(pz_walk *walk, uint32_t op, uint32_t depth);
void pz_walk_pass_counts_up(pz_child_counts *parent, const uint64_t *counter_words);

static inline const uint64_t *pz_walk_take_arguments(pz_walk *walk, uint32_t op)
{
    if (!(op & PZ_RUN_HAS_ARGUMENTS))
        return NULL;
    const uint64_t *words = walk->word;
    walk->word += pz_arguments_word_count(words);
    return words;
}

static inline const uint64_t *pz_walk_take_counters(pz_walk *walk, uint32_t op)
{
    if (!(op & PZ_RUN_HAS_COUNTERS))
        return NULL;
    const uint64_t *words = walk->word;
    walk->word += pz_counters_word_count(words);
    return words;
}

/** The zone of that frame as a complete span that ends at `time`. */
static inline pz_span pz_walk_span(const pz_walk *walk, const pz_walk_frame *zone, int64_t time)
{
    int64_t duration = MAX(time - zone->start, 0);
    return (pz_span){
        .start = time - duration,
        .duration = duration,
        .self = duration - (int64_t)MIN(zone->child_time, (uint64_t)duration),
        .id = zone->id,
        .parent = zone[-1].id,
        .site = zone->site,
        .depth = (uint16_t)(zone - walk->frames - 1),
        .argument_words = zone->arguments,
    };
}

/** Ends the innermost zone, of which there must be one. */
static inline void pz_walk_end(pz_walk *walk, int64_t time, uint16_t flags,
                               const uint64_t *counter_words, pz_span *span)
{
    /* Field by field: a whole struct is built on the stack, and copying that stalls. */
    pz_span ended = pz_walk_span(walk, &walk->frames[walk->depth--], time);
    span->start = ended.start;
    span->duration = ended.duration;
    span->self = ended.self;
    span->id = ended.id;
    span->parent = ended.parent;
    span->site = ended.site;
    span->depth = ended.depth;
    span->argument_words = ended.argument_words;
    span->flags = flags;
    span->counter_words = counter_words;
    walk->frames[walk->depth].child_time += (uint64_t)span->duration;
    if (walk->child_counts)
        pz_walk_pass_counts_up(&walk->child_counts[walk->depth], counter_words);
}

PZ_HOT void pz_walk_begin(pz_walk *walk, pz_walk_frame *zone, uint32_t op, int64_t time)
{
    zone->start = time;
    zone->child_time = 0;
    zone->site = op >> PZ_RUN_SHIFT;
    zone->id = walk->next_id++;
    zone->arguments = pz_walk_take_arguments(walk, op);
}

/**
 * Takes the next event, of which there must be one. True if it ended a span; if not, a zone began
 * and is the innermost frame, or one was amended, or there was nothing to end.
 */
PZ_HOT bool pz_walk_step(pz_walk *walk, pz_span *span)
{
    uint32_t op = walk->events->ops[walk->at];
    int64_t time = walk->events->times[walk->at++];

    if (op & PZ_RUN_BEGIN) {
        if (++walk->depth == walk->capacity)
            pz_walk_grow(walk);
        pz_walk_begin(walk, &walk->frames[walk->depth], op, time);
        if (walk->child_counts)
            walk->child_counts[walk->depth].unmeasured = walk->child_counts[walk->depth].summed = 0;
        return false;
    }
    if (op & PZ_RUN_SPAN) {
        int64_t duration = (int64_t)*walk->word++;
        uint64_t lane_and_flags = *walk->word++;
        if (PZ_UNLIKELY(lane_and_flags & PZ_RUN_AMENDS)) {
            pz_walk_amend(walk, op, (uint16_t)(lane_and_flags >> 8));
            return false;
        }
        *span = (pz_span){time - duration,
                          duration,
                          duration,
                          walk->next_id++,
                          .site = op >> PZ_RUN_SHIFT,
                          .depth = (uint16_t)(lane_and_flags >> 8),
                          .flags = (uint8_t)lane_and_flags};
        span->argument_words = pz_walk_take_arguments(walk, op);
        span->counter_words = pz_walk_take_counters(walk, op);
        return true;
    }
    const uint64_t *counter_words = pz_walk_take_counters(walk, op);
    if (walk->depth == 0)
        return false;
    pz_walk_end(walk, time, (uint16_t)(op >> PZ_RUN_SHIFT), counter_words, span);
    return true;
}

/** For a run whose open zones go on in the next chunk. */
#define PZ_STILL_OPEN INT64_MIN

/** The next span. After the events come the open zones, unfinished at `close_at` if it is a time.
 */
bool pz_walk_next(pz_walk *walk, int64_t close_at, pz_span *span);

/** Takes every event that is left. */
void pz_walk_finish(pz_walk *walk);

#endif
