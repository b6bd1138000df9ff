/* SPDX-License-Identifier: MIT */
/* Reads the columns of wire/events.h itself, so that its state stays in registers. */
#include "ingest/zone_loop.h"

#include "ingest/names/sites.h"
#include "store/write/burst.h"

enum {
    HEAD_BYTES = 1 + sizeof(uint32_t), /* of short data: its length, then the site */
    SPARE_BITS = 64 - PZ_CLOCK_FRACTION_BITS
};

/*
 * The last site whose values were all numbers. When the next data starts the same way, the CPU can
 * run ahead on that guess, instead of waiting for the length and then for the site's tables.
 */
typedef struct layout {
    uint64_t head;
    size_t data_bytes, value_count;
    uint64_t shape;
    uint32_t site;
    uint64_t masks[PZ_FORMAT_MAX_PARAMETERS], signs[PZ_FORMAT_MAX_PARAMETERS];
} layout;

PZ_HOT uint64_t word_at(const uint8_t *data)
{
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return word;
}

PZ_HOT uint64_t head_at(const uint8_t *data)
{
    return word_at(data) << (64 - 8 * HEAD_BYTES);
}

PZ_HOT uint64_t value_at(const layout *values, const uint8_t *data, size_t i)
{
    uint64_t word = word_at(data + HEAD_BYTES + i * sizeof word) & values->masks[i];
    return (word ^ values->signs[i]) - values->signs[i];
}

PZ_HOT bool has_layout(const layout *values, const uint8_t *data, const uint8_t *end)
{
    return (size_t)(end - data) >= values->data_bytes && head_at(data) == values->head;
}

static void learn_layout(layout *last, const pz_zone_sites *site, const uint8_t *data, size_t bytes)
{
    last->head = head_at(data);
    last->data_bytes = bytes;
    last->value_count = site->source->value_count;
    last->shape = site->shape;
    last->site = site->with_values;
    for (size_t i = 0; i < last->value_count; i++) {
        last->masks[i] = UINT64_MAX >> site->source->unused_bits[i];
        last->signs[i] = site->source->types[i] == PZ_VALUE_INT ? last->masks[i] / 2 + 1 : 0;
    }
}

typedef struct stored_values {
    uint32_t site; /* 0 if nothing was stored */
    uint32_t word_count, data_bytes;
} stored_values;

/* Any site's values. Out of line, so that it takes no registers from the loop. */
static __attribute__((noinline)) stored_values
put_any_values(const pz_stream_parts *parts, pz_bytes data, pz_burst burst, layout *last)
{
    const uint8_t *at = data.data, *end = at + data.bytes;
    uint64_t bytes;
    uint32_t id;
    if (!pz_varint_get(&at, end, &bytes) || bytes > (size_t)(end - at) ||
        bytes - sizeof id > PZ_SPAN_STRING_MAX_BYTES || 1 + bytes / 4 > burst.word_room)
        return (stored_values){0};
    memcpy(&id, at, sizeof id);
    const pz_zone_sites *site = id < parts->zone_site_count ? &parts->zone_sites[id] : NULL;
    pz_value values[PZ_FORMAT_MAX_PARAMETERS];
    if (!site || site->shape == 0 ||
        !pz_site_read_values(site->source, (pz_bytes){at + sizeof id, bytes - sizeof id}, values))
        return (stored_values){0};

    pz_burst_put_word(&burst, site->shape);
    for (size_t i = 0; i < site->source->value_count; i++) {
        if (site->source->types[i] == PZ_VALUE_STRING)
            pz_burst_put_string(&burst, values[i].string.text, values[i].string.length);
        else
            pz_burst_put_word(&burst, values[i].uint);
    }
    if (!site->source->has_strings && at == data.data + 1)
        learn_layout(last, site, data.data, 1 + bytes);
    return (stored_values){site->with_values, (uint32_t)burst.word_count,
                           (uint32_t)(at + bytes - data.data)};
}

/* Stores the data of a PZ_OP_BEGIN_VALUES and gives the trace's site, or does nothing and gives 0.
 */
