/* SPDX-License-Identifier: MIT */
/* What a writer does when its block is full: take another, or drop events and count them. */
#include "runtime/buffer/writer.h"

#include "runtime/buffer/space.h"
#include "runtime/markup/fibers.h"

/* Kept for ends, at the tail of every block. */
#define TAIL_WORDS 32

_Static_assert(sizeof(pz_block_head) + PZ_EVENT_MAX_BYTES + sizeof(pz_gap_data) +
                       (TAIL_WORDS + 6) * sizeof(pz_word) <=
                   2048,
               "the largest event fits the smallest block");

static pz_word *words_of(uint32_t block)
{
    return (pz_word *)(pz_pool_block(&pz_now.buffer, block) + 1);
}

static pz_word *end_of(uint32_t block)
{
    return words_of(block) + PZ_WORDS(pz_now.buffer.block_bytes - sizeof(pz_block_head));
}

void pz_use_block(pz_thread_writer *writer, uint32_t block)
{
    writer->block = block;
    writer->slot->window.limit = end_of(block) - TAIL_WORDS;
    pz_publish(writer, words_of(block));
}

static bool switch_block(pz_thread_writer *writer)
{
    uint32_t block = pz_space_take_block();
    if (block == 0)
        return false;

    pz_block_head *full = pz_pool_block(&pz_now.buffer, writer->block);
    full->words = (uint32_t)(writer->slot->window.cursor - words_of(writer->block));
    pz_store(&full->next, block);
    pz_use_block(writer, block);
    return true;
}

static void close_gap(pz_thread_writer *writer)
{
    pz_slot *slot = writer->slot;
    pz_gap_data gap = {pz_peek(&slot->lost_from_ticks), pz_peek(&slot->lost_to_ticks),
                       pz_peek(&slot->lost_zones), pz_peek(&slot->lost_others),
                       writer->lowest_depth};

    pz_publish(writer, pz_put_untimed(slot->window.cursor, PZ_OP_GAP, &gap, sizeof gap));
    writer->in_gap = false;
}

pz_word *pz_reserve_anew(pz_thread_writer *writer, size_t words, bool ending)
{
    if (writer->fiber.is_untold && !pz_fibers_catch_up(writer))
        return NULL;

    pz_window *window = &writer->slot->window;
    size_t left = (size_t)(end_of(writer->block) - window->cursor);

    if (writer->in_gap)
        words += 1 + PZ_WORDS(sizeof(pz_gap_data));
    /* An end that fits goes in the tail: its thread then waits between zones, not inside one. */
    if (left < words + (ending ? 0 : TAIL_WORDS) && !switch_block(writer))
        return NULL;
    if (writer->in_gap)
        close_gap(writer);
    window->limit = end_of(writer->block) - TAIL_WORDS;
    return window->cursor;
}

void pz_empty_window(pz_thread_writer *writer)
{
    writer->slot->window.limit = words_of(writer->block);
}

void pz_count_loss(pz_thread_writer *writer, pz_loss loss)
{
    pz_slot *slot = writer->slot;
    uint64_t ticks = pz_ticks();

    if (!writer->in_gap) {
        writer->in_gap = true;
        writer->lowest_depth = PZ_GAP_SAME_DEPTH;
        pz_empty_window(writer); /* so that the next event closes the gap */
        pz_store(&slot->lost_from_ticks, ticks);
    }
    pz_store(&slot->lost_to_ticks, ticks);
    /* Atomic, because a signal handler that finds the writer busy adds to these too. */
    if (loss != PZ_LOSS_NONE)
        pz_add(loss == PZ_LOSS_ZONE ? &slot->lost_zones : &slot->lost_others, UINT64_C(1));
}

void pz_count_lost_ends(pz_thread_writer *writer, uint32_t depth)
{
    pz_count_loss(writer, PZ_LOSS_NONE);
    /* The gap speaks of what the stream believes to be running. */
    if (writer->fiber.is_untold)
        writer->fiber.untold_depth = depth;
    else if (depth < writer->lowest_depth)
        writer->lowest_depth = depth;
}

pz_word *pz_put_ticks_high(pz_thread_writer *writer, pz_word *at, uint32_t tag, uint64_t ticks)
{
    if (tag & PZ_TAG_DATA)
        memmove(at + 2, at + 1, PZ_TAG_BYTES(tag));
    writer->ticks_high = (uint32_t)(ticks >> 32);
    *at = (pz_word){writer->ticks_high, PZ_TAG_TICKS_HIGH};
    /* The inline path reads the CPU's counter, so with another clock it must never match. */
    if (pz_now.steady_ticks)
        writer->slot->window.ticks_high = writer->ticks_high;
    return at + 1;
}
