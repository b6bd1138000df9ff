/* SPDX-License-Identifier: MIT */
/* The writing end of the ring of definitions. */
#include "runtime/buffer/definitions.h"

#include <string.h>

#include "runtime/buffer/space.h"
#include "runtime/os/lock.h"
#include "runtime/recording.h"
#include "runtime/send/sender.h"

static uint32_t lock;

void pz_definitions_reset(void)
{
    lock = 0;
}

static size_t bytes_to_end(const pz_buffer *buffer, uint64_t position)
{
    return buffer->definitions_bytes - (position & (buffer->definitions_bytes - 1));
}

static bool has_space(const pz_buffer *buffer, size_t span)
{
    uint64_t head = pz_peek(&buffer->header->definitions_head);
    uint64_t used = head - pz_load(&buffer->header->freed[PZ_SPACE_DEFINITIONS]);
    size_t to_end = bytes_to_end(buffer, head);
    /* The sender cannot wait for itself, so the last quarter is its own. */
    size_t allowed = buffer->definitions_bytes / 4 * (pz_sender_is_caller() ? 4 : 3);

    if (used > allowed / 4)
        pz_sender_wake();
    return used + span + (span > to_end ? to_end : 0) <= allowed;
}

bool pz_definitions_lock(const pz_record *largest)
{
    pz_space_wait wait = {PZ_SPACE_DEFINITIONS};
    size_t bytes = largest ? pz_record_bytes(largest) : 0;

    while (bytes <= PZ_DEFINITION_MAX_BYTES && pz_lock_take(&lock, 1000)) {
        if (!largest || has_space(&pz_now.buffer, PZ_DEFINITION_SPAN(bytes)))
            return true;
        pz_lock_give(&lock);
        if (!pz_space_await(&wait))
            break;
    }
    return false;
}

void pz_definitions_put(const pz_record *record)
{
    const pz_buffer *buffer = &pz_now.buffer;
    uint64_t head = pz_peek(&buffer->header->definitions_head);
    uint32_t bytes = (uint32_t)pz_record_bytes(record);
    size_t to_end = bytes_to_end(buffer, head);
    uint8_t *at = buffer->definitions + buffer->definitions_bytes - to_end;

    if (PZ_DEFINITION_SPAN(bytes) > to_end) {
        memset(at, 0, sizeof bytes);
        head += to_end;
        at = buffer->definitions;
    }
    memcpy(at, &bytes, sizeof bytes);
    pz_record_encode(record, at + sizeof bytes);
    pz_store(&buffer->header->definitions_head, head + PZ_DEFINITION_SPAN(bytes));
}

void pz_definitions_unlock(void)
{
    pz_lock_give(&lock);
}

bool pz_define(const pz_record *record)
{
    if (!pz_definitions_lock(record))
        return false;
    pz_definitions_put(record);
    pz_definitions_unlock();
    return true;
}

void pz_define_notice(const char *text)
{
    pz_define(&(pz_record){PZ_RECORD_NOTICE, .notice = {pz_ticks(), text}});
}