PZ_HOT uint32_t put_values(const pz_stream_parts *parts, const uint8_t **data, const uint8_t *end,
                           pz_burst *burst, layout *last)
{
    size_t word_room = burst->word_room - burst->word_count;
    if (PZ_LIKELY(has_layout(last, *data, end) && word_room > last->value_count)) {
        pz_burst_put_word(burst, last->shape);
        size_t i = 0;
        do {
            pz_burst_put_word(burst, value_at(last, *data, i));
        } while (PZ_UNLIKELY(++i < last->value_count));
        *data += last->data_bytes;
        return last->site;
    }
    if (word_room == 0)
        return 0;
    pz_burst rest = {.words = burst->words + burst->word_count, .word_room = word_room};
    stored_values stored =
        put_any_values(parts, (pz_bytes){*data, (size_t)(end - *data)}, rest, last);
    burst->word_count += stored.word_count;
    *data += stored.data_bytes;
    return stored.site;
}

/* As pz_clock_line_time(), with one multiplication and no wide shift, for a short enough line. */
PZ_HOT int64_t time_after(const pz_clock_line *line, uint64_t ticks)
{
    return line->from_time +
           (int64_t)((unsigned __int128)(ticks << SPARE_BITS) * line->slope >> 64);
}

/* The events of a loop that calls one childless zone. */
typedef struct repeats {
    const uint8_t *ops, *times, *data;
    uint64_t since;
    size_t count; /* of zones */
} repeats;

/* A varint of one or two bytes, or else more than any line spans. */
PZ_HOT uint64_t take_short_step(const uint8_t **times)
{
    uint64_t step = *(*times)++;
    if (PZ_LIKELY(step < 0x80))
        return step;
    uint64_t high = *(*times)++;
    return high < 0x80 ? step - 0x80 + (high << 7) : UINT64_MAX / 4;
}

/*
 * Takes up to `at.count` zones whose ops are the `op_bytes` that come first, and whose data has
 * that layout, if any. The caller has seen to the room for that many, and to the ends of the
 * columns.
 */
PZ_HOT repeats take_repeats(repeats at, size_t op_bytes, const layout *values, size_t value_count,
                            uint32_t site, pz_clock_line line, pz_burst burst)
{
    const uint64_t mask = (UINT64_C(1) << 8 * op_bytes) - 1, ops = word_at(at.ops) & mask;
    const size_t most = at.count;

    for (at.count = 0; at.count < most && (word_at(at.ops) & mask) == ops; at.count++) {
        const uint8_t *times = at.times;
        uint64_t begin = at.since + take_short_step(&times), end = begin + take_short_step(&times);
        if (PZ_UNLIKELY(end >= line.span_ticks || (values && head_at(at.data) != values->head)))
            break;
        if (values) {
            pz_burst_put_word(&burst, values->shape);
            for (size_t i = 0; i < value_count; i++)
                pz_burst_put_word(&burst, value_at(values, at.data, i));
            at.data += values->data_bytes;
        }
        pz_burst_begin(&burst, site, values != NULL, time_after(&line, begin));
        pz_burst_end(&burst, time_after(&line, end));
        at.ops += op_bytes;
        at.times = times;
        at.since = end;
    }
    return at;
}

/* Whether the next ops are a begin of that many bytes and an end, several times over. */
PZ_HOT bool repeats_come(const uint8_t *ops, const uint8_t *ops_end, size_t begin_bytes)
{
    return ops_end - ops >= 32 && word_at(ops) == word_at(ops + begin_bytes + 1) &&
           ops[begin_bytes] == PZ_OP_END && begin_bytes < 4;
}

