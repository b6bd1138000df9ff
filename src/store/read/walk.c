/* SPDX-License-Identifier: MIT */
/* The rare steps of a walk: its start, its end, and counters. */
#include "store/read/walk.h"

#include "store/span.h"

static void load_child_counts(pz_walk *walk, uint32_t index)
{
    const pz_events *events = walk->events;
    const pz_open_zone *zone = &events->open[index];
    pz_child_counts *children = &walk->child_counts[index + 1];

    if (zone->child_counts_at) {
        /* Stored as counters are, with `unmeasured` in the place of `estimated`. */
        pz_counts stored;
        pz_span_counts(&(pz_span){.counter_words = events->open_words + zone->child_counts_at - 1},
                       &stored);
        children->unmeasured = stored.estimated;
        children->summed = stored.measured;
        memcpy(children->sums, stored.values, sizeof children->sums);
        return;
    }
    /* It was open before the track had any counters, so no child that has ended was measured. */
    uint64_t next = index + 1 < events->open_count ? zone[1].ordinal : events->first_ordinal;
    children->unmeasured = next > zone->ordinal + 1 ? UINT32_MAX : 0;
}

void pz_walk_start(pz_walk *walk, const pz_events *events)
{
    *walk = (pz_walk){
        .events = events,
        .word = events->words,
        .depth = events->open_count,
        .capacity = events->open_count + 32,
        .next_id = pz_span_id(events->track, events->first_ordinal),
    };
    walk->frames = g_new0(pz_walk_frame, walk->capacity);
    if (events->has_counters)
        walk->child_counts = g_new0(pz_child_counts, walk->capacity);

    for (uint32_t i = 0; i < events->open_count; i++) {
        const pz_open_zone *zone = &events->open[i];
        walk->frames[i + 1] = (pz_walk_frame){
            .start = zone->start,
            .id = pz_span_id(events->track, zone->ordinal),
            .child_time = (uint64_t)zone->child_time,
            .arguments = zone->arguments_at ? events->open_words + zone->arguments_at - 1 : NULL,
            .site = zone->site,
        };
        if (walk->child_counts)
            load_child_counts(walk, i);
    }
}

void pz_walk_clear(pz_walk *walk)
{
    g_free(walk->frames);
    g_free(walk->child_counts);
    *walk = (pz_walk){0};
}

void pz_walk_grow(pz_walk *walk)
{
    walk->frames = g_renew(pz_walk_frame, walk->frames, 2 * walk->capacity);
    memset(walk->frames + walk->capacity, 0, walk->capacity * sizeof *walk->frames);
    walk->capacity *= 2;
    if (walk->child_counts)
        walk->child_counts = g_renew(pz_child_counts, walk->child_counts, walk->capacity);
}

void pz_walk_amend(pz_walk *walk, uint32_t op, uint32_t depth)
{
    const uint64_t *arguments = pz_walk_take_arguments(walk, op);
    pz_walk_take_counters(walk, op);
    if (depth < walk->depth) {
        walk->frames[depth + 1].site = op >> PZ_RUN_SHIFT;
        walk->frames[depth + 1].arguments = arguments;
    }
}

void pz_walk_pass_counts_up(pz_child_counts *parent, const uint64_t *counter_words)
{
    uint32_t measured = counter_words ? (uint32_t)*counter_words++ : 0;
    for (uint32_t rest = measured; rest; rest &= rest - 1) {
        int slot = __builtin_ctz(rest);
        uint64_t before = parent->summed >> slot & 1 ? parent->sums[slot] : 0;
        parent->sums[slot] = before + *counter_words++;
    }
    parent->summed |= measured;
    parent->unmeasured |= ~measured;
}

bool pz_walk_next(pz_walk *walk, int64_t close_at, pz_span *span)
{
    while (walk->at < walk->events->count)
        if (pz_walk_step(walk, span))
            return true;
    if (close_at == PZ_STILL_OPEN || walk->depth == 0)
        return false;
    pz_walk_end(walk, close_at, PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED, NULL, span);
    return true;
}

void pz_walk_finish(pz_walk *walk)
{
    pz_span span;
    while (pz_walk_next(walk, PZ_STILL_OPEN, &span))
        continue;
}

static void save_child_counts(const pz_child_counts *children, GArray *words)
{
    uint64_t masks = (uint64_t)children->unmeasured << 32 | children->summed;
    g_array_append_val(words, masks);
    for (uint32_t rest = children->summed; rest; rest &= rest - 1)
        g_array_append_val(words, children->sums[__builtin_ctz(rest)]);
}

void pz_walk_carry_over(const pz_walk *walk, pz_events *events)
{
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    events->open = g_renew(pz_open_zone, events->open, walk->depth);

    for (uint32_t i = 0; i < walk->depth; i++) {
        const pz_walk_frame *frame = &walk->frames[i + 1];
        pz_open_zone *zone = &events->open[i];
        *zone = (pz_open_zone){frame->start, (int64_t)frame->child_time, pz_span_ordinal(frame->id),
                               frame->site};
        if (frame->arguments) {
            zone->arguments_at = words->len + 1;
            g_array_append_vals(words, frame->arguments, pz_arguments_word_count(frame->arguments));
        }
        if (walk->child_counts) {
            zone->child_counts_at = words->len + 1;
            save_child_counts(&walk->child_counts[i + 1], words);
        }
    }
    g_free(events->open_words);
    events->open_word_count = words->len;
    events->open_words = (uint64_t *)g_array_free(words, FALSE);
    events->open_count = walk->depth;
    events->first_ordinal = pz_span_ordinal(walk->next_id);
    events->count = events->word_count = 0;
}
