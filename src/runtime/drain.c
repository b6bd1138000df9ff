/* SPDX-License-Identifier: MIT */
/* Passes over the buffer: from raw words to records. */
#include "runtime/drain.h"

#include "runtime/atomic.h"
#include "runtime/ticks.h"

#define HEARTBEAT_NS 1000000000
#define SELF_PERIOD_NS 100000000
/* Enough for the small records that end a thread or a pass. */
#define SMALL_RECORDS_BYTES 384

struct pz_drain_thread {
    /* As the slot was when the pass began. */
    uint64_t cursor; /* an offset into the blocks */
    uint64_t lost_zones, lost_others, lost_from_ticks, lost_to_ticks;
    uint32_t state;
    uint32_t blocks_in_pass;

    uint32_t id; /* 0 until the slot is first seen in use */
    uint32_t block;
    uint32_t words_read;
    uint64_t ticks;
    uint64_t ticks_high;
    uint64_t told_zones, told_others, told_to_ticks;
};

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
                        .threads = work,
                        .payload = payload,
                        .columns = {payload + bytes, payload + 2 * bytes, payload + 3 * bytes}};
}

void pz_drain_end(pz_drain *drain, uint64_t reason)
{
    drain->ending = true;
    drain->end_reason = reason;
}

static size_t room(const pz_drain *drain)
{
    return drain->buffer.payload_bytes - (size_t)(drain->payload_end - drain->payload);
}

static void emit(pz_drain *drain, pz_record record)
{
    drain->payload_end = pz_record_encode(&record, drain->payload_end);
}

static void tell_freed(pz_drain *drain, int kind, uint64_t amount)
{
    uint64_t *freed = &drain->buffer.header->freed[kind];
    pz_store(freed, pz_peek(freed) + amount);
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
        fits = bytes <= room(drain);
        if (!fits)
            break;
        memcpy(drain->payload_end, buffer->definitions + offset + sizeof bytes, bytes);
        drain->payload_end += bytes;
        drain->definitions_tail += PZ_DEFINITION_SPAN(bytes);
        most--;
    }
    pz_store(&buffer->header->freed[PZ_ROOM_DEFINITIONS], drain->definitions_tail);
    return fits;
}

static uint64_t above(uint64_t total, uint64_t told)
{
    return total > told ? total - told : 0;
}

/* `gap` holds the thread's totals; what has not been told yet goes out. */
static pz_event_encoder encode_gap(pz_event_encoder out, pz_drain_thread *thread, pz_gap_data gap)
{
    thread->told_zones += gap.zones = above(gap.zones, thread->told_zones);
    thread->told_others += gap.others = above(gap.others, thread->told_others);
    if (gap.zones == 0 && gap.others == 0 && gap.lowest_depth == PZ_GAP_SAME_DEPTH)
        return out;
    if (gap.from_ticks < thread->told_to_ticks)
        gap.from_ticks = thread->told_to_ticks;
    if (gap.from_ticks > gap.to_ticks)
        gap.from_ticks = gap.to_ticks;
    thread->told_to_ticks = gap.to_ticks;
    memcpy(pz_event_put_data(&out, PZ_OP_GAP, out.ticks, sizeof gap), &gap, sizeof gap);
    return out;
}

/* The hot loop of the sender. False if the words make no sense. */
static bool encode_words(pz_drain *drain, pz_drain_thread *thread, pz_event_encoder *encoder,
                         const pz_v1_word *at, const pz_v1_word *end)
{
    pz_event_encoder out = *encoder;
    uint64_t high = thread->ticks_high;
    const uint32_t op_of_site = drain->op_of_site;
    uint64_t events = (uint64_t)(end - at);

    while (at < end) {
        pz_v1_word word = *at++;
        uint64_t ticks = high | word.ticks_low;

        if (PZ_LIKELY(word.tag < PZ_TAG_DATA)) {
            pz_event_put(&out, word.tag == 0 ? PZ_OP_END : word.tag + op_of_site, ticks);
            continue;
        }
        size_t bytes = PZ_TAG_BYTES(word.tag);
        size_t words = PZ_WORDS(bytes);
        pz_op op = (pz_op)PZ_TAG_OP(word.tag);

        if (PZ_UNLIKELY(word.tag == PZ_TAG_TICKS_HIGH)) {
            high = (uint64_t)word.ticks_low << 32;
            events--;
            continue;
        }
        if (PZ_UNLIKELY(words > (size_t)(end - at) || op == PZ_OP_END || op >= PZ_OP_BEGIN))
            return false;
        if (PZ_UNLIKELY(op == PZ_OP_GAP && bytes == sizeof(pz_gap_data))) {
            pz_gap_data gap;
            memcpy(&gap, at, sizeof gap);
            out = encode_gap(out, thread, gap);
        } else {
            uint8_t *data =
                pz_event_put_data(&out, op, word.tag & PZ_TAG_UNTIMED ? 0 : ticks, bytes);
            /* Whole words are faster than a call for so few bytes, and the column has room. */
            for (size_t i = 0; i < words; i++, data += sizeof *at) {
                memcpy(data, at + i, sizeof *at);
                pz_compiler_barrier();
            }
        }
        at += words;
        events -= words;
    }
    *encoder = out;
    thread->ticks_high = high;
    drain->events += events;
    return true;
}

