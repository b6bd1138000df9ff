/* SPDX-License-Identifier: MIT */
/* From a thread's raw words to its records. */
#include "runtime/send/drain_thread.h"

#include "runtime/os/atomic.h"

static void tell_freed(pz_drain *drain, int kind, uint64_t amount)
{
    uint64_t *freed = &drain->buffer.header->freed[kind];
    pz_store(freed, pz_peek(freed) + amount);
}

/* `gap` holds the thread's totals; what has not been told yet goes out. */
static pz_event_encoder encode_gap(pz_event_encoder out, pz_drain_thread *thread, pz_gap_data gap)
{
    thread->told_zones += gap.zones = pz_excess(gap.zones, thread->told_zones);
    thread->told_others += gap.others = pz_excess(gap.others, thread->told_others);
    if (gap.zones == 0 && gap.others == 0 && gap.lowest_depth == PZ_GAP_SAME_DEPTH)
        return out;
    if (gap.from_ticks < thread->told_to_ticks && thread->told_to_ticks <= gap.to_ticks)
        gap.from_ticks = thread->told_to_ticks;
    if (gap.from_ticks > gap.to_ticks)
        gap.from_ticks = gap.to_ticks;
    thread->told_to_ticks = gap.to_ticks;
    memcpy(pz_event_put_data(&out, PZ_OP_GAP, out.ticks, sizeof gap), &gap, sizeof gap);
    return out;
}

/* The hot loop of the sender. False if the words make no sense. */
static bool encode_words(pz_drain *drain, pz_drain_thread *thread, pz_event_encoder *encoder,
                         const pz_word *at, const pz_word *end)
{
    pz_event_encoder out = *encoder;
    uint64_t high = thread->ticks_high;
    const uint32_t op_of_site = drain->op_of_site;
    uint64_t events = (uint64_t)(end - at);

    while (at < end) {
        pz_word word = *at++;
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
                pz_event_put_data(&out, op, word.tag & PZ_TAG_UNTIMED ? out.ticks : ticks, bytes);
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

/* A word of 8 bytes encodes to at most 15. */
static bool has_room_for_a_block(const pz_drain *drain, const pz_event_encoder *out)
{
    const pz_event_encoder *start = &drain->columns;
    size_t encoded_bytes =
        (size_t)((out->ops - start->ops) + (out->times - start->times) + (out->data - start->data));
    return encoded_bytes + 2 * drain->buffer.block_bytes + PZ_DRAIN_SMALL_RECORDS_BYTES <=
           pz_drain_room(drain);
}

static uint64_t read_offset(const pz_drain *drain, const pz_drain_thread *thread)
{
    return (thread->block - 1) * (uint64_t)drain->buffer.block_bytes + sizeof(pz_block_head) +
           thread->words_read * sizeof(pz_word);
}

/* Encode the thread's blocks up to its cursor, freeing the sealed ones. False if some are left. */
static bool encode_blocks(pz_drain *drain, pz_drain_thread *thread, pz_event_encoder *out)
{
    const pz_buffer *buffer = &drain->buffer;
    const size_t capacity = PZ_WORDS(buffer->block_bytes - sizeof(pz_block_head));
    const uint64_t cursor_block = (thread->cursor - 1) / buffer->block_bytes + 1;
    uint32_t first = thread->block;
    uint32_t last = 0;
    uint32_t count = 0;
    bool fits;

    while ((fits = count < drain->turn_blocks && has_room_for_a_block(drain, out))) {
        pz_block_head *block = pz_pool_block(buffer, thread->block);
        const pz_word *words = (const pz_word *)(block + 1);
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
        tell_freed(drain, PZ_SPACE_BLOCKS, count);
    }
    return fits;
}

bool pz_drain_thread_has_work(const pz_drain *drain, const pz_drain_thread *thread)
{
    return thread->block != 0 &&
           (thread->state == PZ_SLOT_EXITED || thread->cursor != read_offset(drain, thread) ||
            thread->lost_zones > thread->told_zones || thread->lost_others > thread->told_others);
}

bool pz_drain_thread_send(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot)
{
    drain->columns.ticks = thread->ticks;

    pz_event_encoder out = drain->columns;
    bool done = encode_blocks(drain, thread, &out);

    if (done)
        out = encode_gap(out, thread,
                         (pz_gap_data){thread->lost_from_ticks, thread->lost_to_ticks,
                                       thread->lost_zones, thread->lost_others, PZ_GAP_SAME_DEPTH});
    if (out.ops != drain->columns.ops)
        pz_drain_emit(drain, pz_event_record(thread->id, &drain->columns, &out));
    thread->ticks = out.ticks;
    if (done && thread->state == PZ_SLOT_EXITED && thread->block != 0) {
        pz_drain_emit(
            drain, (pz_record){PZ_RECORD_THREAD_END, .thread_end = {thread->id, slot->exit_ticks}});
        pz_pool_give(&drain->buffer, thread->block, thread->block, 1);
        *thread = (pz_drain_thread){0};
        pz_store(&slot->state, (uint32_t)PZ_SLOT_FREE);
        tell_freed(drain, PZ_SPACE_BLOCKS, 1);
        tell_freed(drain, PZ_SPACE_SLOTS, 1);
    }
    return done;
}

/* The cursor is read last, so that an exit or a loss that is seen lies at or before it. */
void pz_drain_thread_note(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot)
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
    uint64_t costly_ticks = pz_peek(&slot->costly_ticks);
    drain->costly_ticks += pz_excess(costly_ticks, thread->costly_ticks);
    thread->costly_ticks = costly_ticks;
    thread->lost_zones = pz_load(&slot->lost_zones);
    thread->lost_others = pz_load(&slot->lost_others);
    thread->lost_from_ticks = pz_load(&slot->lost_from_ticks);
    thread->lost_to_ticks = pz_load(&slot->lost_to_ticks);
    thread->cursor = (uintptr_t)pz_load(&slot->window.cursor) - drain->address -
                     (uint64_t)(buffer->blocks - (uint8_t *)buffer->header);
    if (thread->cursor - 1 >= (uint64_t)buffer->block_count * buffer->block_bytes) {
        drain->damaged = true;
        thread->block = 0;
    }
}
