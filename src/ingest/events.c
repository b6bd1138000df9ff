/* SPDX-License-Identifier: MIT */
/* The slower path, for every event that the zone loop leaves. */
#include "ingest/events.h"

#include <perfzone/counters.h>

#include "ingest/kinds/async.h"
#include "ingest/kinds/fiber_queue.h"
#include "ingest/kinds/gaps.h"
#include "ingest/kinds/gpu.h"
#include "ingest/kinds/late_counters.h"
#include "ingest/kinds/late_values.h"
#include "ingest/kinds/plain.h"
#include "ingest/kinds/suspended_zones.h"
#include "ingest/kinds/window.h"
#include "ingest/names/naming.h"
#include "ingest/names/sites.h"
#include "ingest/zone_loop.h"

static bool begin_zone(pz_stream *stream, pz_thread *thread, pz_wire_event *event, int64_t time,
                       uint32_t stack)
{
    bool with_values = event->op == PZ_OP_BEGIN_VALUES;
    if (with_values && !pz_bytes_take(&event->data, &event->site, sizeof event->site))
        return false;
    pz_stream_site *site = pz_sites_need(stream, event->site);
    pz_value values[PZ_FORMAT_MAX_PARAMETERS + 1];
    if (with_values && !pz_site_read_values(site, event->data, values))
        return false;
    values[with_values ? site->value_count : 0].uint = stack;
    pz_site_use use = stack ? PZ_USE_ZONE_WITH_STACK : PZ_USE_ZONE;
    pz_thread_begin_zone(thread, pz_stream_site_define(stream, site, use, with_values), time,
                         values);
    return true;
}

void pz_events_take_counters(pz_stream *stream, pz_thread *thread, pz_bytes counters)
{
    size_t count = counters.bytes / (sizeof(uint64_t) + 1);
    const uint8_t *statuses = counters.data + count * sizeof(uint64_t);
    pz_counts *counts = &thread->counts;
    counts->measured = counts->estimated = 0;
    for (size_t i = 0; i < MIN(count, G_N_ELEMENTS(stream->counters)); i++) {
        if (stream->counters[i] == 0 || statuses[i] > PZ_COUNT_ESTIMATED)
            continue;
        unsigned slot = stream->counters[i] - 1U;
        memcpy(&counts->values[slot], counters.data + i * sizeof(uint64_t), sizeof(uint64_t));
        counts->measured |= 1U << slot;
        counts->estimated |= (uint32_t)(statuses[i] == PZ_COUNT_ESTIMATED) << slot;
    }
    thread->has_counts = true;
}

static uint32_t site_for(pz_stream *stream, uint32_t id, pz_site_use use)
{
    return pz_stream_site_define(stream, pz_sites_need(stream, id), use, false)->id;
}

/* Reads the data of a kind that crosses threads. False if it is too short. */
static bool read_merged(pz_stream *stream, pz_bytes data, pz_merged_event *event)
{
    if (event->op <= PZ_OP_LOCK_DESTROY) {
        uint32_t mode = 0;
        bool read = pz_bytes_take(&data, &event->subject, sizeof event->subject);
        pz_bytes_take(&data, &mode, sizeof mode);
        event->mode = (uint8_t)mode;
        return read;
    }
    if (event->op == PZ_OP_FLOW_OUT || event->op == PZ_OP_FLOW_IN)
        return pz_bytes_take(&data, &event->subject, sizeof event->subject);
    uint32_t site, reserved;
    if (!pz_bytes_take(&data, &site, sizeof site))
        return false;
    switch (event->op) {
    case PZ_OP_ALLOC:
    case PZ_OP_FREE:
        event->site = site_for(stream, site, PZ_USE_POOL);
        return pz_bytes_take(&data, &reserved, sizeof reserved) &&
               pz_bytes_take(&data, &event->subject, sizeof event->subject) &&
               (event->op == PZ_OP_FREE ||
                pz_bytes_take(&data, &event->bytes, sizeof event->bytes));
    case PZ_OP_PLOT:
        event->site = site_for(stream, site, PZ_USE_PLOT);
        return pz_bytes_take(&data, &event->value, sizeof event->value);
    case PZ_OP_FRAME:
    case PZ_OP_FRAME_BEGIN:
    case PZ_OP_FRAME_END:
        event->site = site_for(stream, site, PZ_USE_FRAME);
        pz_bytes_take(&data, &event->subject, sizeof event->subject);
        pz_bytes_take(&data, &event->bytes, sizeof event->bytes);
        return true;
    default:
        event->site = site;
        return pz_bytes_take(&data, &event->subject, sizeof event->subject) &&
               (event->op == PZ_OP_ASYNC_END || pz_async_keep_values(stream, event, data));
    }
}

static bool apply_other(pz_stream *stream, pz_thread *thread, const pz_wire_event *event,
                        int64_t time, uint32_t stack)
{
    stream->parts.ingest->facts->totals.others++;
    if (event->op == PZ_OP_MESSAGE || event->op == PZ_OP_SPAN)
        return pz_plain_add(stream, thread, event, time);
    pz_merged_event merged = {
        .ticks = event->ticks, .time = time, .op = (uint8_t)event->op, .stack = stack};
    if (!read_merged(stream, event->data, &merged))
        return false;
    pz_merge_add(stream, thread, &merged);
    return true;
}

