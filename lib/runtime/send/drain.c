/* SPDX-License-Identifier: MIT */
/* Passes over the buffer: what each sends, and in which order. */
#include "runtime/send/drain.h"

#include "runtime/os/atomic.h"
#include "runtime/os/ticks.h"
#include "runtime/send/drain_thread.h"

#define HEARTBEAT_NS 1000000000
#define SELF_PERIOD_NS 100000000
/* These keep a reader's queue under PZ_UNMERGED_MAX, with up to a few hundred busy threads. */
#define AHEAD_BYTES ((size_t)4 << 20)
#define WATERMARK_EVENTS (1 << 17)

size_t pz_drain_work_bytes(const pz_buffer *buffer)
{
    return buffer->slot_count * sizeof(pz_drain_thread) + 4 * buffer->payload_bytes;
}

void pz_drain_init(pz_drain *drain, const pz_buffer *buffer, void *work)
{
    size_t threads_bytes = buffer->slot_count * sizeof(pz_drain_thread);
    uint8_t *payload = (uint8_t *)work + threads_bytes;
    size_t bytes = buffer->payload_bytes;

    memset(work, 0, threads_bytes);
    *drain = (pz_drain){.buffer = *buffer,
                        .steady_ticks = buffer->header->steady_ticks != 0,
                        .address = buffer->header->address,
                        .op_of_site = PZ_OP_BEGIN + 1 - buffer->header->first_site_id,
                        .self_clock = pz_ticks_sample(buffer->header->steady_ticks != 0),
                        .threads = work,
                        .payload = payload,
                        .columns = {payload + bytes, payload + 2 * bytes, payload + 3 * bytes}};
}

void pz_drain_end(pz_drain *drain, uint64_t reason)
{
    drain->ending = true;
    drain->end_reason = reason;
}

/* Copy up to `most` definitions. False if the payload filled first. */
static bool copy_definitions(pz_drain *drain, size_t most)
{
    const pz_buffer *buffer = &drain->buffer;
    bool fits = true;

    while (most > 0 && drain->definitions_tail < drain->definitions_head) {
        size_t offset = drain->definitions_tail & (buffer->definitions_bytes - 1);
        size_t to_end = buffer->definitions_bytes - offset;
        uint32_t bytes;

        memcpy(&bytes, buffer->definitions + offset, sizeof bytes);
        if (bytes == 0) {
            drain->definitions_tail += to_end;
            continue;
        }
        if (PZ_DEFINITION_SPAN(bytes) > to_end || bytes > buffer->payload_bytes) {
            drain->damaged = true;
            drain->definitions_tail = drain->definitions_head;
            break;
        }
        fits = bytes <= pz_drain_room(drain);
        if (!fits)
            break;
        memcpy(drain->payload_end, buffer->definitions + offset + sizeof bytes, bytes);
        drain->payload_end += bytes;
        drain->definitions_tail += PZ_DEFINITION_SPAN(bytes);
        most--;
    }
    pz_store(&buffer->header->freed[PZ_SPACE_DEFINITIONS], drain->definitions_tail);
    return fits;
}

/* False if the pass would say nothing. */
static bool begin_pass(pz_drain *drain)
{
    const pz_buffer *buffer = &drain->buffer;
    pz_buffer_header *header = buffer->header;
    bool first = drain->definitions_tail == 0;
    bool busy = pz_peek(&header->lost_zones) > drain->lost_zones ||
                pz_peek(&header->lost_others) > drain->lost_others;

    drain->watermark_ticks = pz_ticks_read(drain->steady_ticks);
    uint64_t now_ns = pz_os_monotonic_ns();
    uint32_t slots_used = pz_load(&header->slots_used);
    drain->slots_used = slots_used < buffer->slot_count ? slots_used : buffer->slot_count;
    for (uint32_t i = 0; i < drain->slots_used; i++) {
        pz_drain_thread_note(drain, &drain->threads[i], &buffer->slots[i]);
        busy |= pz_drain_thread_has_work(drain, &drain->threads[i]);
    }
    drain->definitions_head = pz_load(&header->definitions_head);
    if (drain->definitions_head - drain->definitions_tail > buffer->definitions_bytes ||
        drain->definitions_head % sizeof(uint32_t) != 0) {
        drain->damaged = true;
        drain->definitions_head = drain->definitions_tail;
    }
    busy |= drain->definitions_head != drain->definitions_tail;

    /* One more pass follows a busy one, to carry the watermark past its last events. */
    bool wanted = busy || drain->was_busy || drain->ending ||
                  now_ns - drain->clock.monotonic_ns >= HEARTBEAT_NS;
    drain->was_busy = busy;
    if (!wanted)
        return false;

    uint32_t filled = (uint32_t)pz_excess(buffer->block_count, pz_pool_free_blocks(buffer));
    if (filled > drain->fullest_blocks)
        drain->fullest_blocks = filled;
    drain->last_pass = drain->ending;
    drain->turn_blocks = UINT32_MAX;
    drain->clock = pz_ticks_sample(drain->steady_ticks);
    if (first)
        copy_definitions(drain, 1);
    if (pz_drain_room(drain) >= PZ_DRAIN_SMALL_RECORDS_BYTES)
        pz_drain_emit(drain, (pz_record){PZ_RECORD_CLOCK, .clock = drain->clock});
    return true;
}

