/* SPDX-License-Identifier: MIT */
/* The buffer's layout, and its free lists of blocks and slots. */
#include "runtime/buffer/buffer.h"

#include <string.h>

#include "runtime/os/atomic.h"
#include "runtime/os/sanitizer.h"

#define KB ((size_t)1024)
#define FIELD_BITS 20
#define FIELD_MASK ((1U << FIELD_BITS) - 1)

static size_t power_of_two_within(size_t size, size_t least, size_t most)
{
    size_t result = least;
    while (result < most && result * 2 <= size)
        result *= 2;
    return result;
}

pz_buffer pz_buffer_view(void *memory, size_t bytes, pz_buffer_use use)
{
    bool shared = use == PZ_BUFFER_TO_SHARE;
    uint8_t *at = memory;
    size_t keyed_bytes = power_of_two_within(bytes / (shared ? 8 : 16), 16 * KB, 32 * KB * KB);
    /* Blocks are small so that many idle threads, each pinning one, leave space for busy ones. */
    pz_buffer buffer = {.slot_count =
                            (uint32_t)(bytes / (5 * KB) < 16 * KB ? bytes / (5 * KB) : 16 * KB),
                        .block_bytes = power_of_two_within(bytes / 2048, 2 * KB, 16 * KB),
                        .definitions_bytes = power_of_two_within(bytes / 16, 32 * KB, 4 * KB * KB),
                        .payload_bytes = power_of_two_within(bytes / 64, 16 * KB, 128 * KB),
                        .keyed_site_count = (uint32_t)(keyed_bytes / PZ_KEYED_SITE_BYTES),
                        .sender_bytes = shared ? 0 : 160 * KB + bytes / 4};

    if (use == PZ_BUFFER_TO_KEEP && bytes > PZ_BUFFER_MIN_BYTES)
        buffer.sender_bytes += (bytes - PZ_BUFFER_MIN_BYTES) / 16 * 5;
    buffer.header = pz_carve(&at, sizeof *buffer.header);
    buffer.slots = pz_carve(&at, buffer.slot_count * sizeof *buffer.slots);
    buffer.keyed_sites = pz_carve(&at, keyed_bytes);
    buffer.modules = pz_carve(&at, PZ_BUFFER_MODULES_BYTES);
    buffer.definitions = pz_carve(&at, buffer.definitions_bytes);
    buffer.sender = pz_carve(&at, buffer.sender_bytes);
    buffer.blocks = at;
    buffer.block_count =
        (uint32_t)((bytes - (size_t)(at - (uint8_t *)memory)) / buffer.block_bytes);
    if (buffer.slot_count > buffer.block_count / 8 * 7)
        buffer.slot_count = buffer.block_count / 8 * 7;
    return buffer;
}

static uint64_t free_list_after(uint64_t old, uint32_t first, uint32_t count)
{
    uint64_t tag = (old >> 2 * FIELD_BITS) + 1;
    return tag << 2 * FIELD_BITS | (uint64_t)(count & FIELD_MASK) << FIELD_BITS |
           (first & FIELD_MASK);
}

static uint32_t free_count(uint64_t list)
{
    return (uint32_t)(list >> FIELD_BITS) & FIELD_MASK;
}

void pz_buffer_format(const pz_buffer *buffer)
{
    pz_sanitizer_overlook(buffer->header, (size_t)(buffer->blocks - (uint8_t *)buffer->header) +
                                              buffer->block_count * buffer->block_bytes);
    memset(buffer->header, 0, (size_t)(buffer->definitions - (uint8_t *)buffer->header));
    for (uint32_t number = 1; number <= buffer->block_count; number++)
        pz_pool_block(buffer, number)->next = number < buffer->block_count ? number + 1 : 0;
    buffer->header->version = PZ_BUFFER_VERSION;
    buffer->header->address = (uintptr_t)buffer->header;
    buffer->header->free_list = free_list_after(0, 1, buffer->block_count);
}

uint32_t pz_pool_take(const pz_buffer *buffer)
{
    for (;;) {
        uint64_t list = pz_load(&buffer->header->free_list);
        uint32_t first = (uint32_t)list & FIELD_MASK;
        if (first == 0)
            return 0;

        pz_block_head *block = pz_pool_block(buffer, first);
        uint64_t rest = free_list_after(list, pz_peek(&block->next), free_count(list) - 1);
        if (pz_swap_if(&buffer->header->free_list, list, rest)) {
            pz_poke(&block->next, 0U);
            return first;
        }
    }
}

void pz_pool_give(const pz_buffer *buffer, uint32_t first, uint32_t last, uint32_t count)
{
    uint64_t list;

    do {
        list = pz_peek(&buffer->header->free_list);
        pz_poke(&pz_pool_block(buffer, last)->next, (uint32_t)list & FIELD_MASK);
    } while (!pz_swap_if(&buffer->header->free_list, list,
                         free_list_after(list, first, free_count(list) + count)));
}

uint32_t pz_pool_free_blocks(const pz_buffer *buffer)
{
    return free_count(pz_peek(&buffer->header->free_list));
}

pz_slot *pz_slot_take(const pz_buffer *buffer)
{
    for (uint32_t i = 0; i < buffer->slot_count; i++) {
        pz_slot *slot = &buffer->slots[i];
        uint32_t used;

        if (pz_peek(&slot->state) != PZ_SLOT_FREE ||
            !pz_swap_if(&slot->state, (uint32_t)PZ_SLOT_FREE, (uint32_t)PZ_SLOT_CLAIMED))
            continue;
        do
            used = pz_peek(&buffer->header->slots_used);
        while (used <= i && !pz_swap_if(&buffer->header->slots_used, used, i + 1));
        return slot;
    }
    return NULL;
}