static size_t encoded_bytes(const pz_event_encoder *start, const pz_event_encoder *end)
{
    return (size_t)((end->ops - start->ops) + (end->times - start->times) +
                    (end->data - start->data));
}

static uint64_t read_offset(const pz_drain *drain, const pz_drain_thread *thread)
{
    return (thread->block - 1) * (uint64_t)drain->buffer.block_bytes + sizeof(pz_block_head) +
           thread->words_read * sizeof(pz_v1_word);
}

/* Encode the thread's blocks up to its cursor, freeing the sealed ones. False if out of room. */
static bool encode_blocks(pz_drain *drain, pz_drain_thread *thread, pz_event_encoder *out)
{
    const pz_buffer *buffer = &drain->buffer;
    const size_t capacity = PZ_WORDS(buffer->block_bytes - sizeof(pz_block_head));
    const uint64_t cursor_block = (thread->cursor - 1) / buffer->block_bytes + 1;
    uint32_t first = thread->block;
    uint32_t last = 0;
    uint32_t count = 0;
    bool fits;

    /* A word of 8 bytes encodes to at most 15. */
    while ((fits = encoded_bytes(&drain->columns, out) + 2 * buffer->block_bytes +
                       SMALL_RECORDS_BYTES <=
                   room(drain))) {
        pz_block_head *block = pz_pool_block(buffer, thread->block);
        const pz_v1_word *words = (const pz_v1_word *)(block + 1);
        bool open = thread->block == cursor_block;
        uint32_t next = open ? thread->block : pz_load(&block->next);
        uint64_t end =
            open ? thread->words_read + PZ_WORDS(thread->cursor - read_offset(drain, thread))
                 : block->words;

        if (next == 0 || next > buffer->block_count || end > capacity || end < thread->words_read ||
            !encode_words(drain, thread, out, words + thread->words_read, words + end)) {
            drain->damaged = true;
            thread->block = 0;
            break;
        }
        thread->words_read = open ? (uint32_t)end : 0;
        if (open)
            break;
        last = thread->block;
        thread->block = next;
        count++;
        /* More than there are means that the chain is a loop. */
        if (++thread->blocks_in_pass == buffer->block_count) {
            drain->damaged = true;
            thread->block = 0;
            break;
        }
    }
    if (count > 0) {
        pz_pool_give(buffer, first, last, count);
        tell_freed(drain, PZ_ROOM_BLOCKS, count);
    }
    return fits;
}

static bool has_work(const pz_drain *drain, const pz_drain_thread *thread)
{
    return thread->block != 0 &&
           (thread->state == PZ_SLOT_EXITED || thread->cursor != read_offset(drain, thread) ||
            thread->lost_zones > thread->told_zones || thread->lost_others > thread->told_others);
}

static bool drain_thread(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot)
{
    drain->columns.ticks = thread->ticks;

    pz_event_encoder out = drain->columns;
    bool done = encode_blocks(drain, thread, &out);

    if (done)
        out = encode_gap(out, thread,
                         (pz_gap_data){thread->lost_from_ticks, thread->lost_to_ticks,
                                       thread->lost_zones, thread->lost_others, PZ_GAP_SAME_DEPTH});
    if (out.ops != drain->columns.ops)
        emit(drain, pz_event_record(thread->id, &drain->columns, &out));
    thread->ticks = out.ticks;
    if (done && thread->state == PZ_SLOT_EXITED && thread->block != 0) {
        emit(drain,
             (pz_record){PZ_RECORD_THREAD_END, .thread_end = {thread->id, slot->exit_ticks}});
        pz_pool_give(&drain->buffer, thread->block, thread->block, 1);
        *thread = (pz_drain_thread){0};
        pz_store(&slot->state, (uint32_t)PZ_SLOT_FREE);
        tell_freed(drain, PZ_ROOM_BLOCKS, 1);
        tell_freed(drain, PZ_ROOM_SLOTS, 1);
    }
    return done;
}