/* Not before a whole period has passed, in which the cost of an event settles. */
static void tell_own_cost(pz_drain *drain)
{
    const pz_buffer *buffer = &drain->buffer;
    pz_buffer_header *header = buffer->header;

    /* Each event's cost is added once, so that the total never falls. */
    drain->overhead_ns +=
        (double)(drain->events - drain->priced_events) * pz_peek(&header->event_cost_ps) / 1000;
    drain->priced_events = drain->events;
    if (drain->clock.ticks > drain->self_clock.ticks) {
        drain->overhead_ns += (double)drain->costly_ticks *
                              (double)(drain->clock.monotonic_ns - drain->self_clock.monotonic_ns) /
                              (double)(drain->clock.ticks - drain->self_clock.ticks);
        drain->costly_ticks = 0;
    }
    pz_self_record self = {.ticks = drain->clock.ticks,
                           .sender_cpu_ns = drain->cpu_ns + pz_peek(&header->sender_cpu_ns),
                           .wait_ns = pz_peek(&header->wait_ns),
                           .sent_bytes = drain->sent_bytes,
                           .events = drain->events,
                           .overhead_ns = (uint64_t)drain->overhead_ns,
                           .filled_bytes = drain->fullest_blocks * (uint64_t)buffer->block_bytes,
                           .pool_bytes = buffer->block_count * (uint64_t)buffer->block_bytes};
    pz_drain_emit(drain, (pz_record){PZ_RECORD_SELF, .self = self});
    drain->self_clock = drain->clock;
    drain->fullest_blocks = 0;
}

static void put_watermark(pz_drain *drain, uint64_t ticks, bool in_pass)
{
    pz_drain_emit(drain, (pz_record){PZ_RECORD_WATERMARK, .watermark = {ticks, in_pass}});
    drain->watermarked_events = drain->events;
}

static void end_pass(pz_drain *drain)
{
    pz_buffer_header *header = drain->buffer.header;
    uint64_t ticks = drain->clock.ticks;
    pz_loss_record loss = {ticks, pz_excess(pz_peek(&header->lost_zones), drain->lost_zones),
                           pz_excess(pz_peek(&header->lost_others), drain->lost_others)};

    if (loss.zones > 0 || loss.others > 0)
        pz_drain_emit(drain, (pz_record){PZ_RECORD_LOSS, .loss = loss});
    drain->lost_zones += loss.zones;
    drain->lost_others += loss.others;
    if (drain->last_pass ||
        drain->clock.monotonic_ns >= drain->self_clock.monotonic_ns + SELF_PERIOD_NS)
        tell_own_cost(drain);
    put_watermark(drain, drain->watermark_ticks, false);
    if (drain->last_pass)
        pz_drain_emit(drain, (pz_record){PZ_RECORD_END, .end = {ticks, drain->end_reason}});
    drain->finished = drain->last_pass;
}

/* For each payload of a pass but the first. Returns the slot that is furthest behind. */
static uint32_t take_stock(pz_drain *drain)
{
    uint64_t sent_until = drain->watermark_ticks;
    uint32_t furthest_behind = 0;
    uint32_t unfinished = 0;

    for (uint32_t i = 0; i < drain->slots_used; i++) {
        if (!pz_drain_thread_has_work(drain, &drain->threads[i]))
            continue;
        unfinished++;
        if (drain->threads[i].ticks < sent_until) {
            sent_until = drain->threads[i].ticks;
            furthest_behind = i;
        }
    }
    drain->turn_blocks = 1 + (uint32_t)(AHEAD_BYTES / drain->buffer.block_bytes) / (unfinished + 1);
    if (drain->events - drain->watermarked_events >= WATERMARK_EVENTS &&
        pz_drain_room(drain) >= PZ_DRAIN_SMALL_RECORDS_BYTES)
        put_watermark(drain, sent_until, true);
    return furthest_behind;
}

/* True once the pass is complete. */
static bool continue_pass(pz_drain *drain)
{
    if (!copy_definitions(drain, SIZE_MAX))
        return false;

    uint32_t first = drain->in_pass ? take_stock(drain) : 0;
    for (uint32_t i = 0; i < drain->slots_used; i++) {
        uint32_t slot = (first + i) % drain->slots_used;
        pz_drain_thread *thread = &drain->threads[slot];

        if (pz_drain_thread_has_work(drain, thread) &&
            !pz_drain_thread_send(drain, thread, &drain->buffer.slots[slot]))
            return false;
    }
    if (pz_drain_room(drain) < PZ_DRAIN_SMALL_RECORDS_BYTES)
        return false;
    end_pass(drain);
    return true;
}

pz_bytes pz_drain_next(pz_drain *drain)
{
    uint64_t *steps = &drain->buffer.header->steps;

    drain->payload_end = drain->payload;
    if (!drain->finished && (drain->in_pass || begin_pass(drain)))
        drain->in_pass = !continue_pass(drain);
    pz_poke(steps, pz_peek(steps) + 1);
    return (pz_bytes){drain->payload, (size_t)(drain->payload_end - drain->payload)};
}
