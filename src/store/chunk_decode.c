/* SPDX-License-Identifier: MIT */
/* Columns to events. What passes here can be walked with no further checks. */
#include "store/chunk.h"

enum {
    SPAN_FLAGS = PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED
};

static void get_open_zones(pz_input *head, pz_events *events)
{
    const uint64_t ordinal_max = UINT64_C(1) << PZ_ORDINAL_BITS;
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    events->first_ordinal = pz_get_at_most(head, ordinal_max);
    events->open_count = (uint32_t)pz_get_at_most(head, MIN(PZ_DEPTH_MAX, pz_input_left(head)));
    events->open = g_renew(pz_open_zone, events->open, events->open_count);
    pz_open_zone zone = {0};
    for (uint32_t i = 0; i < events->open_count; i++) {
        zone.site = (uint32_t)pz_get_at_most(head, PZ_SITES_MAX);
        zone.ordinal += pz_get_at_most(head, ordinal_max - zone.ordinal);
        zone.start += pz_get_between(head, -PZ_TIME_MAX - zone.start, PZ_TIME_MAX - zone.start);
        zone.child_time = pz_get_duration(head);
        zone.arguments_at = pz_get_argument_words(head, words);
        zone.child_counts_at = pz_get_counter_words(head, words);
        events->has_counters |= zone.child_counts_at != 0;
        events->open[i] = zone;
    }
    g_free(events->open_words);
    events->open_word_count = words->len;
    events->open_words = (uint64_t *)g_array_free(words, FALSE);
}

static bool is_valid(const pz_chunk_op *entry)
{
    uint32_t code = entry->op & PZ_RUN_CODE_MASK, above = entry->op >> PZ_RUN_SHIFT;
    if ((entry->shape != 0) != ((entry->op & PZ_RUN_HAS_ARGUMENTS) != 0))
        return false;
    if (code == PZ_RUN_END)
        return !entry->shape && above <= SPAN_FLAGS;
    if (code == PZ_RUN_BEGIN && (entry->op & PZ_RUN_HAS_COUNTERS))
        return false;
    return code != PZ_RUN_CODE_MASK && above <= PZ_SITES_MAX;
}

static void get_arguments(pz_input *from, uint64_t shape, uint64_t *previous, pz_events *events)
{
    pz_events_put_word(events, shape);
    for (; shape; shape >>= PZ_SHAPE_BITS, previous++) {
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_STRING) {
            pz_input *strings = &from[PZ_CHUNK_STRINGS];
            uint64_t length = pz_get_at_most(strings, PZ_NULL_STRING_LENGTH);
            pz_input text = {0};
            if (length != PZ_NULL_STRING_LENGTH)
                text = pz_get_bytes(strings, length);
            pz_events_put_string(events, (const char *)text.at, pz_input_left(&text));
            continue;
        }
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_REAL)
            *previous ^= __builtin_bswap64(pz_get_number(&from[PZ_CHUNK_REALS]));
        else
            *previous += (uint64_t)pz_get_signed(&from[PZ_CHUNK_INTEGERS]);
        pz_events_put_word(events, *previous);
    }
}

static void get_words(pz_input *from, const pz_chunk_op *entry, int64_t time, uint64_t *previous,
                      pz_events *events)
{
    if ((entry->op & PZ_RUN_CODE_MASK) == PZ_RUN_SPAN) {
        pz_input *spans = &from[PZ_CHUNK_SPANS];
        pz_events_put_word(events, pz_get_at_most(spans, (uint64_t)(time + PZ_TIME_MAX)));
        pz_events_put_word(events, pz_get_number(spans) & (0xffff00 | SPAN_FLAGS));
    }
    if (entry->shape)
        get_arguments(from, entry->shape, previous + entry->previous_at, events);
    if (entry->op & PZ_RUN_HAS_COUNTERS) {
        uint64_t masks = pz_get_number(&from[PZ_CHUNK_COUNTERS]);
        events->has_counters = true;
        pz_events_put_word(events, masks);
        for (uint32_t left = pz_counters_word_count(&masks) - 1; left > 0; left--)
            pz_events_put_word(events, pz_get_number(&from[PZ_CHUNK_COUNTERS]));
    }
}