/* `values` is NULL for a zone that has none. */
static __attribute__((noinline)) repeats put_repeats(repeats at, const pz_event_decoder *ends,
                                                     size_t op_bytes, const layout *values,
                                                     uint32_t site, pz_clock_line line,
                                                     pz_burst burst)
{
    at.count = MIN((burst.room - burst.count) / 2, (size_t)(ends->times_end - at.times) / 4);
    at.count = MIN(at.count, ((size_t)(ends->ops_end - at.ops) - sizeof(uint64_t)) / op_bytes);
    if (!values)
        return take_repeats(at, op_bytes, NULL, 0, site, line, burst);

    at.count = MIN(at.count, (size_t)(ends->data_end - at.data) / values->data_bytes);
    at.count = MIN(at.count, (burst.word_room - burst.word_count) / (1 + values->value_count));
    return values->value_count == 1
               ? take_repeats(at, 2, values, 1, site, line, burst)
               : take_repeats(at, 2, values, values->value_count, site, line, burst);
}

void pz_zone_loop_run(const pz_stream *stream, pz_thread *thread, pz_event_decoder *decoder)
{
    pz_clock_line line = stream->parts.line;
    line.span_ticks = MIN(line.span_ticks, UINT64_MAX >> SPARE_BITS);
    line.from_ticks -= stream->clock.offset; /* the decoder's ticks are raw */
    pz_track *track = thread->parts.zones;
    const size_t most_depth = thread->parts.open_capacity;
    const size_t least_depth = thread->fiber.gathering_depth;
    size_t depth = track->depth;
    if (depth > most_depth || !pz_clock_line_holds(&line, decoder->ticks) ||
        pz_clock_line_time(&line, decoder->ticks) < track->last_time)
        return;

    pz_burst burst = pz_burst_open(track);
    pz_zone_reference *open = thread->parts.open;
    const uint8_t *ops = decoder->ops, *times = decoder->times, *data = decoder->data;
    const uint8_t *const ops_end = decoder->ops_end, *const times_end = decoder->times_end;
    layout last;
    last.data_bytes = SIZE_MAX;
    last.head = last.value_count = last.site = 0;
    uint64_t since = decoder->ticks - line.from_ticks;

    while (burst.count < burst.room) {
        const uint8_t *next_op = ops, *next_time = times;
        uint64_t op, step;
        if (PZ_UNLIKELY(!pz_varint_get(&next_op, ops_end, &op) ||
                        !pz_varint_get(&next_time, times_end, &step) ||
                        step >= line.span_ticks - since))
            break;
        int64_t time = time_after(&line, since + step);
        if (op == PZ_OP_END) {
            if (PZ_UNLIKELY(depth <= least_depth))
                break;
            depth--;
            pz_burst_end(&burst, time);
        } else {
            if (PZ_UNLIKELY(depth == most_depth))
                break;
            uint32_t site = op - PZ_OP_BEGIN < stream->parts.zone_site_count
                                ? stream->parts.zone_sites[op - PZ_OP_BEGIN].bare
                                : 0;
            size_t begin_bytes = (size_t)(next_op - ops);
            if (PZ_UNLIKELY(repeats_come(ops, ops_end, begin_bytes)) && depth >= least_depth &&
                (site ||
                 (*ops == PZ_OP_BEGIN_VALUES && has_layout(&last, data, decoder->data_end)))) {
                repeats taken =
                    put_repeats((repeats){ops, times, data, since}, decoder, begin_bytes + 1,
                                site ? NULL : &last, site ? site : last.site, line, burst);
                if (taken.count > 0) {
                    burst.count += 2 * taken.count;
                    burst.word_count += site ? 0 : taken.count * (1 + last.value_count);
                    burst.next_id += (int64_t)taken.count;
                    ops = taken.ops;
                    times = taken.times;
                    data = taken.data;
                    since = taken.since;
                    continue;
                }
            }
            open[depth].words_at = (uint32_t)burst.word_count;
            if (op == PZ_OP_BEGIN_VALUES)
                site = put_values(&stream->parts, &data, decoder->data_end, &burst, &last);
            if (PZ_UNLIKELY(site == 0))
                break;
            open[depth].site = site;
            open[depth++].id = pz_burst_begin(&burst, site, op == PZ_OP_BEGIN_VALUES, time);
        }
        ops = next_op;
        times = next_time;
        since += step;
    }
    pz_burst_close(&burst, track, (uint32_t)depth);
    decoder->ops = ops;
    decoder->times = times;
    decoder->data = data;
    decoder->ticks = line.from_ticks + since;
}
