/* SPDX-License-Identifier: MIT */
/* The loop makes no calls, so that its state stays in registers. It reads wire/events.h's columns.
 */
#include "ingest/zone_loop.h"

#include "ingest/sites.h"
#include "store/burst.h"

/* Out of line, so that the copying of strings takes no registers from the loop. */
static __attribute__((noinline)) size_t
put_with_strings(uint64_t *words, const pz_stream_site *site, pz_bytes recorded)
{
    pz_burst burst = {.words = words};
    pz_value values[PZ_FORMAT_MAX_PARAMETERS];
    if (!pz_site_read_values(site, recorded, values))
        return 0;
    for (size_t i = 0; i < site->value_count; i++) {
        if (site->types[i] == PZ_VALUE_STRING)
            pz_burst_put_string(&burst, values[i].string.text, values[i].string.length);
        else
            pz_burst_put_word(&burst, values[i].uint);
    }
    return burst.word_count;
}

/* Stores the data of a PZ_OP_BEGIN_VALUES and gives the trace's site; or does nothing and gives 0.
 */
PZ_HOT uint32_t put_values(const pz_stream_parts *parts, pz_event_decoder *decoder, pz_burst *burst)
{
    const uint8_t *data = decoder->data;
    uint64_t bytes;
    uint32_t id;
    if (!pz_varint_get(&data, decoder->data_end, &bytes) ||
        bytes > (size_t)(decoder->data_end - data) || bytes - sizeof id > PZ_SPAN_STRING_MAX_BYTES)
        return 0;
    memcpy(&id, data, sizeof id);
    if (id >= parts->zone_site_count)
        return 0;
    const pz_zone_sites *site = &parts->zone_sites[id];
    pz_bytes recorded = {data + sizeof id, bytes - sizeof id};
    if (site->shape == 0 || burst->word_count + 1 + bytes / 4 > burst->word_room)
        return 0;

    const pz_stream_site *source = site->source;
    uint64_t *words = burst->words + burst->word_count + 1;
    size_t count = source->value_count;
    if (PZ_UNLIKELY(source->has_strings))
        count = put_with_strings(words, source, recorded);
    else if (recorded.bytes >= count * sizeof *words)
        for (size_t i = 0; i < count; i++)
            words[i] = pz_site_word(source, recorded, i);
    else
        count = 0;
    if (count == 0)
        return 0;
    pz_burst_put_word(burst, site->shape);
    burst->word_count += count;
    decoder->data = data + bytes;
    return site->with_values;
}

void pz_zone_loop_run(const pz_stream *stream, pz_thread *thread, pz_event_decoder *decoder)
{
    const pz_clock_line line = stream->parts.line;
    pz_track *track = thread->parts.zones;
    const size_t most_depth = thread->parts.open_capacity;
    size_t depth = track->depth;
    if (depth > most_depth || !pz_clock_line_holds(&line, decoder->ticks) ||
        pz_clock_line_time(&line, decoder->ticks) < track->last_time)
        return;

    pz_burst burst = pz_burst_open(track);
    pz_zone_reference *open = thread->parts.open;
    const uint8_t *ops = decoder->ops, *times = decoder->times;
    const uint8_t *const ops_end = decoder->ops_end, *const times_end = decoder->times_end;
    uint64_t since = decoder->ticks - line.from_ticks;

    while (burst.count < burst.room) {
        const uint8_t *next_op = ops, *next_time = times;
        uint64_t op, step;
        if (PZ_UNLIKELY(!pz_varint_get(&next_op, ops_end, &op) ||
                        !pz_varint_get(&next_time, times_end, &step) ||
                        step >= line.span_ticks - since))
            break;
        int64_t time = pz_clock_line_time(&line, line.from_ticks + since + step);
        if (op == PZ_OP_END) {
            if (PZ_UNLIKELY(depth == 0))
                break;
            depth--;
            pz_burst_end(&burst, time);
        } else {
            if (PZ_UNLIKELY(depth == most_depth))
                break;
            uint32_t site = 0;
            if (op - PZ_OP_BEGIN < stream->parts.zone_site_count)
                site = stream->parts.zone_sites[op - PZ_OP_BEGIN].bare;
            else if (op == PZ_OP_BEGIN_VALUES)
                site = put_values(&stream->parts, decoder, &burst);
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
    decoder->ticks = line.from_ticks + since;
}
