/* SPDX-License-Identifier: MIT */
/* Growing a run of events. */
#include "store/format/events.h"

static uint32_t grown(uint32_t capacity, uint32_t needed)
{
    return MAX(MAX(2 * capacity, needed), 32);
}

void pz_events_reserve(pz_events *events, uint32_t more_events)
{
    if (events->count + more_events <= events->capacity)
        return;
    events->capacity = grown(events->capacity, events->count + more_events);
    events->ops = g_renew(uint32_t, events->ops, events->capacity);
    events->times = g_renew(int64_t, events->times, events->capacity);
}

void pz_events_reserve_words(pz_events *events, uint32_t more_words)
{
    if (events->word_count + more_words <= events->word_capacity)
        return;
    events->word_capacity = grown(events->word_capacity, events->word_count + more_words);
    events->words = g_renew(uint64_t, events->words, events->word_capacity);
}

void pz_events_put_string(pz_events *events, const char *text, size_t length)
{
    length = text ? MIN(length, PZ_SPAN_STRING_MAX_BYTES) : PZ_NULL_STRING_LENGTH;
    uint32_t count = pz_string_word_count(length);
    pz_events_reserve_words(events, count);
    uint64_t *words = events->words + events->word_count;
    words[count - 1] = 0;
    words[0] = length;
    if (text)
        memcpy(words + 1, text, length);
    events->word_count += count;
}

void pz_events_put_counters(pz_events *events, const pz_counts *counts)
{
    events->has_counters = true;
    pz_events_put_word(events,
                       (uint64_t)(counts->estimated & counts->measured) << 32 | counts->measured);
    for (uint32_t rest = counts->measured; rest; rest &= rest - 1)
        pz_events_put_word(events, counts->values[__builtin_ctz(rest)]);
}

const uint64_t *pz_skip_arguments(const uint64_t *words, size_t event_count)
{
    while (event_count > 0) {
        uint64_t shape = words[0];
        uint32_t step = pz_arguments_word_count(words);
        /* With no string, the same shape means the same length, and no load waits for another. */
        bool has_string = shape & shape >> 1 & UINT64_C(0x5555555555555555);
        do
            words += step;
        while (--event_count > 0 && !has_string && words[0] == shape);
    }
    return words;
}

size_t pz_events_memory_bytes(const pz_events *events)
{
    return events->capacity * (sizeof *events->ops + sizeof *events->times) +
           events->word_capacity * sizeof *events->words;
}

void pz_events_clear(pz_events *events)
{
    g_free(events->ops);
    g_free(events->times);
    g_free(events->words);
    g_free(events->open);
    g_free(events->open_words);
    *events = (pz_events){.track = events->track};
}

static void put_words(GByteArray *out, const uint64_t *words, uint32_t count)
{
    pz_put_number(out, count);
    for (uint32_t i = 0; i < count; i++)
        pz_put_number(out, words[i]);
}

void pz_put_argument_words(GByteArray *out, const uint64_t *words)
{
    put_words(out, words, words ? pz_arguments_word_count(words) : 0);
}

void pz_put_counter_words(GByteArray *out, const uint64_t *words)
{
    put_words(out, words, words ? pz_counters_word_count(words) : 0);
}

static bool arguments_fit(const uint64_t *words, uint32_t count)
{
    uint32_t at = 1;
    for (uint64_t shape = words[0]; shape; shape >>= PZ_SHAPE_BITS) {
        if (at >= count)
            return false;
        if ((shape & PZ_SHAPE_MASK) != PZ_SHAPE_STRING) {
            at++;
            continue;
        }
        uint64_t length = words[at];
        if (length > PZ_NULL_STRING_LENGTH || pz_string_word_count(length) > count - at ||
            (length != PZ_NULL_STRING_LENGTH && ((const char *)&words[at + 1])[length] != '\0'))
            return false;
        at += pz_string_word_count(length);
    }
    return at == count;
}

static bool counters_fit(const uint64_t *words, uint32_t count)
{
    return pz_counters_word_count(words) == count;
}

static uint32_t get_words(pz_input *in, GArray *words, bool (*fit)(const uint64_t *, uint32_t))
{
    uint32_t first = words->len, count = (uint32_t)pz_get_at_most(in, pz_input_left(in));
    if (count == 0)
        return 0;
    g_array_set_size(words, first + count);
    uint64_t *added = &g_array_index(words, uint64_t, first);
    for (uint32_t i = 0; i < count; i++)
        added[i] = pz_get_number(in);
    return fit(added, count) ? first + 1 : (uint32_t)pz_input_fail(in);
}

uint32_t pz_get_argument_words(pz_input *in, GArray *words)
{
    return get_words(in, words, arguments_fit);
}

uint32_t pz_get_counter_words(pz_input *in, GArray *words)
{
    return get_words(in, words, counters_fit);
}
