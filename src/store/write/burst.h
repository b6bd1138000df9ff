/* SPDX-License-Identifier: MIT */
/*
 * The fastest way to add zones to a track: a local copy of its cursors, which stays in registers.
 * It checks nothing and never grows the track. The caller keeps within the room that it shows,
 * keeps time in order, ends only open zones, and stays within PZ_DEPTH_MAX and PZ_TIME_MAX.
 */
#ifndef PZ_STORE_WRITE_BURST_H
#define PZ_STORE_WRITE_BURST_H

#include "store/write/writer.h"

typedef struct pz_burst {
    uint32_t *ops;
    int64_t *times;
    uint64_t *words;
    size_t count, room, word_count, word_room;
    int64_t next_id;
} pz_burst;

static inline pz_burst pz_burst_open(const pz_track *track)
{
    const pz_events *events = &track->events;
    return (pz_burst){events->ops,
                      events->times,
                      events->words,
                      events->count,
                      track->room,
                      events->word_count,
                      MAX(MIN(events->word_capacity, PZ_CHUNK_WORDS - 1), events->word_count),
                      pz_span_id(events->track, track->next_ordinal)};
}

/** `depth` is how many zones are open now. */
static inline void pz_burst_close(const pz_burst *burst, pz_track *track, uint32_t depth)
{
    if (burst->count > track->events.count)
        track->last_time = burst->times[burst->count - 1];
    track->events.count = (uint32_t)burst->count;
    track->events.word_count = (uint32_t)burst->word_count;
    track->next_ordinal = (uint64_t)(burst->next_id - pz_span_id(track->events.track, 0));
    track->depth = depth;
}

static inline void pz_burst_end(pz_burst *burst, int64_t time)
{
    burst->ops[burst->count] = PZ_RUN_END;
    burst->times[burst->count++] = time;
}

/** Gives the zone's id. With arguments, first put the site's shape and then each value. */
static inline int64_t pz_burst_begin(pz_burst *burst, uint32_t site, bool has_arguments,
                                     int64_t time)
{
    burst->ops[burst->count] =
        site << PZ_RUN_SHIFT | PZ_RUN_BEGIN | (has_arguments ? PZ_RUN_HAS_ARGUMENTS : 0);
    burst->times[burst->count++] = time;
    return burst->next_id++;
}

static inline void pz_burst_put_word(pz_burst *burst, uint64_t word)
{
    burst->words[burst->word_count++] = word;
}

/** Takes at most 2 + length / 8 words. The length is at most PZ_SPAN_STRING_MAX_BYTES. */
static inline void pz_burst_put_string(pz_burst *burst, const char *text, size_t length)
{
    pz_burst_put_word(burst, text ? length : PZ_NULL_STRING_LENGTH);
    if (text) {
        burst->words[burst->word_count + length / 8] = 0;
        memcpy(burst->words + burst->word_count, text, length);
        burst->word_count += 1 + length / 8;
    }
}

#endif