/* A stack has no time of its own: it is that of the event that follows. */
static int64_t time_of_next(pz_stream *stream, pz_event_decoder decoder)
{
    pz_wire_event next;
    return pz_event_next(&decoder, &next)
               ? pz_stream_time(stream, pz_clock_unwrap(&stream->clock, next.ticks))
               : INT64_MAX;
}

/* False if the event's data is too short. */
static bool apply(pz_stream *stream, pz_thread *thread, pz_wire_event *event,
                  const pz_event_decoder *rest)
{
    event->ticks = pz_clock_unwrap(&stream->clock, event->ticks);
    int64_t time = pz_stream_time(stream, event->ticks);
    uint32_t stack = thread->stack, depth;
    pz_gap_data gap;
    thread->stack = 0;

    switch (event->op) {
    case PZ_OP_END:
        pz_thread_end_zone(stream, thread, time, 0);
        return true;
    case PZ_OP_BEGIN:
    case PZ_OP_BEGIN_VALUES:
        thread->has_counts = false;
        return begin_zone(stream, thread, event, time, stack);
    case PZ_OP_UNWIND:
        if (!pz_bytes_take(&event->data, &depth, sizeof depth))
            return false;
        thread->has_counts = false;
        pz_thread_unwind(stream, thread, depth, time);
        return true;
    case PZ_OP_GAP:
        if (!pz_bytes_take(&event->data, &gap, sizeof gap))
            return false;
        thread->has_counts = false;
        gap.from_ticks = pz_clock_unwrap(&stream->clock, gap.from_ticks);
        gap.to_ticks = pz_clock_unwrap(&stream->clock, gap.to_ticks);
        pz_gaps_drop(stream, thread, &gap);
        return true;
    case PZ_OP_STACK:
        thread->stack = pz_naming_stack(stream, event->data, time_of_next(stream, *rest));
        return true;
    case PZ_OP_COUNTERS:
        pz_events_take_counters(stream, thread, event->data);
        return true;
    case PZ_OP_VALUES:
    case PZ_OP_VALUES_AT:
        return pz_late_values_add(stream, thread, event);
    case PZ_OP_EARLIER:
        return pz_window_add_earlier(stream, thread, event);
    case PZ_OP_FIBER:
        return pz_fiber_queue_switch(stream, thread, event, time);
    case PZ_OP_GPU_ZONE:
        return pz_gpu_zones_add(stream, event);
    case PZ_OP_COUNTERS_SO_FAR:
        if (!pz_bytes_take(&event->data, &depth, sizeof depth))
            return false;
        pz_events_take_counters(stream, thread, event->data);
        pz_suspended_add_counts(stream, thread, depth);
        return true;
    case PZ_OP_COUNTERS_PENDING:
        if (thread->fiber.is_row) /* its events cannot be held back a second time */
            return true;
        if (!pz_bytes_take(&event->data, &thread->ticket, sizeof thread->ticket))
            return false;
        thread->ticket_ticks = event->ticks;
        pz_late_claim(stream, thread);
        return true;
    case PZ_OP_FRAME_BEGIN:
    case PZ_OP_FRAME_END:
    case PZ_OP_SPAN:
        return apply_other(stream, thread, event, time, stack);
    default:
        return event->op > PZ_OP_FLOW_IN || apply_other(stream, thread, event, time, stack);
    }
}

static bool zone_comes_next(const pz_event_decoder *decoder)
{
    return decoder->ops < decoder->ops_end &&
           (*decoder->ops <= PZ_OP_BEGIN_VALUES || *decoder->ops >= PZ_OP_BEGIN);
}

void pz_events_run(pz_stream *stream, pz_thread *thread, pz_event_decoder *decoder)
{
    uint64_t first_ordinal = thread->parts.zones->next_ordinal;
    pz_wire_event event = {0};
    while (!thread->awaits_ticket && !decoder->damaged) {
        if (thread->fiber.is_inside)
            pz_fiber_queue_events(stream, thread, decoder);
        else if (!thread->stack && !thread->has_counts && zone_comes_next(decoder))
            pz_zone_loop_run(stream, thread, decoder);
        if (!pz_event_next(decoder, &event))
            break;
        decoder->damaged = !apply(stream, thread, &event, decoder);
    }
    stream->parts.ingest->facts->totals.zones += thread->parts.zones->next_ordinal - first_ordinal;
    if (!decoder->damaged) {
        int64_t time = pz_stream_time(stream, pz_clock_unwrap(&stream->clock, decoder->ticks));
        stream->latest = MAX(stream->latest, time);
    }
}

void pz_events_lose(pz_stream *stream, pz_event_decoder *decoder)
{
    uint64_t count = 0;
    for (pz_wire_event event; pz_event_next(decoder, &event);)
        count += event.op == PZ_OP_BEGIN_VALUES || event.op >= PZ_OP_LOCK_WAIT;
    pz_ingest_lose(stream->parts.ingest, count);
}

bool pz_events_apply(pz_stream *stream, const pz_events_record *record)
{
    pz_event_decoder decoder = pz_event_decoder_of(record);
    pz_thread *thread = pz_threads_need(stream, record->thread);
    if (thread && !pz_clock_is_set(&stream->clock))
        thread->depth_unknown = true;
    if (!thread || !pz_clock_is_set(&stream->clock)) {
        pz_events_lose(stream, &decoder);
        return !decoder.damaged;
    }
    if (!pz_thread_is_held(thread))
        pz_events_run(stream, thread, &decoder);
    if (thread->awaits_ticket)
        pz_late_hold(stream, thread, &decoder);
    return !decoder.damaged;
}