static bool get_events(pz_input *from, int64_t time, const pz_chunk_op *table, uint32_t table_size,
                       uint64_t *previous, pz_events *events)
{
    size_t count = pz_input_left(&from[PZ_CHUNK_OP_LOW]);
    size_t steps = pz_input_left(&from[PZ_CHUNK_STEP_LOW]);
    bool has_high = table_size > 256;
    if (count > PZ_CHUNK_EVENTS - events->count || steps > count ||
        pz_input_left(&from[PZ_CHUNK_OP_HIGH]) != (has_high ? count : 0) ||
        pz_input_left(&from[PZ_CHUNK_STEP_HIGH]) != steps ||
        pz_input_left(&from[PZ_CHUNK_DURATION_LOW]) != count - steps ||
        pz_input_left(&from[PZ_CHUNK_DURATION_HIGH]) != count - steps)
        return false;
    if (count == 0)
        return true;
    pz_events_reserve(events, (uint32_t)count);

    /* The four columns of steps are neighbours; pz_unpack() lays columns end to end. */
    const uint8_t *low = from[PZ_CHUNK_OP_LOW].at, *bytes = from[PZ_CHUNK_STEP_LOW].at;
    size_t step_at = 0, duration_at = 2 * steps;
    uint32_t *ops = events->ops + events->count, after_begin = 0;
    int64_t *times = events->times + events->count;

    for (size_t i = 0; i < count; i++) {
        uint32_t index = low[i] | (has_high ? from[PZ_CHUNK_OP_HIGH].at[i] << 8 : 0);
        if (index >= table_size)
            return false;
        uint32_t op = ops[i] = table[index].op, is_duration = after_begin & ~op;
        size_t pick = -(size_t)is_duration, at = step_at + ((duration_at - step_at) & pick);
        size_t high_at = at + steps + ((count - 2 * steps) & pick);
        duration_at += is_duration;
        step_at += is_duration ^ 1;
        if (step_at > steps || duration_at > count + steps)
            return false;
        after_begin = op & PZ_RUN_BEGIN;

        int64_t step = bytes[at] | bytes[high_at] << 8;
        if (step == PZ_LONG_STEP)
            step =
                pz_get_between(&from[PZ_CHUNK_LONG_STEPS], -PZ_TIME_MAX - time, PZ_TIME_MAX - time);
        times[i] = time += step;
        if (time > PZ_TIME_MAX)
            return false;
        if (op & (PZ_RUN_SPAN | PZ_RUN_HAS_ARGUMENTS | PZ_RUN_HAS_COUNTERS))
            get_words(from, &table[index], time, previous, events);
    }
    events->count += (uint32_t)count;
    return true;
}

bool pz_chunk_decode(const pz_columns *columns, pz_events *events)
{
    pz_input from[PZ_CHUNK_COLUMNS], *head = &from[PZ_CHUNK_HEAD];
    memcpy(from, columns->column, sizeof from);

    int64_t first_time = pz_get_time(head);
    uint32_t table_size = (uint32_t)pz_get_at_most(head, PZ_CHUNK_EVENTS), argument_count = 0;
    g_autofree pz_chunk_op *table = g_new(pz_chunk_op, table_size + 1);
    for (uint32_t i = 0; i < table_size; i++) {
        table[i].op = (uint32_t)pz_get_at_most(head, UINT32_MAX);
        table[i].shape = pz_get_number(head);
        table[i].previous_at = argument_count;
        argument_count += pz_shape_count(table[i].shape);
        if (!is_valid(&table[i]))
            return false;
    }
    if (pz_get_number(head))
        get_open_zones(head, events);

    g_autofree uint64_t *previous = g_new0(uint64_t, argument_count + 1);
    bool sound = get_events(from, first_time, table, table_size, previous, events);
    for (int i = 0; i < PZ_CHUNK_COLUMNS; i++)
        sound &= !from[i].failed;
    return sound;
}