/* The cursor is read last, so that an exit or a loss that is seen lies at or before it. */
static void note_thread(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot)
{
    const pz_buffer *buffer = &drain->buffer;

    thread->blocks_in_pass = 0;
    thread->state = pz_load(&slot->state);
    if (thread->state != PZ_SLOT_LIVE && thread->state != PZ_SLOT_EXITED)
        return;
    if (thread->id == 0) {
        uint32_t first = slot->first_block;
        thread->id = slot->thread;
        thread->block = first <= buffer->block_count ? first : 0;
    }
    thread->lost_zones = pz_load(&slot->lost_zones);
    thread->lost_others = pz_load(&slot->lost_others);
    thread->lost_from_ticks = pz_load(&slot->lost_from_ticks);
    thread->lost_to_ticks = pz_load(&slot->lost_to_ticks);
    thread->cursor = (uintptr_t)pz_load(&slot->lane.cursor) - drain->address -
                     (uint64_t)(buffer->blocks - (uint8_t *)buffer->header);
    if (thread->cursor - 1 >= (uint64_t)buffer->block_count * buffer->block_bytes) {
        drain->damaged = true;
        thread->block = 0;
    }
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
        note_thread(drain, &drain->threads[i], &buffer->slots[i]);
        busy |= has_work(drain, &drain->threads[i]);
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

    uint32_t filled = (uint32_t)above(buffer->block_count, pz_pool_free_blocks(buffer));
    if (filled > drain->fullest_blocks)
        drain->fullest_blocks = filled;
    drain->last_pass = drain->ending;
    drain->next_slot = 0;
    drain->clock = pz_ticks_sample(drain->steady_ticks);
    if (first)
        copy_definitions(drain, 1);
    if (room(drain) >= SMALL_RECORDS_BYTES)
        emit(drain, (pz_record){PZ_RECORD_CLOCK, .clock = drain->clock});
    return true;
}

static void end_pass(pz_drain *drain)
{
    const pz_buffer *buffer = &drain->buffer;
    pz_buffer_header *header = buffer->header;
    uint64_t ticks = drain->clock.ticks;
    pz_loss_record loss = {ticks, above(pz_peek(&header->lost_zones), drain->lost_zones),
                           above(pz_peek(&header->lost_others), drain->lost_others)};

    if (loss.zones > 0 || loss.others > 0)
        emit(drain, (pz_record){PZ_RECORD_LOSS, .loss = loss});
    drain->lost_zones += loss.zones;
    drain->lost_others += loss.others;
    if (drain->last_pass || drain->clock.monotonic_ns - drain->self_ns >= SELF_PERIOD_NS) {
        pz_self_record self = {
            .ticks = ticks,
            .sender_cpu_ns = drain->cpu_ns + pz_peek(&header->sender_cpu_ns),
            .wait_ns = pz_peek(&header->wait_ns),
            .sent_bytes = drain->sent_bytes,
            .events = drain->events,
            .overhead_ns = (uint64_t)((double)drain->events * header->event_cost_ps / 1000),
            .filled_bytes = drain->fullest_blocks * (uint64_t)buffer->block_bytes,
            .pool_bytes = buffer->block_count * (uint64_t)buffer->block_bytes};
        emit(drain, (pz_record){PZ_RECORD_SELF, .self = self});
        drain->self_ns = drain->clock.monotonic_ns;
        drain->fullest_blocks = 0;
    }
    emit(drain, (pz_record){PZ_RECORD_WATERMARK, .watermark = {drain->watermark_ticks}});
    if (drain->last_pass)
        emit(drain, (pz_record){PZ_RECORD_END, .end = {ticks, drain->end_reason}});
    drain->finished = drain->last_pass;
}

/* True once the pass is complete. */
static bool continue_pass(pz_drain *drain)
{
    if (!copy_definitions(drain, SIZE_MAX))
        return false;
    for (; drain->next_slot < drain->slots_used; drain->next_slot++) {
        pz_drain_thread *thread = &drain->threads[drain->next_slot];

        if (has_work(drain, thread) &&
            !drain_thread(drain, thread, &drain->buffer.slots[drain->next_slot]))
            return false;
    }
    if (room(drain) < SMALL_RECORDS_BYTES)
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
